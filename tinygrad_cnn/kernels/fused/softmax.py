"""Softmax along one axis, with its three passes made while the values are in the cache."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, own, parallel
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.lanes import exp, maximum
from tinygrad_cnn.kernels.fused.simd.target import FLOATS, LANES, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import load, only, splat, store, total


def softmax(x: Array, axes: tuple[int, ...]) -> Any:
    """exp(x) / Σ exp(x), along one axis only."""
    return _apply(x, axes, False)


def log_softmax(x: Array, axes: tuple[int, ...]) -> Any:
    """x − log Σ exp(x), along one axis only."""
    return _apply(x, axes, True)


def _apply(x: Array, axes: tuple[int, ...], log: bool) -> Any:
    if len(axes) != 1:
        return NotImplemented
    order, back = memory_order(x)
    values, place = readable(x.transpose(order)), back[axes[0]]
    out = buffers.empty(values.shape)
    length, inner = values.shape[place], math.prod(values.shape[place + 1 :])
    bundles = x.size // (length * inner) * math.ceil(inner / LANES)
    tasks = cut(bundles, length * min(inner, LANES))
    _softmax(*tasks, bundles, values.ravel(), length, inner, log, out.ravel())
    return out.transpose(back)


@parallel
def _softmax(
    task: int, each: int, bundles: int, x: Array, length: int, inner: int, log: bool, out: Array
) -> None:
    """Memory is (outer, length, inner). A bundle is up to LANES softmaxes side by side.

    Where `inner` is 1 it is a single softmax, which spreads over the lanes instead.
    """
    spread = inner == 1
    for bundle in own(task, each, bundles):
        outer, across = divmod(bundle, (inner + LANES - 1) // LANES)
        end = (outer + 1) * length * inner
        places = range(outer * length * inner + across * LANES, end, LANES if spread else inner)
        width = inner - across * LANES
        peak, sums = splat(-np.inf), splat(0)
        for i in places:
            count = end - i if spread else width
            peak = maximum(peak, only(count, load(x, i, count), -np.inf))
        if spread:
            peak = _highest(peak)
        for i in places:
            count = end - i if spread else width
            powers = only(count, exp(load(x, i, count) - peak), 0)
            store(out, i, powers, count)
            sums += powers
        if spread:
            logs, sums = splat(math.log(total(sums))), splat(total(sums))
        else:
            logs = _log(sums) if log else sums
        for i in places:
            count = end - i if spread else width
            result = load(x, i, count) - peak - logs if log else load(out, i, count) / sums
            store(out, i, result, count)


@instruction(Vector)
def _highest(emit: Emitter, vector: Argument) -> Any:
    """The largest lane, in every lane."""
    name = f"llvm.vector.reduce.fmax.v{LANES}f32"
    return emit.splat(emit.call(name, FLOATS.element, vector.value))


@instruction(Vector)
def _log(emit: Emitter, vector: Argument) -> Any:
    return emit.call(f"llvm.log.v{LANES}f32", FLOATS, vector.value)
