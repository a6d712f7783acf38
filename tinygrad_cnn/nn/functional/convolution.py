"""Convolution, its transpose, and the columns that both are made of."""

import math

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.nn.arguments import (
    Sizes,
    as_images,
    like_input,
    one_of,
    per_axis,
    require_float,
    sliding_window,
)
from tinygrad_cnn.nn.functional.padding import pad
from tinygrad_cnn.ops import convolution as ops
from tinygrad_cnn.tensors import Tensor


def padding_widths(
    padding: Sizes | str, kernel: Sizes, stride: Sizes, dilation: Sizes, axes: int
) -> list[int]:
    """A convolution's `padding` as `pad` takes it: before and after, last axis first."""
    if not isinstance(padding, str):
        totals = [2 * side for side in per_axis("padding", padding, axes)]
    elif one_of("padding", padding, ["valid", "same"]) == "valid":
        totals = [0] * axes
    elif per_axis("stride", stride, axes) != (1,) * axes:
        raise InputError(f'padding="same" needs stride 1, not {stride}; give padding as a number')
    else:
        sizes = per_axis("kernel_size", kernel, axes), per_axis("dilation", dilation, axes)
        totals = [(size - 1) * gap for size, gap in zip(*sizes, strict=True)]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]


def _filters(name: str, weight: Tensor, axes: int) -> tuple[Tensor, tuple[int, ...]]:
    """The weight with four axes, and its kernel size."""
    shape = weight.array.shape
    if len(shape) != axes + 2:
        raise InputError(f"{name} expects a weight with {axes + 2} axes but got shape {shape}")
    return weight if axes == 2 else weight.unsqueeze(2), shape[2:]


def convolve(
    axes: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    """Convolution along 1 or 2 `axes`."""
    name = f"conv{axes}d"
    images = as_images(name, input, axes)
    filters, kernel = _filters(name, weight, axes)
    if isinstance(padding, str):
        widths = padding_widths(padding, kernel, stride, dilation, axes)
        padding = widths[::2][::-1]
        if widths[::2] != widths[1::2]:  # an even kernel needs one more at the far end
            images, padding = pad(images, widths), 0
    window = sliding_window(axes, kernel, stride, padding, dilation)
    output = ops.conv2d(images, filters, bias, window, groups)
    return like_input(output, input, axes)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """(N, C, L) → (N, F, OL), for weight (F, C / groups, k)."""
    return convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """(N, C, H, W) → (N, F, OH, OW), for weight (F, C / groups, kh, kw).

    OH = (H + 2 · padding − dilation · (kh − 1) − 1) // stride + 1, and likewise OW.
    """
    return convolve(2, input, weight, bias, stride, padding, dilation, groups)


def transposed_size(size: Sizes, window: Window) -> list[int]:
    """The smallest image that `window` turns into one of `size`."""
    settings = per_axis("size", size, 2), window.stride, window.extent, window.padding
    return [
        (n - 1) * step + extent - 2 * side for n, step, extent, side in zip(*settings, strict=True)
    ]


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """(N, C, H, W) → (N, F, OH, OW), for weight (C, F / groups, kh, kw).

    It is convolution's backward pass, run forwards: each pixel adds a scaled copy of the kernel to
    the output. OH = (H − 1) · stride − 2 · padding + dilation · (kh − 1) + output_padding + 1.
    """
    name = "conv_transpose2d"
    require_float(name, input, bias=bias)
    images = as_images(name, input, 2)
    window = Window.of(_filters(name, weight, 2)[1], stride, padding, dilation)
    batch, channels, height, width = images.shape
    if channels != weight.shape[0]:
        raise InputError(
            f"{name} expects {weight.shape[0]} input channels but got {channels} "
            f"(input shape {tuple(input.shape)}); set in_channels={channels}"
        )
    extra = per_axis("output_padding", output_padding, 2)
    if not all(0 <= extra[i] < max(window.stride[i], window.dilation[i]) for i in range(2)):
        raise InputError(
            f"output_padding must be at least 0 and below stride or dilation; got {output_padding}"
        )
    size = [
        n + more for n, more in zip(transposed_size((height, width), window), extra, strict=True)
    ]
    if min(size) < 1:
        raise InputError(f"{name}: padding {padding} leaves an output of size {tuple(size)}")
    rows, columns = window.output_size(*size)
    if (rows, columns) != (height, width):  # output_padding made room for windows with no pixel
        images = pad(images, (0, columns - width, 0, rows - height))

    shape = (batch, weight.shape[1] * groups, *size)
    output = ops.conv2d_input_grad(images, weight, shape, window, groups)
    if bias is not None:
        if bias.shape != shape[1:2]:
            raise InputError(
                f"{name} expects a bias of shape {shape[1:2]}; got {tuple(bias.shape)}"
            )
        output = output + bias.reshape(-1, 1, 1)
    return like_input(output, input, 2)


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """`im2col` in PyTorch's layout, a column for each window: (N, C, H, W) → (N, C·kh·kw, L)."""
    images = as_images("unfold", input, 2)
    window = Window.of(kernel_size, stride, padding, dilation)
    rows = ops.im2col(images, window)
    positions = math.prod(window.output_size(*images.shape[2:]))
    return rows.reshape(*input.shape[:-3], positions, rows.shape[1]).transpose(-1, -2)


def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """`col2im` in PyTorch's layout: (N, C·kh·kw, L) → (N, C, H, W). Overlaps add up."""
    window = Window.of(kernel_size, stride, padding, dilation)
    size = per_axis("output_size", output_size, 2)
    area, positions = math.prod(window.kernel), math.prod(window.output_size(*size))
    if input.ndim not in (2, 3) or input.shape[-2] % area or input.shape[-1] != positions:
        raise InputError(
            f"fold expects shape (batch, channels * {area}, {positions}) for output_size {size} "
            f"but got {tuple(input.shape)}; pass the settings that unfold was given"
        )
    *batch, features, _ = input.shape
    rows = input.transpose(-1, -2).reshape(-1, features)
    images = ops.col2im(rows, (math.prod(batch), features // area, *size), window)
    return images if batch else images.squeeze(0)
