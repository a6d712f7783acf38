"""Convolution as users call it: check the arguments, describe the window, and run the op."""

from tinygrad_cnn.errors import InputError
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


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide F filters over images: (N, C, H, W) → (N, F, OH, OW). N may be left out.

        out[n, f, y, x] = bias[f] + sum(weight[f] · the window of input[n] at position y, x)
        OH = (H + 2 · padding − dilation · (kh − 1) − 1) // stride + 1, and likewise OW

    `weight` is (F, C / groups, kh, kw) and `bias` is (F,). `padding` may also be "valid", which
    is none, or "same", which keeps the size.
    """
    check_operands("conv2d", input, weight, bias, groups)
    if input.array.ndim == 3:  # one image is a batch of one
        batch = input.unsqueeze(0)
        return conv2d(batch, weight, bias, stride, padding, dilation, groups).squeeze(0)
    kernel_size = weight.array.shape[2:]
    if isinstance(padding, str):
        input, padding = _named_padding(input, padding, kernel_size, stride, dilation)
    window = sliding_window(2, kernel_size, stride, padding, dilation)
    return ops.conv2d(input, weight, bias, window, groups)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide F filters along sequences: (N, C, L) → (N, F, OL), for weight (F, C / groups, k).

    This is `conv2d` on images of height 1.
    """
    check_operands("conv1d", input, weight, bias, groups)
    images, filters = as_images("conv1d", input, 1), weight.unsqueeze(2)
    stride, dilation = (1, *per_axis("stride", stride, 1)), (1, *per_axis("dilation", dilation, 1))
    padding = padding if isinstance(padding, str) else (0, *per_axis("padding", padding, 1))
    return like_input(conv2d(images, filters, bias, stride, padding, dilation, groups), input, 1)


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


def _named_padding(
    images: Tensor, name: str, kernel: Sizes, stride: Sizes, dilation: Sizes
) -> tuple[Tensor, Sizes]:
    """Turn "valid" or "same" into numbers. An even kernel needs uneven padding, which is added."""
    left, right, top, bottom = widths = padding_widths(name, kernel, stride, dilation, 2)
    return (images, (top, left)) if (top, left) == (bottom, right) else (pad(images, widths), 0)


def check_operands(
    name: str, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int
) -> None:
    """Refuse tensors that do not fit together in "conv1d", "conv2d" or "conv_transpose2d"."""
    axes, transposed = 1 if name == "conv1d" else 2, name == "conv_transpose2d"
    require_float(name, input, weight=weight, bias=bias)
    shape = weight.array.shape
    if len(shape) != axes + 2 or 0 in shape:
        raise InputError(f"{name} expects a weight with {axes + 2} axes, none empty; got {shape}")
    if groups < 1 or shape[0] % groups:
        raise InputError(
            f"{name}: groups must be a positive divisor of the {shape[0]} filters, got {groups}"
        )
    inputs, outputs = (shape[0], shape[1] * groups) if transposed else (shape[1] * groups, shape[0])
    if bias is not None and bias.array.shape != (outputs,):
        raise InputError(f"{name} expects a bias of shape {(outputs,)}; got {bias.array.shape}")
    given = input.array.shape
    if len(given) not in (axes + 1, axes + 2) or given[-axes - 1] != inputs:
        raise _wrong_input(name, axes, input, inputs)


def _wrong_input(name: str, axes: int, input: Tensor, expected: int) -> InputError:
    """Say what is wrong with the input's channels, and the likely cure."""
    shape, channels = tuple(input.shape), as_images(name, input, axes).shape[1]
    batched = len(shape) == axes + 2
    if shape[-1] == expected:
        order = [*range(len(shape) - 1)]
        order.insert(batched, len(shape) - 1)
        cure = f"the channels seem to come last, so use x.permute{tuple(order)}"
    elif expected == 1 and not batched:
        cure = f"if this is a batch of {channels}, give it a channel axis with x.unsqueeze(1)"
    else:
        cure = f"set in_channels={channels}"
    return InputError(
        f"{name} expects {expected} input channels but got {channels} (input shape {shape}); {cure}"
    )
