"""Fused convolution and matrix products give what their NumPy definitions give."""

import itertools
import math
import os
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.fused.sparsity import sparse, spiked
from tests.kernels.layers import assert_close, cases, make_case, pairs
from tests.kernels.layouts import LAYOUTS, normal
from tinygrad_cnn.kernels import dispatch
from tinygrad_cnn.kernels.fused import convolution, matmul
from tinygrad_cnn.kernels.fused.adapter import FEATURES
from tinygrad_cnn.kernels.fused.convolution import plans, sweeps, winograd
from tinygrad_cnn.kernels.fused.convolution.winograd import CHOICES, FAST_3, FAST_5, LOCAL_3
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.geometry import Window

BATCHES = [1, 2, 3, 5, 7, 8, 16, 17, 35, 48, 75]
GUARD, MARK = 256, 0xFF  # Four such bytes are a NaN.
TOLERANCE = 3e-6
ALGORITHMS = {name: a for name, a in vars(winograd).items() if isinstance(a, winograd.Algorithm)}
layouts = st.sampled_from(list(LAYOUTS))
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


@contextmanager
def guard_zones():
    """Put each buffer between zones of NaN: a stray read spoils the result, and a write a zone."""
    blocks = []

    def empty(shape, dtype=np.float32):
        blocks.append(np.full(math.prod(shape) * 4 + 2 * GUARD, MARK, np.uint8))
        return blocks[-1][GUARD:-GUARD].view(dtype).reshape(shape)

    with mock.patch.object(buffers, "empty", empty):
        yield
    assert all((block[:GUARD] == MARK).all() and (block[-GUARD:] == MARK).all() for block in blocks)


def guarded(array):
    """A copy between guard zones if the kernels would read it in place; they copy any other."""
    for forth, back in (0, 0), (0, -1):
        if (source := np.moveaxis(array, forth, back)).flags.carray:
            copy = buffers.empty(source.shape)
            copy[...] = source
            return np.moveaxis(copy, back, forth)
    return array


@contextmanager
def planning(line=256, **changes):
    with mock.patch.multiple(plans, **changes), mock.patch.object(sweeps, "SHORTEST_LINE", line):
        plans.plan.cache_clear()
        yield
    plans.plan.cache_clear()


def check(case, tolerance=TOLERANCE):
    with guard_zones(), np.errstate(all="ignore"):
        fused = case.with_arrays(guarded).results(convolution)
        for got, expected in zip(fused, case.double().results(), strict=True):
            assert got.dtype == np.float32
            assert_close(got, expected, tolerance)


def terms(case):
    """For each element of each result, the number of its terms that are not zero."""
    counting = case._replace(bias=None).with_arrays(lambda array: (array != 0).astype(np.float64))
    return counting.results()


def check_zeros(case):
    """With no such term a result is exactly zero, or the bias. Otherwise it is the definition's."""
    check(case)
    bias = 0 if case.bias is None else case.bias[:, None, None]
    for got, count, blank in zip(case.results(convolution), terms(case), (bias, 0, 0), strict=True):
        assert ((got == blank) | (count > 0)).all()


@st.composite
def thinned(draw, case):
    return case._replace(
        **{name: draw(sparse(getattr(case, name))) for name in ("x", "weight", "g")}
    )


def algorithms(case):
    layer = plans.Layer(case.x.shape, case.weight.shape, case.window, case.groups)
    return [plans.cheapest(result, layer) for result in CHOICES]


# Small images get many bands and tasks too when these are lowered.
cutting = st.fixed_dictionaries(
    {
        "TASK_WORK": st.sampled_from([1, 2**20]),
        "LONGEST_BAND": st.sampled_from([32, 100, 4096]),
        "CHUNK": st.sampled_from([8, 512]),
        "line": st.sampled_from([32, 256]),
    }
)


@settings(max_examples=200)
@given(cases(BATCHES, channels=[1, 2, 3, 7, 15]), cutting)
def test_any_window(case, cuts):
    with planning(cheapest=lambda *_: None, **cuts):
        check(case)


@settings(max_examples=60)
@given(data=st.data())
def test_a_task_writes_its_own_pixels_and_leaves_all_others_as_they_are(data):
    algorithm = data.draw(st.sampled_from([None, None, *CHOICES["output"]]))
    plain = st.tuples(cases(BATCHES, channels=[1, 2]), cutting)
    case, changes = data.draw(forced(algorithm) if algorithm else plain)
    real = convolution.map_bands

    def one_at_a_time(count, plan, source, weights, bias, target, flag):
        writers = np.zeros(len(target), int)
        for task in range(count):
            target[:] = np.nan
            real(1, plan._replace(tasks=plan.tasks[task:]), source, weights, bias, target, flag)
            writers += ~np.isnan(target)
        assert (writers == 1).all()

    with planning(**changes), mock.patch.object(convolution, "map_bands", one_at_a_time):
        case.results(convolution)


