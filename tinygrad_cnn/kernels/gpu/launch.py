"""Compiles a function for the GPU, and runs it with one thread for each element."""

import warnings
from collections.abc import Callable
from typing import Any

import cupy
from cupyx import jit

BLOCK = 256  # threads
MOST_THREADS = 2**31 - BLOCK  # positions are 32-bit, as dividing 64-bit ones is slow on a GPU


def _compiled(function: Callable[..., Any], device: bool) -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # "experimental"
        return jit.rawkernel(device=device)(function)


def device_rawkernel(function: Callable[..., Any]) -> Any:
    """A function for kernels to call. CuPy wants "rawkernel" in a decorator's name."""
    return _compiled(function, device=True)


def per_thread(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function(*args)` into `launch(count, *args)`, which runs it on `count` threads.

    The arguments are arrays, each always with the same number of axes, and NumPy scalars.
    The last block of threads is filled up, so the function must check that `thread()` is in range.
    """
    ready: dict[tuple[Any, ...], Any] = {}

    def launch(count: int, *args: Any) -> None:
        if count > MOST_THREADS:
            raise MemoryError(f"{count} elements are too many for one launch; use a smaller batch")
        grid = (-(-count // BLOCK),)
        kinds = tuple([(a.dtype, a.ndim and (a._c_contiguous, a._index_32_bits)) for a in args])
        if kinds in ready:
            ready[kinds](grid, (BLOCK,), args)
            return
        # CuPy's wrapper takes ten times as long as the launch to find the compiled code again,
        # so keep that code here. This reads private names, which is why CuPy's version is capped.
        wrapper = _compiled(function, device=False)
        wrapper(grid, (BLOCK,), args)
        [(ready[kinds], _)] = wrapper._cache.values()

    return launch


@device_rawkernel
def thread() -> Any:
    """This thread's number, from 0."""
    return cupy.int32(jit.grid(1))


@device_rawkernel
def split(number: Any, size: Any) -> Any:
    """`divmod`, for numbers that are not negative."""
    quotient = cupy.int32(cupy.uint32(number) // cupy.uint32(size))
    return quotient, number - quotient * cupy.int32(size)


@device_rawkernel
def own_pixel(images: Any) -> Any:
    """This thread's (n, c, y, x) in `images`. Past the last pixel, n is too large."""
    rest, x = split(thread(), images.shape[3])
    rest, y = split(rest, images.shape[2])
    n, c = split(rest, images.shape[1])
    return n, c, y, x


@device_rawkernel
def reader(offset: Any, stride: Any, outputs: Any) -> Any:
    """The output position o for which o * stride == offset, or -1 if there is none."""
    position, remainder = split(offset, stride)
    return position if offset >= 0 and remainder == 0 and position < outputs else -1
