"""Each fused form of the small kernels gives what its NumPy definition gives."""

import inspect
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.kernels.fused.sparsity import sparse
from tests.kernels.layouts import LAYOUTS, normal
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import (
    activations,
    dropout,
    elementwise,
    normalization,
    pooling,
    resampling,
    softmax,
    sums,
)
from tinygrad_cnn.kernels.dispatch import _form, use_kernels
from tinygrad_cnn.kernels.fused.adapter import FEATURES
from tinygrad_cnn.kernels.fused.runtime import buffers, layout
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.normalization import Grouping
from tinygrad_cnn.nn.functional.normalization import _by_sample
from tinygrad_cnn.nn.functional.pooling import check_window
from tinygrad_cnn.ops import losses, pointwise

layouts = st.sampled_from(list(LAYOUTS))
batches = st.sampled_from([1, 2, 3, 7, 8, 16, 17, 35])
images = st.tuples(
    batches, st.sampled_from([1, 2, 5, 16, 18]), st.integers(1, 12), st.integers(1, 12)
)
shapes = images | st.sampled_from(
    [(1, 1), (33, 700), (3, 2, 5000), (130, 3, 9, 11), (35, 5, 21, 23)]
)
few = settings(max_examples=40)


@pytest.fixture(autouse=True, scope="module")
def poisoned_buffers():
    """Fill new buffers with NaN, so that an element that no task wrote shows."""

    def take(size, plain=buffers.store.take):
        memory, offset = plain(size)
        memory[:] = 255
        return memory, offset

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(buffers.store, "take", take)
        yield


def agree(kernel, *args, tolerance=0.0):
    """Compare the two forms of `kernel`, and return the definition's result."""
    form = _form("fused", kernel.__wrapped__)
    assert form is not kernel.__wrapped__
    with use_kernels("numpy"), np.errstate(all="ignore"):
        expected, got = kernel(*args), form(*args)
    pairs = zip(got, expected, strict=True) if isinstance(got, tuple) else [(got, expected)]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    return expected


def same_zeros(kernel, *args):
    """Check that the two forms of `kernel` have their zeros in the same places."""
    with use_kernels("fused"), np.errstate(all="ignore"):
        got = kernel(*args)
    with use_kernels("numpy"), np.errstate(all="ignore"):
        expected = kernel(*args)
    for ours, theirs in (
        zip(got, expected, strict=True) if type(got) is tuple else [(got, expected)]
    ):
        np.testing.assert_array_equal(ours == 0, theirs == 0, kernel.__name__)
    return expected


def with_extremes(shape, layout_name, seed=0):
    """Values with many ties, and with every value that is not finite."""
    values = np.array([-np.inf, -np.inf, -1, 0, 1, 1, 2, 2, np.inf, np.nan], np.float32)
    return LAYOUTS[layout_name](np.random.default_rng(seed).choice(values, shape))


@st.composite
def pools(draw):
    def pair(least, most):
        return draw(st.tuples(st.integers(least, most), st.integers(least, most)))

    shape = draw(images)
    window = Window.of(pair(1, 4), pair(1, 3), pair(0, 1), pair(1, 2), draw(st.booleans()))
    try:
        check_window("pool", shape[2:], window)
    except InputError:
        assume(False)
    return shape, window


@few
@given(shapes, layouts)
def test_changes_of_layout_keep_the_values(shape, layout_name):
    x = normal(shape, layout_name)
    for result, expected in (layout.readable(x), x), (layout.batch_last(x), np.moveaxis(x, 0, -1)):
        assert result.flags.carray
        np.testing.assert_array_equal(result, expected)


@few
@given(shapes, layouts, layouts)
def test_elementwise(shape, first, second):
    a, b = with_extremes(shape, first), with_extremes(shape, second, seed=1)
    agree(elementwise.relu, a)
    for kernel in elementwise.relu_grad, elementwise.add, elementwise.multiply:
        agree(kernel, a, b)
        agree(kernel, np.broadcast_to(np.float32(2), shape), b)


@few
@given(shapes, layouts, layouts, st.lists(st.booleans(), min_size=4, max_size=4), st.integers(0, 1))
def test_broadcasting(shape, first, second, kept, dropped):
    smaller = [size if keep else 1 for size, keep in zip(shape, kept, strict=False)][dropped:]
    a, b = normal(shape, first), normal(smaller, second, seed=1)
    with use_kernels("fused"):
        for x, y in (a, b), (b, a), (a, 0.1), (a, 3):
            np.testing.assert_array_equal(elementwise.add(x, y), x + y, strict=True)
            np.testing.assert_array_equal(elementwise.multiply(x, y), x * y, strict=True)
    stretched = np.broadcast_to(b, shape)  # as the gradient of a sum or a mean is
    for kernel in elementwise.relu_grad, elementwise.add, elementwise.multiply:
        agree(kernel, a, stretched)
        agree(kernel, stretched, a)


