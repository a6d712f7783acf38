"""How a kernel is compiled: without the GIL, on first use, and once per install."""

import functools
import gc
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

# The "numpy" error model divides by zero as floats do, where Python's would test every divisor.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any], source: Callable[..., Any] | None = None) -> Any:
    """Compile `function` on its first call, or load it from disk.

    `source` is the function that gives a generic `function` its body and so its place on disk.
    """
    dispatcher: Any = numba.njit(**OPTIONS)(function)
    dispatcher._cache = DiskCache(source or function)
    dispatcher.compile = _collector_paused()(dispatcher.compile)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a helper of compiled code, whose body replaces each call of it."""
    return numba.njit(inline="always", **OPTIONS)(function)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that the cycle collector would take a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class DiskCache(NullCache):
    """One file for each compiled function, named after everything that went into it.

    Numba's own cache misses an edit to a helper in another file, shares an index between
    processes that may be compiling at once, and loads the whole compiler to read a file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        # Now, not on first use: by then an upgrade may have replaced the text that was imported.
        self.source = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        try:
            payload = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        with suppress(OSError):  # With nowhere to write, the next process compiles again.
            path = self._path(signature, result.codegen)
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_bytes(numba.core.serialize.dumps(result._reduce()))
            os.replace(draft, path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        module = self.function.__module__
        versions = (
            numba.__version__,
            sys.implementation.cache_tag,
            vars(numba.config)["BOUNDSCHECK"],
        )
        key = repr((str(signature), codegen.magic_tuple(), versions, self.source))
        name = f"{module.rpartition('.')[2]}.{self.function.__qualname__}"
        try:
            # NUMBA_CACHE_DIR, else __pycache__, else (a read-only install) the user's cache.
            folder = FunctionCache(self.function).cache_path
        except RuntimeError as error:
            raise OSError("no folder for compiled kernels is writable") from error
        return Path(folder, f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc")


@functools.cache
def _source_digest(module: str) -> str:
    """Hash the text of `module` and of each of the kernels' modules from which it takes code."""
    found = [module]
    for name in found:
        for value in list(vars(sys.modules[name]).values()):
            home = getattr(value, "__module__", None) or getattr(value, "__name__", "")
            if home.startswith("tinygrad_cnn.kernels.") and home not in found:
                found.append(home)
    return hashlib.sha256(b"".join(map(_text_digest, sorted(found)))).hexdigest()


@functools.cache
def _text_digest(module: str) -> bytes:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).digest()


@functools.cache
def _announce() -> None:
    print(
        "tinygrad_cnn: compiling fast kernels for this processor (a few seconds, once per install)",
        file=sys.stderr,
    )
