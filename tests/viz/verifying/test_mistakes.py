"""Each planted mistake is put on its argument, with its own hint or none."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.viz.verifying.student import SLIPS, inputs, layer
from tinygrad_cnn import viz
from tinygrad_cnn.autograd import Function, GradcheckError, gradcheck
from tinygrad_cnn.engine import op
from tinygrad_cnn.errors import InputError

randn = np.random.default_rng(0).standard_normal


def as_function(pair):
    class Layer(Function):
        @staticmethod
        def forward(ctx, x, w, b, setting):
            out, ctx.cache = pair[0](*(t.detach().numpy() for t in (x, w, b)), setting)
            return tg.tensor(out)

        @staticmethod
        def backward(ctx, dout):
            return *(tg.tensor(g.copy()) for g in pair[1](dout.numpy(), ctx.cache)), None

    return Layer


@pytest.mark.parametrize(("name", "old", "new", "wrong", "mistake"), SLIPS)
def test_a_students_slip(name, old, new, wrong, mistake):
    report = viz.check(layer(name.split()[0], old, new), *inputs(name))
    assert report.wrong == wrong.split() and not report
    assert {report[argument].mistake for argument in report.wrong} == {mistake}
    assert len(report.wrong) + len(report.right) == len(report.verdicts)


@pytest.mark.parametrize(
    ("old", "new", "wrong", "mistake"),
    [slip[1:] for slip in SLIPS if slip[0] == "conv" and slip[4] and slip[2] != "axis=0"],
)
def test_the_same_slip_in_a_function_on_float32_tensors(old, new, wrong, mistake):
    *arrays, setting = inputs("conv")
    function = as_function(layer("conv", old, new))
    report = viz.check(function.apply, *(tg.tensor(a).float() for a in arrays), setting)
    assert report.wrong == [wrong] and report[wrong].mistake == mistake


@pytest.mark.parametrize("fast_mode", [False, True])
def test_gradcheck_uses_the_same_words(fast_mode):
    *arrays, setting = inputs("conv")
    args = [*(tg.tensor(array, requires_grad=True) for array in arrays), setting]
    wrong = as_function(layer("conv", "dxp[at] +=", "dxp[at] =")).apply
    with pytest.raises(GradcheckError) as error:
        gradcheck(wrong, args, fast_mode=fast_mode)
    assert str(viz.check(wrong, *args)["x"]) in str(error.value)
    assert not gradcheck(wrong, args, fast_mode=fast_mode, raise_exception=False)
    assert gradcheck(as_function(layer("conv")).apply, args, fast_mode=fast_mode)
    assert all(np.array_equal(a, t.detach()) for a, t in zip(arrays, args, strict=False))


def test_fast_mode_needs_only_a_few_calls():
    calls, x = [], tg.randn(100, 100, dtype=tg.float64, requires_grad=True)
    assert gradcheck(lambda a, b: calls.append(1) or a.tanh() * b, [x, x], fast_mode=True)
    assert len(calls) == 3


def test_gradcheck_says_when_a_kink_or_float32_is_the_cause():
    with pytest.raises(GradcheckError, match="finds no mistake: a kink"):
        gradcheck(tg.relu, [tg.zeros(3, dtype=tg.float64, requires_grad=True)])
    with pytest.raises(GradcheckError, match=r"too coarse; use \.double"):
        gradcheck(tg.exp, [tg.randn(3, requires_grad=True)])


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_at_any_scale(scale):
    x, w, b = inputs("affine square")
    report = viz.check(layer("affine", "dout @ w.T", "dout @ w"), x * scale, w, b * scale)
    assert report.wrong == ["x"] and report["x"].mistake == "transposed"


def test_in_code_that_computes_in_float32():
    def forward(x, w):
        return x.astype("f4") @ w.astype("f4"), (x.astype("f4"), w.astype("f4"))

    report = viz.check(forward, lambda g, c: (g @ c[1].T, g.T @ c[0]), randn((4, 4)), randn((4, 4)))
    assert report.wrong == ["w"] and report["w"].mistake == "transposed"


def test_on_ties_and_integers():
    pair = layer("max_pool", "mask * dout", "-1 * mask * dout")
    assert viz.check(pair, np.ones((1, 1, 4, 4), int), 2, 2)["x"].mistake == "wrong sign"


def test_one_wrong_entry_among_many():
    def backward(dout, x):
        dx = dout * np.cos(x)
        dx[123, 321] = 0
        return dx

    report = viz.check((lambda x: np.sin(x), backward), randn((200, 400)))
    assert report.wrong == ["x"] and "at [123, 321]" in str(report)


def test_a_large_input_gets_its_hint_too():
    pair = layer("im2col", "dcols[..., i, j]", "dcols[..., -1 - i, -1 - j]")
    report = viz.check(pair, randn((4, 3, 32, 32)), randn((2, 3, 3, 3)))
    assert report.wrong == ["x"] and report["x"].mistake == "flipped"
    assert "difference" in report.draw().source


def test_a_needless_transpose_is_not_answered_with_another():
    pair = layer("affine", "dout @ w.T", "dout.T @ w.T")
    assert "If you transpose it, check that" in viz.check(pair, *inputs("affine square"))["x"].hint


def test_one_number_proves_no_factor():
    @op(x=lambda g, x: g * 2 * x)
    def cube(x):
        return x**3

    assert viz.check(cube, 2.0).wrong == ["x"] and viz.check(cube, 2.0)["x"].mistake is None
    assert (
        viz.check((lambda x: np.square(x), lambda g, x: g * x), 3.0)["x"].mistake
        == "constant factor"
    )


@pytest.mark.parametrize("size", [1, 1e9])
def test_a_nan_where_the_slope_exists(size):
    pair = lambda x: np.square(x), lambda g, x: 2 * g * x**2 / x
    assert viz.check(pair, np.arange(3.0) * size)["x"].mistake == "not finite"


@pytest.mark.parametrize("size", [1e-20, 1e-6, 1e6, 1e20])
def test_a_mistake_is_found_at_any_size(size):
    assert viz.check((lambda x: np.square(x), lambda g, x: g * x), randn(4) * size).wrong == ["x"]


@pytest.mark.parametrize("size", [1e-4, 1e-3, 1, 100])
@pytest.mark.parametrize(
    "pair",
    [
        (lambda x: np.maximum(x, 0), lambda g, x: g),
        (lambda x: 1 / x, lambda g, x: g / x**2),
        (lambda x: x.clip(-1e-4, 1e-4), lambda g, x: g * (x < 1e-4)),
    ],
)
def test_a_mistake_that_these_inputs_hide_from_the_steps(pair, size):
    assert viz.check(pair, np.random.default_rng(0).standard_normal((5, 4)) * size).wrong == ["x"]


def test_a_mistake_that_is_faint_or_needs_large_inputs():
    assert viz.check((lambda x: x + 1e7, lambda g, x: -g), randn(4)).wrong == ["x"]
    unclipped = lambda x: np.clip(x, 0, 6) + x, lambda g, x: g * (x > 0) + g
    assert viz.check(unclipped, np.array([2e6, -1e6, 3e6])).wrong == ["x"]


def test_a_missing_gradient_is_wrong_only_if_it_is_wanted():
    class Scale(Function):
        @staticmethod
        def forward(ctx, x, s):
            ctx.s = s
            return x * s

        @staticmethod
        def backward(ctx, g):
            return g * ctx.s, None

    x, s = tg.randn(3), tg.randn(3)
    assert viz.check(Scale, x, s) and viz.check(Scale, x, s)["s"].status == "not checked"
    assert viz.check(Scale, x, s.requires_grad_())["s"].mistake == "missing"
    assert not viz.check((lambda x: np.sin(x), lambda dout, x: None), randn(3))


def test_a_factor_that_depends_on_the_inputs_is_not_called_constant():
    pair = layer("batchnorm", "/ std", "/ std**2")
    report = viz.check(pair, randn((5, 1)), randn(1), randn(1), {})
    assert report.wrong == ["x"] and report["x"].mistake is None


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (40, 30), (2, 2, 3, 9)])
@pytest.mark.parametrize("slip", [np.negative, np.sum, lambda g: np.zeros((2, 0))])
def test_the_picture(shape, slip):
    report = viz.check((lambda x: 2 * x, lambda g, x: slip(g)), randn(shape))
    assert report.wrong == ["x"]
    source = report.draw().source
    assert ">yours<" in source and ">right<" in source


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((3, randn(2)), "a function, or a pair"),
        ((layer("relu")[0], randn(2)), "needs the backward too"),
        ((tg.relu, "x"), "needs a floating-point input"),
        ((lambda x: x.argmax(), tg.randn(2)), "floating-point tensor as output"),
        (((lambda x: np.sin(x), lambda g, a, b: g), randn(2)), r"would pass it \(dout, x\)"),
        (((lambda x: np.sin(x), lambda g, x: (g, g)), randn(2)), "returned 2 gradients"),
        (((lambda x: None, lambda g, x: g), randn(2)), "must return an array first"),
    ],
)
def test_bad_calls(args, words):
    with pytest.raises(InputError, match=words):
        viz.check(*args)
