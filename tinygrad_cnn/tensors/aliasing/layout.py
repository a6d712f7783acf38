"""Keeps our order of elements in memory out of the user's sight.

The fast kernels put the batch innermost, whatever the shape says. But the order that a tensor
*claims* is PyTorch's. It decides whether `reshape` shares or copies, and it is the order of every
array that leaves the package. A tensor's `_layout` is an array with the claimed strides, or None
for plain C order.

Where the two orders differ, the `_layout` arrays are views of a second, empty buffer,
`Memory.ordered`. When the claimed order is really needed, `settle` fills that buffer, and all the
tensors that share the memory (`Memory.waiting`) move into it together.

An op on a permuted tensor may pass that order on, by rules that PyTorch does not document. Its
result claims the likely order, and its memory is `doubtful`: a reshape gives a copy, and neither
of these `twins` can be edited while both live.
"""

from functools import lru_cache
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import numpy as np

from tinygrad_cnn.engine import Op, mode
from tinygrad_cnn.kernels import elementwise
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.ops import shapes
from tinygrad_cnn.ops.indexing import index
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.state import Memory, State, TensorT, View

# PyTorch holds these ops' results in C order; the second group's, unless channels come last.
_C_ORDER = {"contiguous", "gather", "linear", "matmul", "im2col", "col2im"}
_C_ORDER |= {"cumsum", "log_softmax", "softmax", "sum", "mean", "instance_norm", "layer_norm"}
_IMAGE_ORDER = {"conv2d", "conv2d_input_grad", "max_pool2d", "min_pool2d", "avg_pool2d"}
_IMAGE_ORDER |= {"batch_norm", "frozen_batch_norm", "group_norm", "cat", "pad", "resample"}


def claimed(tensor: State[Any]) -> Array:
    """An array with the strides that `tensor` claims. It holds the values only after `settle`."""
    if tensor._layout is None and not tensor.array.flags.c_contiguous:
        tensor._layout = tensor.memory.ordered = np.empty_like(tensor.array, order="C")
    return tensor.array if tensor._layout is None else tensor._layout


def settle(tensor: State[Any]) -> None:
    """Put the elements in the order that `tensor` claims. What shared its memory still does."""
    memory = tensor.memory
    if memory.ordered is not None:
        memory.ordered[...] = tensor.array if memory.whole is None else memory.whole
        for user in [tensor, *(memory.waiting or {}).values()]:
            if user._memory is memory:
                user.array = user._layout
        memory.whole = None if memory.whole is None else memory.ordered
        memory.ordered = memory.waiting = None
    elif tensor._layout is None and not tensor.array.flags.c_contiguous:
        tensor.array = elementwise.copy(tensor.array)


def export(tensor: State[Any]) -> Array:
    """The tensor's own memory, in the claimed order, for code outside the package to keep."""
    settle(tensor)
    share(tensor, tensor)
    tensor.memory.exported = True
    return tensor.array.view()


def imported(tensor: TensorT) -> TensorT:
    """Note that a new tensor's array came from outside. It claims the order that it has."""
    array, memory = tensor.array, Memory()
    dtypes.from_numpy_dtype(array.dtype)
    memory.whole, memory.exported = array, True
    tensor._memory, tensor._layout = memory, None if array.flags.c_contiguous else array
    return tensor


def share(user: State[Any], owner: State[Any], layout: Array | None = None) -> None:
    """Note that `user` lives in `owner`'s memory, and claims `layout` or else what `owner` does."""
    layout, memory = claimed(owner) if layout is None else layout, owner.memory
    if memory.whole is None:
        memory.whole = owner.array
    plain = memory.ordered is None and layout.flags.c_contiguous and not memory.doubtful
    user._memory, user._layout = memory, None if plain else layout
    if memory.ordered is not None:
        memory.waiting = memory.waiting or WeakValueDictionary()
        memory.waiting[id(owner)], memory.waiting[id(user)] = owner, user


def link(view: State[Any], op: Op, source: Any, *settings: Any) -> None:
    """If `view`, which is `op(source, *settings)`, shares `source`'s memory, note how."""
    if not isinstance(source, State) or not np.may_share_memory(view.array, source.array):
        return
    before = claimed(source)
    share(view, source, view.array if before is source.array else op.forward(before, *settings))
    parent = source._view if source._view and source._view.base._memory is view._memory else None
    base = parent.base if parent else source
    recorded = mode.grad_enabled and (parent is None or parent.recorded)
    shape, version = source.array.shape, view.memory.version
    view._view = View(base, base._node, parent, shape, op, settings, recorded, version)


