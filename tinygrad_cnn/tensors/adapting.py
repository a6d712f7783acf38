"""Ops on tensors that are not ordinary: stale views, and those on a GPU, in float16 or permuted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.engine import Op
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops.transfer import to_gpu
from tinygrad_cnn.tensors.aliasing.layout import pass_order_on
from tinygrad_cnn.tensors.precision import is_half, widened
from tinygrad_cnn.tensors.state import State

# These ops only move elements, so float16 is exact for them.
_MOVES = {
    "cast",
    "cat",
    "clone",
    "contiguous",
    "flip",
    "gather",
    "put",
    "stack",
    "to_cpu",
    "to_gpu",
}


def adapted(record: Callable[..., Any], op: Op, args: tuple[Any, ...]) -> Any:
    """`record(op, args)`, with PyTorch's treatment of devices, float16 and the order in memory."""
    tensors = [arg for arg in args if isinstance(arg, State)]
    if len({type(tensor.array) for tensor in tensors}) > 1:
        return op(*[_on_gpu(op, arg) for arg in args])
    halves = any(map(is_half, tensors)) and not (op.view or op.name in _MOVES)
    if halves and not any(_is_wider(tensor) and tensor.array.ndim for tensor in tensors):
        if op.rules:  # compute in float32, and round once
            return op(*map(widened, args)).half()
        args = tuple(arg.half() if _is_wider(arg) else arg for arg in args)  # for a comparison
    for tensor in tensors:
        tensor.node  # noqa: B018 (a view catches up with edits to its base)
    return pass_order_on(record(op, args, already_adapted=True), op.name, *tensors)


def _is_wider(arg: Any) -> bool:
    return isinstance(arg, State) and arg.array.dtype.kind == "f" and not is_half(arg)


def _on_gpu(op: Op, arg: Any) -> Any:
    """A single number on the CPU is moved to the GPU. Any other mix of devices is refused."""
    if not isinstance(arg, State) or not isinstance(arg.array, np.ndarray):
        return arg
    if arg.array.ndim:
        raise InputError(
            f"{op.name} expected all tensors to be on the same device, but found both cuda:0 and "
            'cpu; move the model and the data with .to("cuda")'
        )
    return to_gpu(arg)
