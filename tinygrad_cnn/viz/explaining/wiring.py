"""All the local derivatives of an op, in a form that the page can read without knowing the op.

The form is a nest of loops. Each turn joins one entry of the result to one entry of an input, and
the derivative there is a product of factors. For the image of a convolution:

    for n, f, c, y, x, i, j:   ∂ result[n, f, y, x] / ∂ image[n, c, y+i, x+j] = weight[f, c, i, j]

Products, windows and the ops that mix a whole axis have their loops written here. For any other
op they are found by trying the op's own rule, as `shares` does for one number.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.engine.sums import sum_to
from tinygrad_cnn.kernels import pooling
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.normalization import Grouping
from tinygrad_cnn.viz.explaining.shares import RULE_FAILED, slopes, widened
from tinygrad_cnn.viz.families import NORMS, POOLS
from tinygrad_cnn.viz.recording.recorder import unobserved
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.phrases import quietly

Axis = dict[str, int]  # one coordinate: {"y": 2, "i": 1, "": -1} is 2y + i − 1
ALL_NORMS = (*NORMS, "frozen_batch_norm")
MAX_TRIED = 256  # numbers in an op's input and result, for trying each of them alone


class Read(NamedTuple):
    """An array, and where each turn reads it. It lies along the axes of the tensor `like`."""

    array: Array
    axes: list[Axis]
    like: Value | None = None


class Nest(NamedTuple):
    """An end that is a `Read` looks its flat position up in a table, where −1 is none."""

    loops: dict[str, int]
    result: list[Axis] | Read
    input: list[Axis] | Read
    factors: list[Read]


@unobserved()
@quietly
def wiring(value: Value, position: int) -> list[Nest] | None:
    """Nests whose derivatives add up to ∂ value / ∂ its argument; None if they are not known."""
    assert value.op is not None
    if value.is_custom or value.role(position) not in value.op.rules:
        return None
    if not value.array.size or value.array.dtype.kind != "f" or not value.array_at(position).size:
        return None
    if not value.op.may_alias and value.op_name in _WRITTEN:  # and so is no op of the user's
        if value.role(position) == "bias":
            return [_shared(value, position, [])]
        return _WRITTEN[value.op_name](value, position)
    for find in (_elementwise, _one_source_each, _one_target_each, _every_pair):
        try:
            if nest := find(value, position):
                return [nest]
        except RULE_FAILED:
            continue
    return None


def _plain(names: Collection[str]) -> list[Axis]:
    return [{name: 1} for name in names]


def _loops(shape: Shape, letter: str = "a") -> dict[str, int]:
    return {f"{letter}{axis}": size for axis, size in enumerate(shape)}


def _broadcast(shape: Shape, names: Collection[str]) -> list[Axis]:
    """The axes of an array that is broadcast along the loops of these names."""
    last = list(names)[len(names) - len(shape) :]
    return [{name: 1} if size > 1 else {} for name, size in zip(last, shape, strict=True)]


def along(array: Array, like: Value, names: Collection[str] = ()) -> Read:
    """Read an array in step with a tensor. Of an axis on which it is constant, keep one entry."""
    array = np.asarray(array)
    array = array.reshape((1,) * (like.array.ndim - array.ndim) + array.shape)
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        array = first if (array == first).all() else array
    return Read(array, _broadcast(array.shape, names or _loops(like.array.shape)), like)


# Ops whose loops are written out


def _product(value: Value, position: int, loops: dict[str, int], *axes: list[Axis]) -> list[Nest]:
    """result = Σ a·b, given the `axes` of the result, a and b. Each is the other's derivative."""
    result, *inputs = axes
    other = 1 - position
    factor = Read(value.array_at(other), inputs[other], value.args[other])
    return [Nest(loops, result, inputs[position], [factor])]


def _sliding(window: Window, size: Shape) -> tuple[dict[str, int], list[Axis]]:
    """Loops over the windows (y, x) and their elements (i, j), and the pixel that each reads."""
    loops = dict(zip("yxij", (*window.output_size(*size), *window.kernel), strict=True))
    settings = zip("yx", "ij", window.stride, window.dilation, window.padding, strict=True)
    return loops, [{out: step, at: gap, "": -padding} for out, at, step, gap, padding in settings]


def _convolution(*roles: str) -> Callable[[Value, int], list[Nest]]:
    """Convolution and its two gradients differ only in the `roles` of result and arguments."""

    def nests(value: Value, position: int) -> list[Nest]:
        shapes = {r: v.array.shape for r, v in zip(roles, [value, *value.args[:2]], strict=True)}
        groups = value.argument("groups")
        filters, channels = shapes["weight"][0] // groups, shapes["weight"][1]
        loops, pixel = _sliding(value.argument("window"), shapes["image"][2:])
        loops |= {"n": shapes["image"][0], "g": groups, "f": filters, "c": channels}
        axes = {
            "image": [{"n": 1}, {"g": channels, "c": 1}, *pixel],
            "weight": [{"g": filters, "f": 1}, *_plain("cij")],
            "maps": [{"n": 1}, {"g": filters, "f": 1}, *_plain("yx")],
        }
        return _product(value, position, loops, *(axes[role] for role in roles))

    return nests