def row(source: Any, position: int) -> Any:
    """`source[position]`. A data set takes one for each sample, so `link` is done here in short."""
    memory, parent, array = source._memory, source._view, source.array
    base = parent.base if parent else source
    is_plain = memory and memory.whole is not None and source._layout is None
    if not is_plain or base._node or source._node or base._memory is not memory or mode.observers:
        return index(source, (position, ...))
    pattern, recorded = (position, ...), mode.grad_enabled and (not parent or parent.recorded)
    view = source._wrap(array[pattern], None, memory)
    view._view = View(base, None, parent, array.shape, index, (pattern,), recorded, memory.version)
    return view


def pass_order_on(result: TensorT, name: str, *inputs: State[Any]) -> TensorT:
    """Let a new `result` of the op `name` claim the order that PyTorch is likely to give it."""
    if result.array.ndim < 2 or name in _C_ORDER or result._view:
        return result
    permuted = [tensor for tensor in inputs if _is_permuted(tensor)]
    if name in _IMAGE_ORDER:
        permuted = [t for t in permuted if is_doubtful(t) or _channels_come_last(t._layout)]
    if permuted:
        array = result.array
        leader = next((t for t in inputs if t.array.shape == array.shape), permuted[0])
        order = np.empty_like(claimed(leader), array.dtype, shape=array.shape)
        result.memory.doubtful = True
        if order.strides == array.strides:
            result._layout = array
        else:
            result._layout = result.memory.ordered = order
    return result


def reshaped(tensor: Any, shape: Shape, surely_a_view: bool = False) -> Any:
    """`tensor` in another shape: a view where PyTorch would give one, else a copy."""
    if tensor._layout is not None:
        trivial = [n for n in shape if n != 1] == [n for n in tensor.array.shape if n != 1]
        unsure = is_doubtful(tensor) and not (surely_a_view or trivial)
        if unsure or not can_view(tensor._layout, shape):
            tensor = contiguous(tensor)
    if not can_view(tensor.array, shape):
        settle(tensor)
    return shapes.reshape(tensor, shape)


def contiguous(tensor: Any) -> Any:
    """`tensor`, or a copy if PyTorch would not, or might not, hold it in C order."""
    if not is_doubtful(tensor):
        return tensor if tensor.is_contiguous() else shapes.contiguous(tensor)
    return twin(shapes.contiguous(tensor), tensor)


def twin(copy: TensorT, source: State[Any]) -> TensorT:
    """Mark a copy that PyTorch might have made a view. While both live, neither can be edited."""
    twins = source.memory.twins or WeakSet([source.memory])
    twins.add(copy.memory)
    source.memory.twins = copy.memory.twins = twins
    return copy


def is_doubtful(tensor: State[Any]) -> bool:
    """Whether PyTorch might hold `tensor` in another order than it claims."""
    return tensor._memory is not None and tensor._memory.doubtful


def _is_permuted(tensor: State[Any]) -> bool:
    layout = tensor._layout
    if layout is None or is_doubtful(tensor):
        return is_doubtful(tensor)
    strides = [s for s, n in zip(layout.strides, layout.shape, strict=True) if s and n > 1]
    return strides != sorted(strides, reverse=True)


def _channels_come_last(images: Array) -> bool:
    return images.ndim > 3 and (
        images.shape[1] == 1 or images.strides[1] <= max(images.strides[2:])
    )


def can_view(array: Array | None, shape: Shape) -> bool:
    """Whether an array, or a `_layout`, can take `shape` without a copy."""
    if array is None or array.flags.c_contiguous:
        return True
    return _strides_allow(array.shape, array.strides, array.dtype, shape)


@lru_cache(maxsize=256)
def _strides_allow(old: Shape, strides: Shape, dtype: np.dtype[Any], new: Shape) -> bool:
    try:
        np.lib.stride_tricks.as_strided(np.empty(1, dtype), old, strides).reshape(new, copy=False)
    except ValueError:
        return False
    return True
