"""Dense layers, and tables looked up by label."""

import math

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.nn.arguments import require_float, require_tensor, unsupported
from tinygrad_cnn.ops import indexing, products
from tinygrad_cnn.tensors import Tensor


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weightᵀ + bias: (*, in) → (*, out), for weight (out, in) and bias (out,)."""
    require_float("linear", input, weight=weight, bias=bias)
    shape, weight_shape = input.array.shape, weight.array.shape
    if len(weight_shape) not in (1, 2) or not shape:
        raise InputError(
            f"linear expects input (*, in) and weight (out, in); got {shape} and {weight_shape}"
        )
    if shape[-1] != weight_shape[-1]:
        raise InputError(
            f"Linear expects {weight_shape[-1]} input features but got {shape[-1]} "
            f"(input shape {shape}); {_cure(shape, weight_shape[-1])}"
        )
    if len(weight_shape) == 1 or (bias is not None and bias.array.shape != weight_shape[:1]):
        product = input @ weight.t()
        return product if bias is None else product + bias.expand(product.shape)
    if len(shape) == 2:
        return products.linear(input, weight, bias)
    rows = input.reshape(math.prod(shape[:-1]), shape[-1])
    return linear(rows, weight, bias).reshape(*shape[:-1], weight_shape[0])


def _cure(shape: tuple[int, ...], features: int) -> str:
    """What to do about an input of `shape`. If its numbers fit, the layer is probably right."""
    resize, count = f"set in_features={shape[-1]}", math.prod(shape)
    if len(shape) > 2:
        flat = math.prod(shape[1:])
        if flat == features:
            return "use x.flatten(1), or nn.Flatten(), before the layer"
        resize = f"use x.flatten(1) and set in_features={flat}, or {resize}"
    if count == features:
        return f"if this is one sample, use unsqueeze(0) before flattening it; otherwise {resize}"
    if features == 1:
        return f"if each number is a sample, use x.unsqueeze(-1); otherwise {resize}"
    if len(shape) <= 2 and features and count % features == 0:
        return (
            f"if a view or reshape made this input, change it to view(-1, {features}) or "
            f"flatten(1), which keeps each sample in one row; otherwise {resize}"
        )
    return resize


def require_labels(function: str, labels: Tensor, count: float, cure: str) -> None:
    """Refuse all but integers from 0 to count − 1. NumPy would read −1 as the last one."""
    require_tensor(function, labels)
    values = labels.array
    if values.dtype.kind not in "iu":
        raise InputError(f"{function} expects integer labels but got {values.dtype}; use .long()")
    if values.size:
        low, high = int(values.min()), int(values.max())
        if low < 0 or high >= count:
            raise LabelError(
                f"{function}: label {low if low < 0 else high} is out of bounds; "
                f"labels must go from 0 to {count - 1}. {cure}"
            )


class LabelError(InputError, IndexError):
    """A label out of range, for which PyTorch raises `IndexError`."""


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """(*) → (*, num_classes): 1 at each label and 0 elsewhere. −1 counts up to the largest."""
    if num_classes == -1:
        num_classes = max(int(tensor.max()) + 1, 1)
    require_labels("one_hot", tensor, num_classes, "Check num_classes")
    return (tensor.unsqueeze(-1) == T.arange(num_classes, device=tensor.device)).long()


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """weight[input]: (*) → (*, features). Row `padding_idx` gets no gradient."""
    unsupported(
        "embedding", max_norm=max_norm, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse
    )
    if weight.ndim != 2:
        raise InputError(f"embedding expects a 2-d weight but got shape {tuple(weight.shape)}")
    require_labels("embedding", input, len(weight), "Check num_embeddings")
    labels = input.to(weight.device, T.int64).contiguous()
    rows = indexing.index(weight, (indexing.ARRAY,), labels)
    if padding_idx is None:
        return rows
    is_padding = input == padding_row(padding_idx, len(weight))
    return T.where(is_padding.unsqueeze(-1), rows.detach(), rows)


def padding_row(padding_idx: int, rows: int) -> int:
    """The row that `padding_idx` names; a negative one counts from the end."""
    return within("padding_idx", padding_idx, -rows, rows - 1) % rows