def _matmul(value: Value, position: int) -> list[Nest]:
    """`linear` is the same, with its second matrix transposed."""
    batch, (rows, columns) = _loops(value.array.shape[:-2]), value.array.shape[-2:]
    loops = batch | {"r": rows, "c": columns, "k": value.array_at(0).shape[-1]}
    matrices = "rc", "rk", "ck" if value.op_name == "linear" else "kc"
    axes = [
        _broadcast(tensor.array.shape[:-2], batch) + _plain(matrix)
        for tensor, matrix in zip([value, *value.args[:2]], matrices, strict=True)
    ]
    return _product(value, position, loops, *axes)


def _pool(value: Value, position: int) -> list[Nest]:
    window, (batch, channels, *size) = value.argument("window"), value.array_at(0).shape
    loops, pixel = _sliding(window, tuple(size))
    if value.op_name == "avg_pool2d":
        counts = pooling.divisors(tuple(size), window, *value.args[2:])
        factor = along(1 / counts.astype(np.float64), value, "ncyx")
    else:
        won = value.constant()[..., None] == np.arange(math.prod(window.kernel))
        factor = Read(won, [*_plain("ncyx"), {"i": window.kernel[1], "j": 1}], value)
    loops |= {"n": batch, "c": channels}
    return [Nest(loops, _plain("ncyx"), _plain("nc") + pixel, [factor])]


def _shared(value: Value, position: int, factors: list[Read]) -> Nest:
    """A weight or bias that serves a whole channel, or in layer norm one place of every sample."""
    loops = _loops(value.array.shape)
    last = _broadcast(value.array_at(position).shape, loops)
    source = last if value.op_name == "layer_norm" else _plain(["a1"])
    return Nest(loops, _plain(loops), source, factors)


def _mixing(value: Value, axes: Sequence[int], of_result: Array, of_input: Array) -> Nest:
    """Every entry depends on all the others along `axes`, by of_result × of_input."""
    loops, source = _loops(value.array.shape), value.args[0]
    others = [f"b{axis}" if axis in axes else name for axis, name in enumerate(loops)]
    factors = [along(of_result, value), along(of_input, source, others)]
    every = loops | dict(zip(others, source.array.shape, strict=True))
    return Nest(every, _plain(loops), _plain(others), factors)


def _diagonal(value: Value, position: int, local: Array) -> Nest:
    loops = _loops(value.array.shape)
    source = _broadcast(value.array_at(position).shape, loops)
    return Nest(loops, _plain(loops), source, [along(local, value)])


def _grouping(value: Value) -> Grouping:
    is_frozen = value.op_name == "frozen_batch_norm"
    return Grouping.by_channel(value.array.shape) if is_frozen else value.argument("grouping")


def norm_settings(value: Value) -> list[Array]:
    """A normalization's weight, bias, mean and √(var + eps), for each entry of its input."""
    view, statistics, affine = _grouping(value)

    def spread(position: int, kept: Shape, absent: float) -> Array:
        given = value.args[position]
        array = widened(value.array_at(position)).reshape(kept) if given else absent
        return np.broadcast_to(array, view).reshape(value.array.shape)

    std = np.sqrt(spread(4, statistics, 1.0) + value.argument("eps"))
    return [spread(1, affine, 1.0), spread(2, affine, 0.0), spread(3, statistics, 0.0), std]


def _normalization(value: Value, position: int) -> list[Nest]:
    """∂ out[a] / ∂ x[b] = weight / std · ([a = b] − 1/m − x̂[a]·x̂[b]/m), in a group of m."""
    weight, _, mean, std = norm_settings(value)
    direct = _diagonal(value, 0, weight / std)
    if position == 0 and value.op_name == "frozen_batch_norm":
        return [direct]
    normal, grouping = (value.array_at(0) - mean) / std, _grouping(value)
    if position == 1:
        return [_shared(value, position, [along(normal, value)])]
    is_split = len(grouping.view) > normal.ndim  # its channels are in groups
    axes = [axis for axis, size in enumerate(grouping.statistics) if size == 1]
    axes = list(range(1, normal.ndim)) if is_split else axes
    share = -weight / std / grouping.members()
    mixed = [_mixing(value, axes, share, np.ones(())), _mixing(value, axes, normal, normal)]
    mixed[1].factors.append(along(share, value))
    if is_split:
        mixed = [_in_groups(nest, *grouping.view[1:3]) for nest in mixed]
    return [direct, *mixed]


