"""Importing and compiling the faster forms, which may fail or be interrupted."""

import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

OLDEST_NUMBA = 0, 61

given_up = False


class NumbaFailed(Exception):
    """The fused kernels could not be imported, compiled or loaded."""


def find(module: str, name: str) -> Any:
    """Import `module` and return what it calls `name`, or None if either does not exist."""
    return getattr(import_module(module), name, None) if find_spec(module) else None


def find_fused(module: str, name: str) -> Any:
    """`find`, for a module that needs Numba. Return None where Numba is absent or turned off."""
    if given_up or not find_spec("numba"):
        return None
    with compiling():
        numba = import_module("numba")
        if numba.version_info.short < OLDEST_NUMBA:
            raise ImportError(f"Numba {numba.__version__} is too old; pip install --upgrade numba")
        return None if numba.config.DISABLE_JIT else find(module, name)


def give_up(failure: NumbaFailed) -> None:
    """Say once why the fused kernels cannot run, and find no more of them."""
    global given_up
    if not given_up:
        given_up = True
        print(f"tinygrad_cnn: going on with the slower NumPy kernels ({failure})", file=sys.stderr)


@contextmanager
def compiling() -> Iterator[None]:
    """Let Numba work undisturbed, and raise `NumbaFailed` for any error but a lack of memory."""
    with uninterrupted(), ExitStack() as afterwards:
        if gc.isenabled():  # The cycle collector would take a tenth of the compiler's time.
            afterwards.callback(gc.enable)
            gc.disable()
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise NumbaFailed(" ".join(f"{type(error).__name__}: {error}".split())[:200]) from error


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. A library that was half imported stays broken."""
    handler, heard = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # No KeyboardInterrupt can come.
        return
    signal.signal(signal.SIGINT, lambda *details: heard.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if heard:
            handler(*heard[0])
