"""im2col and col2im in PyTorch's layout: a matrix for each sample, and a column for each window."""

import math

from tinygrad_cnn.columns import add_windows
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import Sizes, as_images, per_axis, sliding_window
from tinygrad_cnn.ops import convolution as ops
from tinygrad_cnn.tensors import Tensor


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Copy each of the L = OH·OW windows into a column: (N, C, H, W) → (N, C·kh·kw, L)."""
    images = as_images("unfold", input, 2)
    window = sliding_window(2, kernel_size, stride, padding, dilation)
    rows = ops.im2col(images, window)
    positions = math.prod(window.output_size(*images.array.shape[2:]))
    return rows.reshape(*input.array.shape[:-3], positions, rows.size(1)).mT.contiguous()


def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Add each column back into its window: (N, C·kh·kw, L) → (N, C, *output_size)."""
    window = sliding_window(2, kernel_size, stride, padding, dilation)
    size = per_axis("output_size", output_size, 2)
    area, positions = math.prod(window.kernel), math.prod(window.output_size(*size))
    if input.ndim not in (2, 3) or input.shape[-2] % area or input.shape[-1] != positions:
        raise InputError(
            f"fold expects shape (batch, channels * {area}, {positions}) for output_size {size} "
            f"but got {tuple(input.shape)}; pass the settings that unfold was given"
        )
    *batch, features, _ = input.shape
    rows = input.transpose(-1, -2).reshape(-1, features)
    images = add_windows("fold", rows, (math.prod(batch), features // area, *size), window)
    return images if batch else images.squeeze(0)