@settings(max_examples=50)
@given(cases(BATCHES, channels=[1]), cutting)
def test_depthwise(case, cuts):
    with planning(**cuts):
        check(case)


@st.composite
def forced(draw, algorithm):
    """A layer that suits `algorithm`, and planning that uses it wherever it is allowed."""

    def cheapest(result, layer):
        return algorithm if any(algorithm is choice for choice in CHOICES[result]) else None

    shapes = st.builds(Window.of, st.just(algorithm.kernel), st.just(1), pairs(0, 3))
    return draw(cases(BATCHES, [2, 3, 9, 34], shapes)), draw(cutting) | {"cheapest": cheapest}


@each_algorithm
@settings(max_examples=20)
@given(data=st.data())
def test_winograd(algorithm, data):
    case, changes = data.draw(forced(algorithm))
    with (
        planning(**changes),
        mock.patch.object(convolution, "_map", wraps=convolution._map) as mapped,
        mock.patch.object(convolution, "_sum", wraps=convolution._sum) as summed,
    ):
        check(case)
    assert (mapped.call_count, summed.call_count) == (2, 1)  # No second run mended a stray NaN.


@each_algorithm
@settings(max_examples=40)
@given(data=st.data())
def test_winograd_keeps_zeros_exact(algorithm, data):
    case, changes = data.draw(forced(algorithm))
    with planning(**changes):
        check_zeros(data.draw(thinned(case)))


@settings(max_examples=100)
@given(cases(BATCHES, channels=[1, 1, 2, 7]).flatmap(thinned), cutting)
def test_direct_and_depthwise_products_keep_zeros_exact(case, cuts):
    with planning(cheapest=lambda *_: None, **cuts):
        check_zeros(case)


@each_algorithm
@settings(max_examples=20)
@given(data=st.data(), value=st.sampled_from([1e6, np.inf, np.nan]))
def test_a_pixel_changes_no_bit_of_a_result_that_it_has_no_weight_in(algorithm, data, value):
    case, changes = data.draw(forced(algorithm))
    if np.isfinite(value):  # 0 * inf is NaN, in the definition too.
        case = case._replace(weight=data.draw(sparse(case.weight)))
    changed = case._replace(x=data.draw(spiked(case.x, value)), g=data.draw(spiked(case.g, value)))
    spikes = case._replace(x=changed.x != case.x, g=changed.g != case.g)
    with planning(**changes), np.errstate(all="ignore"):
        before, after = case.results(convolution), changed.results(convolution)
    for old, new, reached in zip(before[:2], after, terms(spikes), strict=False):
        np.testing.assert_array_equal(old[reached == 0], new[reached == 0])


@settings(max_examples=100)
@given(data=st.data(), name=st.sampled_from(["x", "g", "weight"]))
def test_zero_times_infinity_is_nan_as_in_the_definition(data, name):
    algorithm = data.draw(st.sampled_from([None, None, *ALGORITHMS.values()]))
    plain = st.tuples(cases(BATCHES, channels=[1, 1, 3]), cutting)
    case, changes = data.draw(forced(algorithm) if algorithm else plain)
    case = data.draw(thinned(case))
    case = case._replace(**{name: data.draw(spiked(getattr(case, name), np.inf))})
    with planning(**changes), dispatch.use_kernels("fused"), np.errstate(all="ignore"):
        for got, expected in zip(case.results(), case.double().results(), strict=True):
            assert_close(got, expected, TOLERANCE)


REAL_LAYERS = {
    "first": ((64, 1, 28, 28), 30, Window.of(5, padding=2)),
    "winograd": ((37, 32, 13, 14), 40, Window.of(3)),
    "winograd_5": ((30, 24, 12, 11), 48, Window.of(5, padding=(2, 1))),
    "strided": ((24, 32, 15, 16), 40, Window.of(3, 2, 1)),
    "strided_4": ((48, 32, 18, 16), 48, Window.of(4, 2, 1)),
    "stem": ((1, 3, 97, 90), 16, Window.of(7, 2, 3)),
    "deep": ((2, 200, 4, 5), 120, Window.of(3, padding=1)),
    "depthwise": ((20, 24, 15, 16), 24, Window.of(3, 2, 1), 24),
    "pointwise": ((9, 40, 12, 11), 50, Window.of(1)),
    "one_window": ((40, 20, 4, 3), 10, Window.of(3, 10**6)),
    "one_pixel": ((70, 40, 1, 1), 30, Window.of(3, 2, 1)),
    "sequence": ((5, 6, 1, 2000), 10, Window.of((1, 9), (1, 4))),
}


@pytest.mark.parametrize("name", REAL_LAYERS)
def test_layers_of_real_size_repeat_to_the_bit_on_any_number_of_threads(name):
    case = make_case(*REAL_LAYERS[name])
    check(case)
    runs = []
    for threads in 1, 3:
        with mock.patch.object(dispatch.settings, "threads", threads):
            runs.append(case.results())
    for first, second, fused in zip(*runs, case.results(convolution), strict=True):
        np.testing.assert_array_equal(first, second)
        np.testing.assert_array_equal(first, fused)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["winograd", "pointwise"])
