"""Correct code is never accused."""

import random

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.verifying.student import NAMES, inputs, layer
from tinygrad_cnn import nn, viz

randn = np.random.default_rng(0).standard_normal

CHANGES = {
    "rounded": np.round,
    "zeros": np.zeros_like,
    "ones": np.ones_like,
    "tiny": lambda x: x * 1e-9,
    "large": lambda x: x * 40,
    "huge": lambda x: x * 1e9,
    "far from 0": lambda x: x + 1e5,
    "uneven": lambda x: x * 10.0 ** np.resize([-8, 0, 6, 2, -3], x.shape),
    "float16": lambda x: x.astype("f2"),
}


def changed(values, change):
    return [change(v) if getattr(v, "dtype", None) == np.float64 else v for v in values]


@pytest.mark.parametrize("name", NAMES)
def test_students_layers_are_right(name):
    report = viz.check(layer(name.split()[0]), *inputs(name))
    assert report and len(report.right) == len(report.verdicts)


SOME = ["affine", "relu", "im2col", "max_pool", "softmax", "loss", "batchnorm"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", SOME)
def test_on_kinks_and_at_any_scale(name, change):
    report = viz.check(layer(name), *changed(inputs(name), CHANGES[change]))
    assert not report.wrong
    assert report or change not in ("rounded", "zeros", "ones", "float16")


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("change", [np.positive, np.round, CHANGES["large"]])
@pytest.mark.parametrize("name", ["affine", "relu", "max_pool", "softmax", "batchnorm"])
def test_code_that_rounds_inside_and_hides_it(name, change, dtype):
    forward, backward = layer(name)

    def coarse(*args):
        out, cache = forward(*changed(args, lambda x: x.astype(dtype)))
        return out.astype("f8") * 1.1, cache

    pair = coarse, lambda dout, cache: backward((dout * 1.1).astype(dtype), cache)
    assert not viz.check(pair, *changed(inputs(name), change)).wrong


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: x.relu() - (-x).relu(), np.zeros(4)),  # smooth, but made of two kinks
        (lambda x: x.sort()[0][2], np.ones(5)),
        (lambda x: F.max_pool2d(x.relu(), 2), np.round(randn((1, 2, 4, 4)))),
        (lambda x: x + x.float().sin(), randn(4)),
        (lambda x: x + x.sin(), randn(4) * 1e7),
        (lambda x: x.softmax(0) + x.float().softmax(0), np.array([0.0, 0, 10])),
        (lambda x: 1 / x, np.array([1e4, 1e30, 2e30])),
        (lambda x: x.sqrt(), np.arange(4.0)),
        (lambda x: x.log(), 10.0 ** np.arange(-12, 3)),
        (lambda x: x.exp(), np.array([-700.0, 0, 700, 800])),
        (lambda x: x.softmax(0), np.array([0, -np.inf, 1])),
        (lambda x: x * 2, np.array([0, np.nan, 1])),
        (lambda x: x.round() + x, np.array([0.5, 1, 2.5])),
        (lambda x: x[x > 0], np.array([0.0, 1, 2])),
        (lambda x: x.norm(), np.zeros(3)),
        (lambda x: x.relu(), randn((300, 300))),
        (lambda x: x @ tg.ones(3, 2), randn((2, 3))),  # a float32 weight from outside
        (lambda x: x.sort(), randn(5)),
        (lambda x: x * 2, np.zeros((0, 3))),
        (lambda x: F.dropout(x, 0.5), randn(9)),
        (lambda x: x**2, np.arange(4)),
    ],
)
def test_awkward_functions(function, x):
    report = viz.check(function, x)
    assert report.right == ["x"]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (tg.sin, [1.3e15, -2e15]),
        (tg.sin, [1.3e8, -2e8]),
        (lambda x: (x * 1e15).sin(), [1.3, -2]),
        (lambda x: x.round() + x, [1.3e8, -2e8]),
        (lambda x: (x * x).cos(), [-5519.06, -3911.85]),
        (lambda x: x % 3, [-1.9e-7, -9.9e-7]),
        (lambda x: 1 / x, [2.2e-21, -1.4e-20]),
        (tg.var, [1e-30, -2e-30, 4e-30]),
        (tg.sigmoid, [11.8, 14.4, -9.1, 15.5]),
        (lambda x: x.logsumexp(0), [291.88, -117.05, 115.28, 318.6, 291.65]),
    ],
)
def test_a_slope_that_rounding_hides(function, x):
    for form in (
        function,
        lambda x: function(x.float()),
        lambda x: function(x) + function(x.float()),
    ):
        assert not viz.check(form, np.array(x)).wrong


@pytest.mark.parametrize("draw", [np.random.random_sample, lambda n: np.full(n, random.random())])
def test_random_numbers_are_repeated(draw):
    def forward(x):
        mask = draw(len(x))
        return x * mask, mask

    assert viz.check((forward, lambda dout, mask: dout * mask), randn(6))


def test_random_numbers_that_cannot_be_repeated():
    generator = np.random.default_rng(0)

    def forward(x):
        mask = generator.random(x.shape) < 0.9
        return x * mask, mask

    for _ in range(20):
        assert not viz.check((forward, lambda dout, mask: dout * mask), randn(2)).wrong
    assert "another result each time" in str(viz.check(forward, lambda g, m: g * m, randn(99)))


@pytest.mark.parametrize("margin", [*range(10, 45, 3), 680])
def test_a_sure_answer_whose_loss_is_lost_in_rounding(margin):
    assert not viz.check(layer("loss"), np.array([[margin, 0.0]]), np.array([0])).wrong


def test_a_straight_through_estimator_is_not_judged():
    assert (
        viz.check((lambda x: np.sign(x), lambda dout, x: dout), randn(5))["x"].status
        == "not checked"
    )


def test_gradients_are_matched_with_their_arguments():
    def forward(x, mean, std, gamma):
        return (x - mean) / std * gamma, ((x - mean) / std, gamma / std)

    def backward(dout, cache):
        return dout * cache[1], (dout * cache[0]).sum(0, keepdims=True)

    report = viz.check((forward, backward), randn((2, 3)), randn(3), randn(3), randn(3))
    assert report.right == ["x", "gamma"] and not report.wrong


def test_a_layer_that_keeps_its_own_cache_and_overwrites_what_it_gets():
    class Relu:
        def forward(self, x):
            self.off = x <= 0
            x[self.off] = 0
            return x

        def backward(self, dout):
            dout[self.off] = 0
            return dout

    relu, x = Relu(), np.array([-1.0, 2])
    assert viz.check((relu.forward, relu.backward), x) and x.tolist() == [-1, 2]


def test_a_model_is_checked_and_left_as_it_was():
    model = nn.Sequential(nn.ReLU(True), nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout())
    x, before = tg.randn(2, 1, 4, 4), {k: v.clone() for k, v in model.state_dict().items()}
    state = tg.get_rng_state()
    with tg.no_grad():
        report = viz.check(model, x)
    assert report and {"input", "1.weight", "2.weight", "2.bias"} <= set(report.right)
    assert all(tg.equal(before[key], value) for key, value in model.state_dict().items())
    assert tg.equal(state, tg.get_rng_state()) and model[1].weight.grad is None and x.min() < 0
