"""In-place edits. Each is an ordinary op whose result then takes the place of its first input.

An edit to a view is an edit to its base: the base gets a new history, in which the viewed
elements are replaced, and every view of it follows (see `State.node`).
"""

from collections.abc import Callable
from sys import getrefcount
from typing import Any

from tinygrad_cnn.engine import Node, mode
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.spare import ONE_HOLDER, offering
from tinygrad_cnn.ops import indexing, shapes
from tinygrad_cnn.tensors.aliasing.saving import save
from tinygrad_cnn.tensors.state import State, TensorT, View


def edit(target: TensorT, function: Callable[..., Any], *args: Any, **kwargs: Any) -> TensorT:
    """Give `target` the values and the history of `function(target, *args, **kwargs)`."""
    recorded = _check_editable(target, *args, *kwargs.values())
    alone, old = _is_alone(target), target
    if recorded:  # the op may save the old values, so they must outlive the edit
        old = target._wrap(target.array if alone else target.array.copy(order="K"), target.node)
        args = tuple([old if arg is target else arg for arg in args])
    result = _fitted(function(old, *args, **kwargs), target)

    array = target.writable_array()
    _adopt(target, result)  # before the write, so that a trace sees the base's old values
    if not (alone and (recorded or result.array.strides == array.strides)):
        array[...] = result.array
    elif _is_alone(result):  # nobody else sees either memory, so take it rather than copy it
        target.array, target._memory = result.array, result._memory
    else:
        target.array, target._memory = result.array.copy(), None
    return target


def overwrite(target: TensorT, function: Callable[..., Any]) -> TensorT:
    """`edit`, for one kernel whose rule does not read its input. It may write over that."""
    if getrefcount(target.array) > ONE_HOLDER or target.memory.twins or mode.observers:
        return edit(target, function)
    return offering(target.array, edit, target, function)


def _is_alone(tensor: State[Any]) -> bool:
    return tensor.memory.whole is None and tensor._layout is None


def assign(target: Any, value: Any, pattern: indexing.Pattern, *arrays: Any) -> None:
    """`target[key] = value`, in a time that depends on the key and not on the target's size."""
    recorded = _check_editable(target, value)
    result = _put(target, value, pattern, *arrays) if recorded or _observed() else None
    key = indexing.key(pattern, tuple(index.array for index in arrays))
    try:
        mode.quietly.run(target.writable_array().__setitem__, key, getattr(value, "array", value))
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"cannot assign to a tensor of shape {target.array.shape}: {error}"
        ) from None
    if result is not None:
        _adopt(target, result)


def _observed() -> bool:
    return any(observer.sees_assignments for observer in mode.observers)


def _put(target: Any, value: Any, *key: Any) -> Any:
    """A tensor with the history of `put`. Only an observer needs its values, which cost a copy."""
    if _observed():
        return indexing.put(target, value, *key)
    parents = [target.node, getattr(value, "node", None), *[None] * len(key)]
    args = target, value, *key
    arrays = [getattr(arg, "array", arg) for arg in args]
    result = target._wrap(target.array, Node(target.array, indexing.put, parents, arrays))
    save(result, args, None)
    return result


def _adopt(target: Any, result: Any) -> None:
    """Give `target`, or the base that it is a view of, the history of `result`."""
    view = target._view
    if result._node and view and view.base._memory is target._memory:
        edited = result
        for step, source, viewed in reversed(view.replay()):
            edited = _put_back(edited, step, source, viewed)
        if edited.array.shape != view.base.array.shape:
            edited = shapes.reshape(edited, view.base.array.shape)
        view.base._move_to(edited._node)
    elif result._node:
        target._move_to(result._node)
    for observer in mode.observers:
        observer.edited(target, result)


def _put_back(edited: Any, step: View, source: Any, viewed: Any) -> Any:
    """The history of `source` with `edited` in place of `viewed`, which `step` took from it."""
    if step.op is indexing.index:
        return _put(source, edited, *step.settings)
    # A view's gradient rule carries elements back to where they came from.
    all_of_it = edited.array.size == source.array.size
    change, args = edited if all_of_it else edited - viewed, [source, *step.settings]
    back = step.op.gradient(0, step.op.values(change, viewed, None, args, [step.source_shape]))
    return back if all_of_it else source + back


def _check_editable(target: State[Any], *operands: Any) -> bool:
    """Refuse an edit that would make a gradient wrong. Return whether it goes on the tape."""
    if not mode.grad_enabled:
        return False
    view = target._view
    recorded = bool(target.node) or any(isinstance(v, State) and v.node for v in operands)
    if view and not view.recorded and (recorded or view.base._node):
        raise GradientError(
            "a view that was made under no_grad cannot be modified in place with gradients on; "
            "make the view and the edit in the same mode"
        )
    owner = view.base if view else target
    if owner._node and not owner._node.op:
        raise GradientError(
            f"{'a view of ' if view else ''}a leaf Variable that requires grad is being used in an "
            "in-place operation; put the edit inside `with no_grad():`, or edit a clone()"
        )
    return recorded


def _fitted(result: Any, target: Any) -> Any:
    if result.array.shape != target.array.shape:
        raise InputError(
            f"a result of shape {result.array.shape} cannot be written in place to a tensor of "
            f"shape {target.array.shape}"
        )
    if type(result.array) is not type(target.array):
        raise InputError(
            f"a result on {result.device} cannot be written in place on {target.device}"
        )
    if result.array.dtype == target.array.dtype:
        return result
    if result.dtype.category > target.dtype.category:
        raise InputError(
            f"a result of type {result.dtype} cannot be written in place to a tensor of type "
            f"{target.dtype}; convert the tensor first, or use the out-of-place form"
        )
    return result.to(target.dtype)


def take_shape(target: TensorT, reshaped: Any) -> TensorT:
    """Turn `target` into `reshaped`, a view of it with axes of size 1 added or removed."""
    _check_editable(target)
    if target.node and not reshaped.node:  # under no_grad
        target.data = reshaped
        return target
    target.array, target._layout = reshaped.array, reshaped._layout
    target._view = reshaped._view if reshaped._view and reshaped._view.base is not target else None
    target._move_to(reshaped._node)
    return target


def deliver(result: TensorT, out: TensorT | None) -> TensorT:
    """Return `result`, or write it to a function's `out=` tensor."""
    if out is None:
        return result
    if result.node or (out.node and mode.grad_enabled):
        raise GradientError("out= does not support automatic differentiation; leave it out")
    if out.array.shape != result.array.shape and not out.numel():
        out.data = out.new_empty(result.shape)
    return edit(out, lambda _: result)