@pytest.mark.parametrize("array", ["x", "g", "weight"])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows(name, array, value):
    case = make_case(*REAL_LAYERS[name])
    getattr(case, array)[3, 0, -1, -1] = value
    with dispatch.use_kernels("fused"), np.errstate(all="ignore"):
        for got, expected in zip(case.results(), case.double().results(), strict=True):
            assert_close(got, expected, TOLERANCE)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_flat_regions_give_exact_ties_and_zeros(kernel, stride):
    case = make_case((48, 64, 28, 28), 96, Window.of(kernel, stride), bias=False)
    assert algorithms(case)[0] is (LOCAL_3 if (kernel, stride) == (3, 1) else None)
    case.x[:, :, : 4 * stride + kernel, : 6 * stride + kernel] = case.x[:, :, :1, :1].copy()
    case.x[:, :, 11 * stride :, 9 * stride :] = 0
    out = case.results()[0]
    assert (out[:, :, :5, :7] == out[:, :, :1, :1]).all()
    assert out[:, :, 11:, 9:].size and not out[:, :, 11:, 9:].any()


def test_a_training_batch_gets_winograds_algorithms():
    for kernel, expected in (3, [LOCAL_3, LOCAL_3, FAST_3]), (5, [None, None, FAST_5]):
        assert algorithms(make_case((32, 32, 20, 20), 48, Window.of(kernel))) == expected


def test_a_long_sum_of_one_sign_keeps_its_accuracy():
    check(make_case((500, 1, 64, 64), 2, Window.of(2)).with_arrays(np.abs))


sizes = st.sampled_from([1, 2, 7, 8, 15, 33, 64, 130, 300, 1100])


@settings(max_examples=120)
@given(st.tuples(sizes, sizes, sizes).filter(lambda s: math.prod(s) < 10**7), layouts, layouts)
def test_matmul_and_linear(shape, first, second):
    a, b = normal(shape[:2], first), normal(shape[1:], second, seed=1)
    bias, expected = normal(shape[2:], second, seed=2), a.astype(np.float64) @ b
    with guard_zones():
        a, b, bias = map(guarded, (a, b, bias))
        assert_close(matmul.matmul(a, b), expected, TOLERANCE)
        assert_close(matmul.linear_input_grad(a, b), expected, TOLERANCE)
        assert_close(matmul.linear(a, b.T, bias), expected + bias, TOLERANCE)


@settings(max_examples=40)
@given(st.tuples(sizes, sizes, sizes).filter(lambda s: math.prod(s) < 10**6), layouts, st.data())
def test_dense_layers_keep_zeros_exact(shape, layout, data):
    a, b = data.draw(sparse(normal(shape[:2], layout))), data.draw(sparse(normal(shape[1:])))
    for got in matmul.matmul(a, b), matmul.linear_input_grad(a, b), matmul.linear(a, b.T, None):
        assert not got[~((a != 0) @ (b != 0))].any()
        assert_close(got, a.astype(np.float64) @ b, TOLERANCE)


@pytest.mark.parametrize(("first", "second"), [((2, 1), (3,)), ((), (4,)), ((5,), (1, 1))])
@pytest.mark.parametrize("width", [3, 170])
def test_stacks_broadcast(first, second, width):
    a, b = normal((*first, 20, 30)), normal((*second, width, 30), seed=1).mT
    assert_close(matmul.matmul(a, b), a @ b, TOLERANCE)
    assert_close(matmul.matmul(b.mT, a.mT), (a @ b).mT, TOLERANCE)


def test_what_numpy_would_refuse_or_promote_is_left_to_it():
    a = normal((20, 30))
    for b in a, a[0], np.ones((30, 4), np.int64):
        assert matmul.matmul(a, b) is NotImplemented
    for weight, bias in (a.T, None), (a, normal((1,))), (a, np.ones(20, np.int32)):
        assert matmul.linear(a, weight, bias) is NotImplemented


def test_a_dense_layer_keeps_the_batch_innermost_and_its_gradient_in_c_order():
    weight, g = normal((24, 50)), normal((16, 24), "batch_innermost")
    for layout, bias in itertools.product(["c_order", "batch_innermost"], [None, normal((24,))]):
        x = normal((16, 50), layout)
        assert matmul.linear(x, weight, bias).flags.f_contiguous
        assert matmul.matmul(g.T, x).flags.c_contiguous
    assert matmul.linear_input_grad(g, weight).flags.f_contiguous


@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "+sse2")])
def test_every_access_is_in_bounds_and_narrower_vectors_agree(cpu, features):
    """Run the random shapes again with each access checked. SSE's vectors are as wide as Arm's."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    if "+avx2" in FEATURES:
        environment |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    names = "test_any_window", "test_depthwise", "test_winograd", "test_matmul_and_linear"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider"]
    command += [f"{__file__}::{name}" for name in names]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
