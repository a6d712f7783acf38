"""The one place that chooses between a kernel's NumPy definition and a faster form of it.

`@kernel` marks a definition. Its fused form, for large float32 arrays, is the function of the same
name in `kernels/fused/<same module>.py`. For CuPy's arrays, `kernels/gpu/` plays the same part.
Small inputs always run the definition, which is all that you need to read.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from tinygrad_cnn.kernels import loading
from tinygrad_cnn.kernels.arrays import reuse_freed_memory
from tinygrad_cnn.kernels.options import settings
from tinygrad_cnn.kernels.options import use_kernels as use_kernels

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

FLOAT32 = np.dtype(np.float32)
SMALLEST_FUSED = 16_384  # elements; NumPy passes over fewer in a few microseconds


@overload
def kernel(definition: Kernel, /) -> Kernel: ...
@overload
def kernel(*, large: Callable[..., bool]) -> Callable[[Kernel], Kernel]: ...
def kernel(definition: Any = None, /, *, large: Callable[..., bool] | None = None) -> Any:
    """Run the decorated definition, or a faster form where one applies. Calls are positional.

    `large(*args)` says whether a call is worth fusing. By default it is when the first argument
    has `SMALLEST_FUSED` elements. The definition stays at hand as `__wrapped__`.
    """
    if definition is None:
        return functools.partial(kernel, large=large)

    @functools.wraps(definition)
    def run(*args: Any) -> Any:
        if folder := _accelerator(args, large):
            return _accelerated(folder, definition, args)
        return definition(*args)

    return run


def _accelerator(args: tuple[Any, ...], large: Callable[..., bool] | None) -> str | None:
    """Name the folder whose forms suit these arguments, if any does."""
    first, mode = args[0], settings.kernels
    if type(first) is not np.ndarray:
        return "gpu" if type(first).__module__ == "cupy" and mode != "numpy" else None
    if mode == "auto":
        return "fused" if (large(*args) if large else first.size >= SMALLEST_FUSED) else None
    return "fused" if mode == "fused" else None


def _accelerated(folder: str, definition: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Run the form in `folder`. It may decline a call by returning `NotImplemented`."""
    try:
        result = _form(folder, definition)(*args) if _all_float32(args) else NotImplemented
    except loading.NumbaFailed as failure:  # This comes before the form has written anything.
        result = definition(*args)  # If the input was at fault, this raises the real error.
        loading.give_up(failure)
        _form.cache_clear()
    return definition(*args) if result is NotImplemented else result


def _all_float32(args: tuple[Any, ...]) -> bool:
    """Whether the first array is float32, every other one float32 or integer, and none empty."""
    first, array = args[0], type(args[0])
    for arg in args:
        if isinstance(arg, array):
            fits = arg.dtype == FLOAT32 or (arg is not first and arg.dtype.kind in "iu")
            if not (fits and arg.size):
                return False
    return True


@functools.cache
def _form(folder: str, definition: Kernel) -> Kernel:
    """Return the namesake of `definition` in `folder` or, if none can run, the definition."""
    reuse_freed_memory()  # Large work has begun, and NumPy will do a part of it.
    package, _, module = definition.__module__.rpartition(".")
    find = loading.find_fused if folder == "fused" else loading.find
    return find(f"{package}.{folder}.{module}", definition.__name__) or definition
