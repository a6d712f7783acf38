"""Data parallelism: each rank has the whole model and a part of the batch.

A batch's mean gradient is the mean of its equal parts' mean gradients. So ranks that start from
the same weights, and average their gradients, take the steps that one process would have taken.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_cnn import distributed
from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Observer, Op, mode, observing
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.nn.arguments import unsupported
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host


class DistributedDataParallel(Module):
    """Wraps `module`. When `backward()` returns, each `.grad` is the average over all ranks.

    Every rank starts from rank 0's parameters and buffers. With `broadcast_buffers` it takes rank
    0's buffers, such as batch norm's statistics, again after each backward. Unused parameters are
    always allowed for, whatever `find_unused_parameters` says.
    """

    def __init__(
        self,
        module: Module,
        device_ids: None = None,
        *,
        broadcast_buffers: bool = True,
        find_unused_parameters: bool = True,
    ) -> None:
        super().__init__()
        unsupported("DistributedDataParallel", device_ids=device_ids)
        self.module = module
        self.broadcast_buffers = broadcast_buffers
        self.require_backward_grad_sync = True
        tensors = [tensor for _, tensor in (*module.named_parameters(), *module.named_buffers())]
        _require_same_model(tensors)
        _copy_from_rank_0(tensors)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run `module`. A backward pass through its ops then ends by averaging the gradients."""
        if not self.require_backward_grad_sync or distributed.get_world_size() == 1:
            return self.module(*args, **kwargs)
        with observing(_AfterBackward(self._synchronize)):
            return self.module(*args, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of a forward inside this block stay local, to add up over batches."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def _synchronize(self) -> None:
        _average_gradients([p for p in self.module.parameters() if p.requires_grad])
        if self.broadcast_buffers:
            _copy_from_rank_0([buffer for _, buffer in self.module.named_buffers()])


class _AfterBackward(Observer):
    """Hooks every op of a forward pass: a backward through any of them ends with one `callback`.

    So it does not matter which parameters, or which of the outputs, this rank has used.
    """

    def __init__(self, callback: Any) -> None:
        self.callback = callback

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Hook this op's node, if it has one."""
        if node := result.node:
            node.hooks = (node.hooks or {}) | {self: self._reached}

    def _reached(self, gradient: Any) -> Any:
        if self.callback not in mode.after_backward:
            mode.after_backward.append(self.callback)
        return gradient


def _average_gradients(parameters: list[Tensor]) -> None:
    """One all-reduce of [gradient, gradient, ..., a flag for each]: one long message is cheapest.

    A rank sends zeros for a parameter that it did not use. The flags tell whether any rank did.
    """
    if not parameters:
        return
    if any(p.grad is not None and p.grad.requires_grad for p in parameters):
        raise GradientError(
            "DistributedDataParallel cannot average gradients that have a graph; "
            "for create_graph=True use autograd.grad, not backward()"
        )
    parts = [np.zeros_like(p.array) if p.grad is None else p.grad.array for p in parameters]
    flags = array_module(parts[0]).array([p.grad is not None for p in parameters])
    flat = T.wrap(np.concatenate([*(part.ravel() for part in parts), flags]))
    distributed.all_reduce(flat, distributed.ReduceOp.AVG)

    *means, used = _split(flat.array, [part.size for part in parts])
    for parameter, mean, somewhere in zip(parameters, means, used.tolist(), strict=True):
        if somewhere:
            own = parameter.array
            parameter.grad = T.wrap(mean.reshape(own.shape).astype(own.dtype, copy=False))


def _copy_from_rank_0(tensors: list[Tensor]) -> None:
    """One broadcast, of the tensors' bytes, since their dtypes may differ."""
    if not tensors:
        return
    own = [on_host(tensor.array).ravel().view(np.uint8) for tensor in tensors]
    flat = T.wrap(np.concatenate(own))
    distributed.broadcast(flat, 0)
    received = _split(flat.array, [part.size for part in own])
    for tensor, old, new in zip(tensors, own, received, strict=False):
        # A needless write would count as an edit, and spoil a second backward through this tensor.
        if not np.array_equal(old, new):
            array = tensor.writable_array()
            array[...] = array_module(array).asarray(new.view(array.dtype).reshape(array.shape))


def _split(flat: Array, sizes: list[int]) -> list[Array]:
    """Parts of these sizes, and then the rest."""
    return np.split(flat, np.cumsum(sizes).tolist())


def _require_same_model(tensors: list[Tensor]) -> None:
    """The tensors travel end to end, so equal totals could hide different layers."""
    outline = [(tuple(t.shape), str(t.dtype), t.requires_grad) for t in tensors]
    own = zlib.crc32(repr(outline).encode())
    extremes = T.tensor([own, -own], device="cpu")
    distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
    if extremes.sum().item() != 0:
        raise InputError(
            f"the ranks' models differ in shapes, dtypes or frozen layers; rank "
            f"{distributed.get_rank()} has {len(tensors)} tensors with "
            f"{sum(t.numel() for t in tensors):,} numbers. Build the same model on every rank"
        )