def _in_groups(nest: Nest, groups: int, size: int) -> Nest:
    """The same mixing, but only among the `size` channels of each group."""

    def split(axes: Any) -> list[Axis]:
        return [axis | {"g": size} if axis.keys() & {"a1", "b1"} else axis for axis in axes]

    factors = [factor._replace(axes=split(factor.axes)) for factor in nest.factors]
    loops = nest.loops | {"g": groups, "a1": size, "b1": size}
    return Nest(loops, split(nest.result), split(nest.input), factors)


def _softmax(value: Value, position: int) -> list[Nest]:
    """p[a]·([a = b] − p[b]) for the probabilities p. Their logarithms lack the first factor."""
    out, axes = widened(value.array), value.argument("axes")
    first, p = (out, out) if value.op_name == "softmax" else (np.ones(()), np.exp(out))
    return [_diagonal(value, 0, first), _mixing(value, axes, first, -p)]


def _along_one_axis(value: Value, position: int) -> list[Nest]:
    """An op that is a matrix along one axis gives that matrix when it is run on the identity."""
    assert value.op is not None
    loops, axis = _loops(value.array.shape), value.argument("axis") % value.array.ndim
    size = value.array_at(0).shape[axis]
    matrix = Read(value.op(np.eye(size), *value.args[1:-1], 0), _plain([f"a{axis}", "b"]))
    source = ["b" if name == f"a{axis}" else name for name in loops]
    return [Nest(loops | {"b": size}, _plain(loops), _plain(source), [matrix])]


_WRITTEN: dict[str, Callable[[Value, int], list[Nest]]] = {
    "conv2d": _convolution("maps", "image", "weight"),
    "conv2d_input_grad": _convolution("image", "maps", "weight"),
    "conv2d_weight_grad": _convolution("weight", "maps", "image"),
    **dict.fromkeys(("matmul", "linear", "linear_input_grad"), _matmul),
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(ALL_NORMS, _normalization),
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    **dict.fromkeys(("resample", "cumsum"), _along_one_axis),
}


# Any other op. Each guess is tested on random numbers.


def _random(shape: Shape) -> Array:
    return np.asarray(np.random.default_rng(0).random(shape) + 1)


def _close(a: Array, b: Array) -> bool:
    return np.allclose(a, b, rtol=1e-6, atol=1e-30, equal_nan=True)


def _elementwise(value: Value, position: int) -> Nest | None:
    """The rule multiplies each entry of g by a factor of its own."""
    shape = value.array.shape
    if np.broadcast_shapes(shape, value.array_at(position).shape) != shape:
        return None
    g = _random(shape)
    local, sent = (value.run_rule(position, one, widened) for one in (np.ones(shape), g))
    fits = np.shape(local) == shape and _close(sent, g * local)
    return _diagonal(value, position, local) if fits else None


def _lookup(linear: Callable[[Array], Array], shape: Shape) -> tuple[Array, Array] | None:
    """The table and the factors, if linear(v) = factors × v.flat[table] for any v of `shape`."""
    size, probe = math.prod(shape), _random(shape)
    factors = linear(np.ones(shape))
    places = np.rint(linear(np.arange(size, dtype=float).reshape(shape)) / factors)
    table = np.where((places >= 0) & (places < size), places, -1 if size > 1 else 0)
    table = table.astype(np.int32)
    return (table, factors) if _close(linear(probe), factors * probe.ravel()[table]) else None


def _one_source_each(value: Value, position: int) -> Nest | None:
    """Each entry of the result reads one entry of the input, as in reshape, cat or an index."""
    found = _lookup(lambda v: slopes(value, position, v), value.array_at(position).shape)
    if not found:
        return None
    loops = _loops(value.array.shape)
    return Nest(loops, _plain(loops), along(found[0], value), [along(found[1], value)])


def _one_target_each(value: Value, position: int) -> Nest | None:
    """Each entry of the input feeds one entry of the result, as in a sum or a loss."""
    source, shape = value.args[position], value.array_at(position).shape

    def sent(g: Array) -> Array:
        return np.asarray(sum_to(np.asarray(value.run_rule(position, g, widened)), shape))

    found, loops = _lookup(sent, value.array.shape), _loops(shape)
    if not found:
        return None
    return Nest(loops, along(found[0], source), _plain(loops), [along(found[1], source)])


def _every_pair(value: Value, position: int) -> Nest | None:
    """The whole Jacobian of a small op."""
    source = value.array_at(position)
    if max(source.size, value.array.size) > MAX_TRIED:
        return None
    rows = [slopes(value, position, row.reshape(source.shape)) for row in np.eye(source.size)]
    inputs, results = _loops(source.shape, "b"), _loops(value.array.shape)
    loops = inputs | results
    jacobian = Read(np.reshape(rows, tuple(loops.values())), _plain(loops))
    return Nest(loops, _plain(results), _plain(inputs), [jacobian])
