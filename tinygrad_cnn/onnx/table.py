"""Each op in ONNX's operators.

A translation takes the graph and the op's own arguments, and returns the name of the result. A size
that may hold the batch size goes into an input, never an attribute: see `merging.py`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinygrad_cnn.engine import Op
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pooling import divisors
from tinygrad_cnn.kernels.resampling import Taps
from tinygrad_cnn.nn.functional.transposed import transposed_size
from tinygrad_cnn.onnx.graph import Graph
from tinygrad_cnn.onnx.recording import Value
from tinygrad_cnn.ops.indexing import ARRAY, Pattern

END = 2**63 - 1  # a slice's stop that lies past any axis


class Lacking(Exception):
    """An op was used in a way that has no translation."""


def _elementwise(kind: str, g: Graph, *args: Any) -> str:
    on_masks = {"Mul": "And", "Add": "Or"} if g.result.dtype == bool else {}
    return g.add(on_masks.get(kind, kind), *(g.cast(arg, g.result.dtype) for arg in args))


def _comparison(kind: str, g: Graph, *args: Any) -> str:
    dtype = np.result_type(*(getattr(arg, "dtype", arg) for arg in args))
    return g.add(kind, *(g.cast(arg, dtype) for arg in args))


def _logical(kind: str, g: Graph, *args: Any) -> str:
    if g.result.dtype != bool:
        raise Lacking("on integers")
    return g.add(kind, *args)


def _reduction(kind: str, g: Graph, x: Value, axes: tuple[int, ...], keepdim: bool) -> str:
    x = g.cast(x, g.result.dtype)
    if not axes:  # ONNX would read that as all axes
        return g.name(x)
    return g.along(kind, x, axes, keepdims=keepdim)


def _truth(kind: str, g: Graph, x: Value, axes: tuple[int, ...], keepdim: bool) -> str:
    ones = g.add("Cast", g.cast(x, bool), to=np.dtype(np.int32))
    found = g.along(kind, ones, axes, keepdims=keepdim) if axes else ones
    return g.add("Cast", found, to=np.dtype(bool))


def _softmax(kind: str, g: Graph, x: Value, axes: tuple[int, ...]) -> str:
    if len(axes) != 1:
        raise Lacking(f"over {len(axes)} axes")
    *_, last = order = list(range(len(x.shape)))
    if axes[0] == last:
        return g.add(kind, x, axis=last)
    # Before opset 13, any other axis would take those after it along.
    order[axes[0]], order[last] = last, axes[0]
    moved = g.add("Transpose", x, perm=order)
    return g.add("Transpose", g.add(kind, moved, axis=last), perm=order)


def _argtop(g: Graph, x: Value, axis: int, k: int, largest: bool) -> str:
    return g.add("TopK", x, [k], second=True, axis=axis, largest=largest)


def _floor_divide(g: Graph, a: Any, b: Any) -> str:
    if g.result.dtype.kind == "f":
        return g.add("Floor", g.add("Div", a, b))
    return g.add("Div", g.add("Sub", a, g.add("Mod", a, b)), b)  # Div alone rounds towards 0.


def _trunc(g: Graph, x: Any) -> str:
    return g.add("Mul", g.add("Sign", x), g.add("Floor", g.add("Abs", x)))


def _trunc_divide(g: Graph, a: Any, b: Any) -> str:
    quotient = g.add("Div", a, b)
    return _trunc(g, quotient) if g.result.dtype.kind == "f" else quotient


def _atan2(g: Graph, y: Any, x: Any) -> str:
    """atan(y / x), and half a turn more left of the origin. 1 / v shows the sign of a zero too."""
    left, below = (g.add("Less", g.add("Add", v, g.add("Reciprocal", v)), 0) for v in (x, y))
    at_origin = g.add("And", g.add("Equal", x, 0), g.add("Equal", y, 0))
    slope = g.add("Where", at_origin, 0, g.add("Div", y, x))
    turn = g.add("Where", left, g.add("Where", below, -math.pi, math.pi), 0)
    return g.add("Add", g.add("Atan", slope), turn)


def _clamp(g: Graph, x: Value, low: float, high: float) -> str:
    return g.add("Clip", x, "" if low == -math.inf else low, "" if high == math.inf else high)


def _hardsigmoid(g: Graph, x: Value) -> str:
    return g.add("HardSigmoid", x, alpha=1 / 6, beta=0.5)


def _gelu(g: Graph, x: Value) -> str:
    erf = g.add("Erf", g.add("Div", x, math.sqrt(2)))
    return g.add("Mul", g.add("Mul", x, 0.5), g.add("Add", erf, 1))


# Convolution, pooling and normalization


def _sliding(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.kernel, "strides": window.stride}


def _conv2d(g: Graph, x: Value, weight: Value, bias: Any, window: Window, groups: int) -> str:
    settings: Any = {"pads": window.padding * 2, "dilations": window.dilation, "group": groups}
    return g.add("Conv", x, weight, *([bias] if bias else []), **_sliding(window), **settings)


def _conv_transpose(
    g: Graph, x: Value, weight: Value, shape: tuple[int, ...], window: Window, groups: int
) -> str:
    extra = np.subtract(shape[2:], transposed_size(x.shape[2:], window)).tolist()
    settings: Any = {"pads": window.padding * 2, "dilations": window.dilation, "group": groups}
    return g.add("ConvTranspose", x, weight, output_padding=extra, **_sliding(window), **settings)


def _padded(g: Graph, x: Value, window: Window, fill: float | None = None) -> str:
    """`x` with all the padding that the windows read. Runtimes differ on `ceil_mode`."""
    if fill is None:  # a value that never wins
        fill = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    ends = np.subtract(window.padded_size(*x.shape[2:]), x.shape[2:]) - window.padding
    return _pad(g, x, [(0, 0), (0, 0), *zip(window.padding, ends, strict=True)], fill)


def _max_pool2d(g: Graph, x: Value, window: Window) -> str:
    if not window.ceil_mode and window.dilation == (1, 1):
        return g.add("MaxPool", x, pads=window.padding * 2, **_sliding(window))
    return g.add("MaxPool", _padded(g, x, window), dilations=window.dilation, **_sliding(window))


def _max_indices(g: Graph, x: Value, window: Window) -> str:
    """ONNX counts through the whole padded batch, and we count through one image."""
    padded, (height, width) = _padded(g, x, window), window.padded_size(*x.shape[2:])
    found = g.add("MaxPool", padded, second=True, dilations=window.dilation, **_sliding(window))
    row = g.add("Sub", g.add("Mod", g.add("Div", found, width), height), window.padding[0])
    column = g.add("Sub", g.add("Mod", found, width), window.padding[1])
    return g.add("Add", g.add("Mul", row, x.shape[3]), column)


def _min_pool2d(g: Graph, x: Value, window: Window) -> str:
    negated = Value(x.shape, x.dtype)
    g.names[negated] = g.add("Neg", x)
    return g.add("Neg", _max_pool2d(g, negated, window))


def _avg_pool2d(g: Graph, x: Value, window: Window, count_padding: bool, divisor: Any) -> str:
    if not (window.ceil_mode or divisor):
        settings: Any = {"pads": window.padding * 2, "count_include_pad": count_padding}
        return g.add("AveragePool", x, **_sliding(window), **settings)
    means = g.add("AveragePool", _padded(g, x, window, 0), **_sliding(window))
    factors = math.prod(window.kernel) / divisors(x.shape[2:], window, count_padding, divisor)
    return g.add("Mul", means, factors.astype(x.dtype))


def _frozen_batch_norm(
    g: Graph, x: Value, weight: Any, bias: Any, mean: Any, var: Value, eps: float
) -> str:
    ones, zeros = np.ones(x.shape[1], x.dtype), np.zeros(x.shape[1], x.dtype)
    parts = weight or ones, bias or zeros, mean or zeros, var
    return g.add("BatchNormalization", x, *parts, epsilon=float(eps))


def _instance_norm(g: Graph, x: Value, weight: Any, bias: Any, *rest: Any) -> str:
    _mean, _var, eps, _grouping = rest
    scale, shift = weight or np.ones(x.shape[1], x.dtype), bias or np.zeros(x.shape[1], x.dtype)
    return g.add("InstanceNormalization", x, scale, shift, epsilon=eps)


def _norm(g: Graph, x: Value, weight: Any, bias: Any, *rest: Any) -> str:
    """The mean and the variance belong to the example, so the graph computes its own."""
    _mean, _var, eps, (view, statistics, affine) = rest
    axes = [axis for axis, size in enumerate(statistics) if size == 1]
    y = g.add("Reshape", x, view)
    y = g.add("Sub", y, g.along("ReduceMean", y, axes))
    variance = g.along("ReduceMean", g.add("Mul", y, y), axes)
    y = g.add("Div", y, g.add("Sqrt", g.add("Add", variance, eps)))
    for kind, values in (("Mul", weight), ("Add", bias)):
        if values:
            y = g.add(kind, y, g.add("Reshape", values, affine))
    return g.add("Reshape", y, x.shape)


def _as_resize(taps: Taps) -> tuple[str, str] | None:
    """The mode and the coordinates of an ONNX Resize that enlarges as `taps` does, if any."""
    (new, old), steps = taps.shape, np.arange(taps.shape[0])
    if new <= old:
        return None
    if new % old == 0 and np.array_equal(taps.columns, steps * old // new):
        return ("nearest", "asymmetric") if (taps.weights == 1).all() else None
    for coordinates, centres in [
        ("half_pixel", ((steps + 0.5) * old / new - 0.5).clip(0, old - 1)),
        ("align_corners", steps * (old - 1) / (new - 1)),
    ]:
        # Only linear interpolation reads two neighbours and has its centre of mass there.
        near = (abs(taps.columns - centres[taps.rows]) < 1).all()
        mass = [np.bincount(taps.rows, taps.weights * taps.columns**n) for n in (0, 1)]
        if near and np.allclose(mass, [np.ones(new), centres], rtol=0, atol=1e-9):
            return "linear", coordinates
    return None


def _resample(g: Graph, x: Value, taps: Taps, axis: int) -> str:
    """A Resize, or else: gather each output's inputs along a new axis, weight them, and add up."""
    is_image = len(x.shape) == 4 and axis >= 2 and x.dtype == np.float32
    if is_image and (resize := _as_resize(taps)):
        settings: Any = {"mode": resize[0], "coordinate_transformation_mode": resize[1]}
        unused = np.empty(0, np.float32)
        return g.add("Resize", x, unused, unused, g.result.shape, nearest_mode="floor", **settings)
    turns = np.arange(len(taps.rows)) - taps.starts[taps.rows]
    if not turns.any() and (taps.weights == 1).all():
        return g.add("Gather", x, taps.columns.astype(np.int64), axis=axis)
    columns = np.zeros((turns.max() + 1, taps.shape[0]), np.int64)
    columns[:] = taps.columns[taps.starts[:-1]]  # A short row repeats an input, with weight 0.
    weights = np.zeros(columns.shape, x.dtype)
    columns[turns, taps.rows], weights[turns, taps.rows] = taps.columns, taps.weights
    weights = weights.reshape(*columns.shape, *[1] * (len(x.shape) - axis - 1))
    terms = g.add("Mul", g.add("Gather", x, columns, axis=axis), weights)
    return g.along("ReduceSum", terms, [axis], keepdims=False)