@pytest.mark.parametrize("op", [pointwise.mul, pointwise.tanh, pointwise.sigmoid, losses.mse])
@settings(max_examples=15)
@given(shapes, layouts, layouts)
def test_rules_of_plain_arithmetic(op, shape, first, second):
    arrays = with_extremes(shape, first), with_extremes(shape, second, seed=1)
    operands = (np.array(-0.5, np.float32), *arrays, 7) if op is losses.mse else arrays
    for rule in op.rules.values():
        g, *others = operands
        agree(elementwise.evaluate, g, rule.formula, *others, tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int64, bool])
def test_a_formula_promotes_as_numpy_does(dtype):
    g, rule = normal((40, 50)), pointwise.mul.rules["a"].formula
    with use_kernels("fused"):
        for other in np.ones(g.shape, dtype), np.ones((), dtype), dtype(1):
            expected = g * other
            np.testing.assert_array_equal(
                elementwise.evaluate(g, rule, other), expected, strict=True
            )


@pytest.mark.parametrize("shape", [(17, 3, 35, 18), (1, 150, 2, 133), (5, 4, 7, 61)])
def test_copies_of_every_permutation(shape):
    x = normal(shape)
    for axes in itertools.permutations(range(4)):
        copy = _form("fused", elementwise.copy.__wrapped__)(x.transpose(axes))
        assert copy.flags.carray and not np.shares_memory(copy, x)
        np.testing.assert_array_equal(copy, x.transpose(axes))


@settings(max_examples=80)
@given(pools(), layouts, layouts)
def test_max_pooling(pool, first, second):
    shape, window = pool
    out, winners = agree(pooling.max_pool2d, with_extremes(shape, first), window)
    for upstream in normal(out.shape, second), with_extremes(out.shape, second):
        agree(pooling.to_winners, upstream, winners, shape, window, tolerance=1e-5)


@few
@given(pools(), layouts, st.booleans(), st.sampled_from([None, None, 3]))
def test_average_pooling(pool, layout_name, count_padding, divisor):
    shape, window = pool
    how = window, count_padding, divisor
    out = agree(pooling.avg_pool2d, normal(shape, layout_name), *how, tolerance=1e-5)
    agree(pooling.avg_pool2d_grad, normal(out.shape, layout_name), shape, *how, tolerance=1e-5)


def test_a_window_with_more_elements_than_a_byte_can_number():
    x, window = normal((19, 2, 20, 19)), Window.of((20, 18))
    out, winners = agree(pooling.max_pool2d, x, window)
    assert winners.max() > 255
    agree(pooling.to_winners, out, winners, x.shape, window)


@st.composite
def groupings(draw, shape):
    """The grouping of a batch, group, instance or layer norm."""
    groups, kept = draw(st.sampled_from([1, 2, shape[1]])), draw(st.integers(1, len(shape) - 1))
    layers = Grouping(shape, shape[:kept] + (1,) * len(shape[kept:]), (1,) * kept + shape[kept:])
    by_sample = _by_sample(shape, 1 if shape[1] % groups else groups)
    return draw(st.sampled_from([Grouping.by_channel(shape), by_sample, layers]))


@settings(max_examples=150)
@given(shapes | st.just((70, 4, 3, 90)), layouts, layouts, st.booleans(), st.data())
def test_normalization(shape, first, second, affine, data):
    x, upstream = normal(shape, first), normal(shape, second, seed=1)
    grouping = data.draw(groupings(shape))
    weight, bias = (normal(grouping.affine, second, seed) if affine else None for seed in (2, 3))
    agree(normalization.moments, x + 30, grouping, tolerance=1e-5)
    stats = (*agree(normalization.moments, x, grouping, tolerance=1e-5), 0.1, grouping)
    if x.size > shape[1]:
        agree(normalization.channel_sum, upstream, tolerance=1e-4)
    agree(normalization.normalize, x, weight, bias, *stats, tolerance=1e-5)
    agree(normalization.normalize, x, weight, bias, None, *stats[1:], tolerance=1e-5)
    agree(normalization.gradients, upstream, x, weight, *stats, tolerance=1e-4)


@few
@given(shapes, layouts, layouts, st.integers(0, 3))
def test_joining_and_reshaping(shape, first, second, axis):
    a, b, axis = normal(shape, first), normal(shape, second, seed=1), axis % len(shape)
    parts = a, b, b.take([0], axis)
    with use_kernels("fused"):
        joined, flat = elementwise.concatenate(a, axis, *parts[1:]), elementwise.reshape(a, (-1,))
    np.testing.assert_array_equal(joined, np.concatenate(parts, axis), strict=True)
    np.testing.assert_array_equal(flat, a.ravel(), strict=True)
    assert np.shares_memory(flat, a) == np.shares_memory(a.reshape(-1), a)


