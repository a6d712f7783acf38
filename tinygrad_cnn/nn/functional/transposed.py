"""The backward passes of convolution and max pooling, run forwards. They enlarge images."""

import math
from collections.abc import Sequence

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.nn.arguments import Sizes, as_images, like_input, per_axis, sliding_window
from tinygrad_cnn.nn.functional.convolution import check_operands
from tinygrad_cnn.nn.functional.dense import require_labels
from tinygrad_cnn.nn.functional.padding import pad
from tinygrad_cnn.nn.functional.pooling import pool_window
from tinygrad_cnn.ops import convolution as ops
from tinygrad_cnn.tensors import Tensor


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
    """Let each pixel add a scaled copy of the kernel to the output: (N, C, H, W) → (N, F, OH, OW).

        OH = (H − 1) · stride − 2 · padding + dilation · (kh − 1) + output_padding + 1

    `weight` is (C, F / groups, kh, kw) and `bias` is (F,). N may be left out.
    """
    name = "conv_transpose2d"
    check_operands(name, input, weight, bias, groups)
    images = as_images(name, input, 2)
    window = sliding_window(2, weight.array.shape[2:], stride, padding, dilation)
    batch, _, height, width = images.shape
    extra = per_axis("output_padding", output_padding, 2)
    if not all(0 <= extra[i] < max(window.stride[i], window.dilation[i]) for i in range(2)):
        raise InputError(
            f"output_padding must be at least 0 and below stride or dilation; got {output_padding}"
        )
    size = [transposed_size((height, width), window)[i] + extra[i] for i in range(2)]
    if min(size) < 1:
        raise InputError(f"{name}: padding {padding} leaves an output of size {tuple(size)}")
    rows, columns = window.output_size(*size)
    if (rows, columns) != (height, width):  # output_padding made room for windows with no pixel
        images = pad(images, (0, columns - width, 0, rows - height))

    shape = (batch, weight.shape[1] * groups, *size)
    output = ops.conv2d_input_grad(images, weight, shape, window, groups)
    return like_input(output if bias is None else output + bias.reshape(-1, 1, 1), input, 2)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put each value back where max pooling found it, among zeros: (N, C, H, W) → (N, C, OH, OW).

    OH = (H − 1) · stride − 2 · padding + kernel_size, unless `output_size` gives it.
    """
    window = pool_window(2, kernel_size, stride, padding, 1)
    smallest = transposed_size(as_images("max_unpool2d", input, 2).shape[2:], window)
    size = smallest if output_size is None else list(output_size)[-2:]
    if len(size) != 2 or any(abs(size[i] - smallest[i]) >= window.stride[i] for i in range(2)):
        raise InputError(
            f"max_unpool2d: output_size {output_size} must be within one stride of {smallest}"
        )
    if indices.shape != input.shape:
        raise InputError(
            f"max_unpool2d got values {tuple(input.shape)} but indices {tuple(indices.shape)}"
        )
    require_labels("max_unpool2d", indices, math.prod(size), "Pass the pooled input's output_size")
    planes = T.zeros(*input.shape[:-2], math.prod(size), dtype=input.dtype, device=input.device)
    return planes.scatter(-1, indices.flatten(-2), input.flatten(-2)).unflatten(-1, size)


def transposed_size(size: Sizes, window: Window) -> list[int]:
    """The smallest image that `window` turns into one of `size`."""
    settings = per_axis("size", size, 2), window.stride, window.extent, window.padding
    return [
        (n - 1) * step + extent - 2 * side for n, step, extent, side in zip(*settings, strict=True)
    ]