# Moving elements


def _pad(g: Graph, x: Value, widths: Any, value: float) -> str:
    return g.add("Pad", x, np.array(widths, np.int64).T.ravel(), np.array(value, x.dtype))


def _transpose(g: Graph, x: Value) -> str:
    *others, rows, columns = range(len(x.shape))
    return g.add("Transpose", x, perm=[*others, columns, rows])


def _flip(g: Graph, x: Value, axes: tuple[int, ...]) -> str:
    return g.add("Slice", x, [-1] * len(axes), [-END] * len(axes), axes, [-1] * len(axes))


def _flat(g: Graph, x: Any) -> str:
    return g.add("Reshape", x, [-1])


def _stack(g: Graph, axis: int, *parts: Any) -> str:
    return g.add("Concat", *(g.along("Unsqueeze", part, [axis]) for part in parts), axis=axis)


def _select(g: Graph, x: Any, ndim: int, pattern: Pattern, arrays: tuple[Value, ...]) -> str:
    """`x[key]`, for integers, slices, None and one tensor; or for tensors on the first axes."""
    if pattern == (ARRAY,) and arrays[0].dtype == bool and len(arrays[0].shape) == ndim:
        return g.add("Compress", _flat(g, x), _flat(g, arrays[0]), axis=0)
    masks = any(array.dtype == bool for array in arrays)
    if len(arrays) > 1 and not masks and pattern == (ARRAY,) * len(arrays):
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        parts = [g.add("Expand", g.cast(array, np.int64), shape) for array in arrays]
        return g.add("GatherND", x, _stack(g, len(shape), *parts))
    numbers = [item for item in pattern if isinstance(item, int | np.integer)]
    if arrays and (len(arrays) > 1 or numbers or masks):
        raise Lacking("with tensors and slices, a tensor and a number, or a mask of some axes")
    axis = 0
    for item in pattern:
        if item is ...:
            axis += ndim - sum(other is not None and other is not ... for other in pattern)
        elif item is None:
            x, axis = g.along("Unsqueeze", x, [axis]), axis + 1
        elif item is ARRAY:
            x = g.add("Gather", x, g.cast(arrays[0], np.int64), axis=axis)
            axis += len(arrays[0].shape)
        elif not isinstance(item, slice):
            x = g.add("Gather", x, np.array(item, np.int64), axis=axis)
        else:
            if item != slice(None):
                stop = END if item.stop is None else item.stop
                x = g.add("Slice", x, [item.start or 0], [stop], [axis], [item.step or 1])
            axis += 1
    return g.name(x)