@few
@given(shapes, layouts, st.sampled_from([0.0, 0.3, 1.0]), st.integers(0, 2**63))
def test_dropout(shape, layout_name, p, seed):
    agree(dropout.dropout, with_extremes(shape, layout_name), p, seed)


@few
@given(shapes, layouts, st.sets(st.integers(0, 3), min_size=1), st.booleans())
def test_sums(shape, layout_name, axes, keepdims):
    axes = tuple({axis % len(shape) for axis in axes})
    assume(sums.count(shape, axes) > 1)
    agree(sums.total, normal(shape, layout_name), axes, keepdims, tolerance=1e-4)
    agree(sums.running_total, normal(shape, layout_name), max(axes, default=0), tolerance=1e-4)


@few
@given(shapes, layouts, st.integers(0, 3))
def test_softmax(shape, layout_name, axis):
    x = normal(shape, layout_name)
    for values in 5 * x - 1000, np.where(x > 1, -np.inf, x), with_extremes(shape, layout_name):
        for kernel in softmax.softmax, softmax.log_softmax:
            agree(kernel, values, (axis % len(shape),), tolerance=1e-5)


@few
@given(pools(), layouts, st.data())
def test_pooling_keeps_zeros_exact(pool, layout_name, data):
    shape, window = pool
    x = data.draw(sparse(normal(shape, layout_name)))
    out, winners = agree(pooling.max_pool2d, x, window)
    upstream = data.draw(sparse(normal(out.shape, seed=1)))
    same_zeros(pooling.to_winners, upstream, winners, shape, window)
    same_zeros(pooling.avg_pool2d, x, window, True, None)
    same_zeros(pooling.avg_pool2d_grad, upstream, shape, window, True, None)


@few
@given(images.filter(lambda shape: shape[0] > 2), layouts, st.data())
def test_normalization_and_sums_keep_zeros_exact(shape, layout_name, data):
    x, g = (data.draw(sparse(normal(shape, layout_name, seed))) for seed in (0, 1))
    x[:, 0] = data.draw(st.sampled_from([0, 0.1, 1e4]))  # A flat channel has no variance at all.
    weight = data.draw(sparse(normal(shape[1:2])))
    channels = Grouping.by_channel(shape)
    stats = (*same_zeros(normalization.moments, x, channels), 0.1, channels)
    same_zeros(normalization.channel_sum, g)
    same_zeros(normalization.normalize, x, weight, None, *stats)
    same_zeros(normalization.normalize, g, weight, None, None, *stats[1:])
    same_zeros(normalization.gradients, g, x, weight, *stats)
    same_zeros(sums.total, g, (0, 2), False)
    same_zeros(sums.running_total, g, 3)
    same_zeros(dropout.dropout, g, 0.3, 7)
    same_zeros(elementwise.relu, g)
    for kernel in elementwise.relu_grad, elementwise.add, elementwise.multiply:
        same_zeros(kernel, g, x)


@pytest.mark.parametrize(
    "kernel", [k for k in vars(activations).values() if hasattr(k, "__wrapped__")]
)
def test_activations_keep_zeros_exact(kernel):
    sizes = np.float32([0, 1e-30, 1e-8, 0.3, 1, 2, 3, 4, 10, 50, 87.5, 88.5, 95, 103, 105, 1e4])
    x, names = np.r_[sizes, -sizes], inspect.signature(kernel).parameters
    arrays = (np.ones_like(x), x) if "g" in names else (x,)
    for settings_ in (0.0, 2.0), (0.5, 3.0):
        same_zeros(kernel, *arrays, *settings_[: len(names) - len(arrays)])


def test_softmax_is_zero_only_where_float32_ends():
    logits = -np.float32([[0, 50, 87.5, 95, 103, 105, 1e9, np.inf]])
    assert same_zeros(softmax.softmax, logits, (1,)).astype(bool).sum() == 5
    same_zeros(softmax.log_softmax, logits, (1,))


@few
@given(images, layouts, st.sampled_from([2, 3]), st.data())
def test_resampling_keeps_zeros(shape, layout_name, axis, data):
    x, rows = data.draw(sparse(normal(shape, layout_name))), np.arange(7)[:, None]
    columns = (rows + np.arange(3)) % shape[axis]
    taps = resampling.Taps((7, shape[axis]), rows, columns, data.draw(sparse(normal((7, 3)))))
    same_zeros(resampling.resample, x, taps, axis)


def test_every_access_is_in_bounds_and_narrower_vectors_agree():
    """Run this file again with each load and store checked, for AVX2 if this processor has it."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    if "+avx2" in FEATURES:
        environment |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__]
    command.append(str(Path(__file__).parents[1] / "test_steps.py"))
    run = subprocess.run(
        [*command, "-k", "not in_bounds"], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
