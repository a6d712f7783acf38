"""Pooling as users call it: one number for each window of each channel. It has no parameters.

N may be left out of any input. By default the stride is the kernel size, so windows tile the image.
"""

from functools import lru_cache
from typing import Any, TypeAlias

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pooling import inside, max_indices
from tinygrad_cnn.nn.arguments import Sizes, as_images, like_input, one_of, sliding_window
from tinygrad_cnn.ops import pooling as ops
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.tensors.dtypes import require_floating

POOL_MODES = ("max", "avg", "min")
Maxima: TypeAlias = Tensor | Any  # with `return_indices`, the pair (maxima, indices)


def pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    mode: str = "max",
) -> Tensor:
    """The "max", "avg" or "min" of each window: (N, C, H, W) → (N, C, OH, OW).

    OH = (H + 2 · padding − kernel_size) // stride + 1, and likewise OW.
    """
    if one_of("mode", mode, POOL_MODES) == "avg":
        return avg_pool2d(input, kernel_size, stride, padding)
    window = pool_window(2, kernel_size, stride, padding, 1)
    images = _checked_images("pool2d", input, window)
    pool = ops.max_pool2d if mode == "max" else ops.min_pool2d
    return like_input(pool(images, window), input, 2)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """The largest value in each window: (N, C, H, W) → (N, C, OH, OW).

    OH = (H + 2 · padding − dilation · (kernel_size − 1) − 1) // stride + 1, and likewise OW;
    `ceil_mode` rounds up. `return_indices` also gives each maximum's place, as row · W + column.
    """
    window = pool_window(2, kernel_size, stride, padding, dilation, ceil_mode)
    images = _checked_images("max_pool2d", input, window)
    output = like_input(ops.max_pool2d(images, window), input, 2)
    if not return_indices:
        return output
    return output, like_input(wrap(max_indices(images.array, window)), input, 2)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window: (N, C, H, W) → (N, C, OH, OW), with the sizes of `max_pool2d`.

    Each sum is divided by `divisor_override`, or else by the number of pixels in the window.
    Padding counts as pixels of 0 if `count_include_pad` is set.
    """
    window = pool_window(2, kernel_size, stride, padding, 1, ceil_mode)
    images = _checked_images("avg_pool2d", input, window)
    require_floating("avg_pool2d", images.dtype)
    if divisor_override == 0:
        raise InputError("avg_pool2d: divisor_override must not be 0; None divides by the window")
    return like_input(ops.avg_pool2d(images, window, count_include_pad, divisor_override), input, 2)


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """The largest value in each window: (N, C, L) → (N, C, OL), as `max_pool2d` on one row."""
    window = pool_window(1, kernel_size, stride, padding, dilation, ceil_mode)
    result = max_pool2d(as_images("max_pool1d", input, 1), *window[:5], return_indices)
    return each_like_input(result, input, 1)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window: (N, C, L) → (N, C, OL), as `avg_pool2d` on one row."""
    window = pool_window(1, kernel_size, stride, padding, 1)
    images = as_images("avg_pool1d", input, 1)
    return like_input(avg_pool2d(images, *window[:3], ceil_mode, count_include_pad), input, 1)


def each_like_input(result: Maxima, input: Tensor, axes: int) -> Maxima:
    """`like_input` for the maxima, and for their indices if `result` has them."""
    if isinstance(result, tuple):
        return tuple(like_input(part, input, axes) for part in result)
    return like_input(result, input, axes)


def pool_window(axes: int, kernel: Sizes, stride: Any, *others: Any) -> Window:
    """`sliding_window` for a pool, where a stride of None or `[]` is the kernel size."""
    if stride is None or (isinstance(stride, list | tuple) and not stride):
        stride = kernel
    return sliding_window(axes, kernel, stride, *others)


def _checked_images(name: str, input: Tensor, window: Window) -> Tensor:
    """The input as (N, C, H, W), if `window` can pool it."""
    images = as_images(name, input, 2)
    if images.array.dtype == bool:
        raise InputError(f"{name} expects numbers but got bool; use x.float()")
    if not images.array.shape[1]:
        raise InputError(f"{name} needs at least one channel but got shape {tuple(input.shape)}")
    check_window(name, images.array.shape[2:], window)
    return images


@lru_cache(maxsize=256)
def check_window(name: str, size: Shape, window: Window) -> None:
    """Refuse a window that does not fit an image of `size`, or that can hold padding only."""
    if any(2 * pad > extent for pad, extent in zip(window.padding, window.extent, strict=True)):
        raise InputError(
            f"{name}: padding {window.padding} is more than half of the window {window.extent}; "
            "use less padding or a larger kernel_size"
        )
    if not all(pixels.any(axis=1).all() for pixels in inside(size, window)):
        raise InputError(
            f"{name}: on an input of size {size}, padding {window.padding} with dilation "
            f"{window.dilation} leaves a window of padding only; use less of either"
        )
