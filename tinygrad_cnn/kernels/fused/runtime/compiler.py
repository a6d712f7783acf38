"""How a kernel is compiled: without the GIL, on first use, and once per install.

A user waits for the compiler once, but does wait. Left alone, Numba compiles a function again for
each layout of its arrays, and LLVM optimises it again inside each of its callers. `helper` and
`shared` spare that.
"""

import functools
import os
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba import types

from tinygrad_cnn.kernels.fused import adapter
from tinygrad_cnn.kernels.fused.adapter import OPTIONS, Argument, Lowering

FLAT, INDEX, PLACES = types.float32[::1], types.intp, types.intp[:, :]
CHECKSUM = sha256().digest_size  # bytes at the start of a cached file


def compiled(function: Callable[..., Any], source: Callable[..., Any] | None = None) -> Any:
    """Compile `function` on its first call, or load it from disk.

    `source` is the function that gives a generic `function` its body and so its place on disk.
    """
    return adapter.jit(function, DiskCache(source or function), inner=False)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a helper of compiled code, whose body replaces each call of it."""
    return numba.njit(inline="always", **OPTIONS)(function)


def shared(*parameters: Any, returns: Any = types.none) -> Callable[[Callable[..., Any]], Any]:
    """Compile or load a large function now, for these types. Its callers link to it by name."""

    def define(function: Callable[..., Any]) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        dispatcher = adapter.jit(function, DiskCache(function), inner=True)
        adapter.export(dispatcher, returns(*parameters), name)

        @Lowering.instruction(returns)
        def call(emit: Lowering, *arguments: Argument) -> Any:
            values = [emit.cast(*pair) for pair in zip(arguments, parameters, strict=True)]
            return emit.call_exported(name, returns(*parameters), values)

        call.__module__, call.__doc__ = function.__module__, function.__doc__
        return call

    return define


class DiskCache(adapter.Cache):
    """One file for each compiled function, named after everything that went into it.

    Numba's own cache misses an edit to a helper in another file, shares an index between
    processes that may be compiling at once, and runs whatever a damaged file holds.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        # Now, not on first use: by then an upgrade may have replaced the text that was imported.
        self.sources = [_source_digest(module) for module in _homes([function, *captured])]

    def read(self, key: str) -> bytes | None:
        """Return the code in the file for `key`, if it is there and whole."""
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:CHECKSUM] == sha256(content[CHECKSUM:]).digest():
                return content[CHECKSUM:]
        _announce()
        return None

    def write(self, key: str, code: bytes) -> None:
        """Save `code`. With nowhere to write, the next process compiles again."""
        with suppress(OSError):
            path = self._path(key)
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                draft.write_bytes(sha256(code).digest() + code)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        versions = numba.__version__, sys.implementation.cache_tag, adapter.CHECKS_BOUNDS
        name = f"{self.function.__module__.rpartition('.')[2]}.{self.function.__qualname__}"
        digest = sha256(repr((key, versions, self.sources)).encode()).hexdigest()[:20]
        return Path(adapter.cache_folder(self.function), f"{name}-{digest}.nbc")


def _homes(values: list[Any]) -> list[str]:
    """Name the package's modules that are among `values` or define one of them."""
    names = [getattr(v, "__module__", None) or getattr(v, "__name__", "") for v in values]
    return [name for name in names if name.startswith("tinygrad_cnn.")]


@functools.cache
def _source_digest(module: str) -> str:
    """Hash the text of `module` and of each of the kernels' modules from which it takes code."""
    found = [module]
    for name in found:
        homes = set(_homes(list(vars(sys.modules[name]).values()))).difference(found)
        found += [home for home in homes if home.startswith("tinygrad_cnn.kernels.")]
    return sha256(b"".join(map(_text_digest, sorted(found)))).hexdigest()


@functools.cache
def _text_digest(module: str) -> bytes:
    return sha256(Path(str(sys.modules[module].__file__)).read_bytes()).digest()


@functools.cache
def _announce() -> None:
    print(
        "tinygrad_cnn: compiling fast kernels for this processor (a few seconds, once per install)",
        file=sys.stderr,
    )