def _places_in(g: Graph, x: Any) -> str:
    return g.counting(g.add("Size", x), g.add("Shape", x))


def _positions(g: Graph, index: Value, shape: tuple[int, ...], axis: int) -> str:
    places = _places_in(g, g.add("Expand", np.array(False), shape))
    return g.add("GatherElements", places, g.cast(index, np.int64), axis=axis)


def _written(g: Graph, x: Value, places: Any, values: Any) -> str:
    values = g.add("Expand", g.cast(values, x.dtype), g.add("Shape", places))
    flat = g.add("ScatterElements", _flat(g, x), _flat(g, places), _flat(g, values))
    return g.add("Reshape", flat, g.add("Shape", x))


def _put(g: Graph, x: Value, value: Any, pattern: Pattern, *arrays: Value) -> str:
    return _written(g, x, _select(g, _places_in(g, x), len(x.shape), pattern, arrays), value)


_SAME_NAME = """abs acos add asin atan ceil cos cosh div erf exp floor log mul neg pow relu sigmoid
sign sin sinh softplus sqrt sub tan tanh"""
_REDUCTIONS = ("sum", "mean", "max", "min", "prod")

TABLE: dict[str, Callable[..., str]] = {
    **{name: partial(_elementwise, name.capitalize()) for name in _SAME_NAME.split()},
    "maximum": partial(_elementwise, "Max"),
    "minimum": partial(_elementwise, "Min"),
    "power": lambda g, x, n: g.add("Mul", x, x) if n == 2 else TABLE["pow"](g, x, n),
    "root": lambda g, x, n: g.add("Sqrt", x) if n == 2 else g.add("Pow", x, 1 / n),
    "rsqrt": lambda g, x: g.add("Reciprocal", g.add("Sqrt", x)),
    "expm1": lambda g, x: g.add("Sub", g.add("Exp", x), 1),
    "log1p": lambda g, x: g.add("Log", g.add("Add", x, 1)),
    "log2": lambda g, x: g.add("Div", g.add("Log", x), math.log(2)),
    "log10": lambda g, x: g.add("Div", g.add("Log", x), math.log(10)),
    "round": lambda g, x, n: g.add("Div", g.add("Round", g.add("Mul", x, 10**n)), 10**n),
    "trunc": lambda g, x: _trunc(g, x) if x.dtype.kind == "f" else g.name(x),
    "atan2": _atan2,
    "floor_divide": _floor_divide,
    "trunc_divide": _trunc_divide,
    "fmod": lambda g, a, b: g.add("Mod", a, b, fmod=1),
    "remainder": lambda g, a, b: g.add("Sub", a, g.add("Mul", _floor_divide(g, a, b), b)),
    "clamp": _clamp,
    "where": lambda g, mask, *ab: g.add("Where", mask, *(g.cast(x, g.result.dtype) for x in ab)),
    "eq": partial(_comparison, "Equal"),
    "ne": lambda g, a, b: g.add("Not", TABLE["eq"](g, a, b)),
    "lt": partial(_comparison, "Less"),
    "le": lambda g, a, b: g.add("Or", TABLE["lt"](g, a, b), TABLE["eq"](g, a, b)),  # for opset 11
    "isfinite": lambda g, x: g.add("Equal", g.add("Sub", x, x), np.zeros((), x.dtype)),
    **{
        f"bitwise_{name}": partial(_logical, name.capitalize())
        for name in ("and", "or", "xor", "not")
    },
    # Activations
    "leaky_relu": lambda g, x, leak: g.add("LeakyRelu", x, alpha=float(leak)),
    "elu": lambda g, x, alpha: g.add("Elu", x, alpha=float(alpha)),
    "silu": lambda g, x: g.add("Mul", x, g.add("Sigmoid", x)),
    "gelu": _gelu,
    "hardtanh": _clamp,
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda g, x: g.add("Mul", x, _hardsigmoid(g, x)),
    "softmax": partial(_softmax, "Softmax"),
    "log_softmax": partial(_softmax, "LogSoftmax"),
    # Layers
    "conv2d": _conv2d,
    "conv2d_input_grad": _conv_transpose,
    "max_pool2d": _max_pool2d,
    "max_indices": _max_indices,
    "min_pool2d": _min_pool2d,
    "avg_pool2d": _avg_pool2d,
    "frozen_batch_norm": _frozen_batch_norm,
    **dict.fromkeys(["batch_norm", "group_norm", "layer_norm"], _norm),
    "instance_norm": _instance_norm,
    "resample": _resample,
    "linear": lambda g, x, w, bias: g.add("Gemm", x, w, *([bias] if bias else []), transB=1),
    "matmul": partial(_elementwise, "MatMul"),
    # Reductions
    **{name: partial(_reduction, f"Reduce{name.capitalize()}") for name in _REDUCTIONS},
    "any": partial(_truth, "ReduceMax"),
    "all": partial(_truth, "ReduceMin"),
    "logsumexp": partial(_reduction, "ReduceLogSumExp"),
    "cumsum": lambda g, x, axis: g.add("CumSum", x, np.array(axis, np.int64)),
    "argmax": lambda g, x, axis, keepdim: g.add("ArgMax", x, axis=axis, keepdims=keepdim),
    "argmin": lambda g, x, axis, keepdim: g.add("ArgMin", x, axis=axis, keepdims=keepdim),
    "argtop": _argtop,
    "argsort": lambda g, x, axis, down: _argtop(g, x, axis, x.shape[axis], down),
    # Moving elements
    **dict.fromkeys(["clone", "contiguous", "to_cpu", "to_gpu"], Graph.name),
    "cast": lambda g, x, dtype: g.name(g.cast(x, dtype)),
    "reshape": lambda g, x, shape: g.add("Reshape", x, g.result.shape),
    "expand": lambda g, x, shape: g.add("Expand", x, shape),
    "permute": lambda g, x, axes: g.add("Transpose", x, perm=axes),
    "transpose": _transpose,
    "flip": _flip,
    "pad": _pad,
    "cat": lambda g, axis, edges, *parts: g.add("Concat", *parts, axis=axis),
    "stack": _stack,
    "index": lambda g, x, pattern, *arrays: _select(g, x, len(x.shape), pattern, arrays),
    "positions": _positions,
    "gather": lambda g, x, positions: g.add("Gather", _flat(g, x), positions),
    "put": _put,
    "places_in": _places_in,
    "written": _written,
}


def has(op: Op) -> bool:
    """Whether `op` is in the table. A user's op never is, whatever its name."""
    return op.name in TABLE and str(op.forward.__module__).startswith("tinygrad_cnn.")
