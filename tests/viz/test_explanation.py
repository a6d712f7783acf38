import math

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.ops.catalog import CALLS, as_tensors
from tests.viz.support import P, cnn, needs_graphviz, residual, shown, sketch, traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.errors import GradientError, InputError


def assert_checks_out(explanation):
    assert math.fsum(map(float, explanation.terms)) == pytest.approx(explanation.total, 1e-4, 1e-6)
    assert explanation.numeric == pytest.approx(explanation.total, 1e-3, 1e-6)
    assert explanation.numeric.kink is None and "which agrees" in str(explanation)


def test_a_term_for_each_path():
    s = sketch()
    explanation = s.t.explain(s.x)
    assert explanation.terms == [("v", (), 16, 1, 16), ("u", (), 16, 3, 48)]
    assert explanation.total == s.x.grad == 64
    assert str(explanation).startswith("∂L/∂x = 16 + 48 = 64\n")
    assert s.t.explain(s.L).terms[0].contribution == 1


@pytest.mark.parametrize(("op", "args"), CALLS)
def test_every_op_is_told_drawn_and_explained(op, args):
    tensors = as_tensors(op, args)
    with viz.trace() as t:
        out = op(*tensors)
        out.backward(tg.randn_like(out))
    assert "[1] out = " in str(t) and "<B>1</B>" in t.draw().source
    for tensor in tensors:
        if isinstance(tensor, tg.Tensor) and tensor.requires_grad:
            explanation = t.explain(tensor)
            assert explanation.total == tensor.grad[explanation.index]
            assert_checks_out(explanation)
            products = sum(explanation.shares(flow).products.sum() for flow in explanation.flows)
            assert products == pytest.approx(explanation.total, abs=1e-9)
            assert numeral(explanation.total) in explanation.draw().source


def test_a_convolution_weight_has_a_term_for_each_sample_and_position():
    conv = nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2)
    x = tg.randn(3, 4, 7, 5)
    t = traced(conv, x)
    explanation = t.explain(conv.weight, index=(4, 1, 2, -1))
    upstream, padded = t.gradient("out"), np.pad(x.numpy(), ((0, 0), (0, 0), (1, 1), (2, 2)))
    assert len(explanation.terms) == 3 * 4 * 7
    for term in explanation.terms:
        sample, channel, row, column = term.element
        assert channel == 4 and term.upstream == upstream[term.element]
        assert term.local == padded[sample, 2 + 1, 2 * row + 2, column + 2]
    assert explanation.total == conv.weight.grad[4, 1, 2, 1]
    assert_checks_out(explanation)


def test_so_has_a_conv1d_weight():
    conv, x = nn.Conv1d(2, 3, 3, stride=2), tg.randn(2, 2, 9)
    explanation = traced(conv, x).explain(conv.weight, (2, 1, 1))
    assert [term.local for term in explanation.terms] == x[:, 1, 1:8:2].flatten().tolist()
    assert_checks_out(explanation)


@pytest.mark.parametrize("index", [(0, 0, 0, 0), (1, 2, 1, 0), (3, 1, 0, 1)])
def test_so_has_a_transposed_convolution_weight(index):
    conv = nn.ConvTranspose2d(4, 6, 2, stride=2, groups=2)
    explanation = traced(conv, tg.randn(2, 4, 3, 2)).explain(conv.weight, index)
    assert len(explanation.terms) == 2 * 6 * 4
    assert_checks_out(explanation)


def test_an_explanation_looks_through_a_transpose_but_not_through_a_hook():
    x, W = tg.randn(4, 3), tg.randn(2, 3, requires_grad=True)
    with viz.trace() as t:
        (x @ W.T).sum().backward()
        flat = W.flatten()
        flat.register_hook(lambda g: 2 * g)
        flat.sum().backward()
    explanation = t[0].explain(W, (1, 2))
    assert explanation.shares(explanation.flows[0]).local.ravel().tolist() == x[:, 2].tolist()
    assert t[1].explain(W, (1, 2)).terms == [("flat", (5,), 2, 1, 2)]


def test_a_pool_over_a_sequence_says_who_won():
    pool, x = nn.MaxPool1d(2), P([[[1.0, 5.0, 3.0, 2.0]]])
    explanation = traced(pool, x).explain(pool, (0, 0, 3))
    assert "won no window" in str(explanation) and "who received it" in explanation.draw().source


@pytest.mark.parametrize("training", [True, False])
def test_dropout_keeps_its_mask_and_batch_norm_finds_new_statistics(training):
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout2d(0.2), nn.GroupNorm(2, 4), nn.Dropout()
    ).train(training)
    x = tg.randn(4, 1, 6, 6, requires_grad=True)
    t = traced(model, x)
    for tensor in (x, model[0].weight, model[1].weight, "0.out"):
        assert_checks_out(t.explain(tensor))


def test_a_sum_that_cancels_to_rounding_agrees():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8))  # which undoes the bias
    assert "which agrees" in str(traced(model, tg.randn(16, 4)).explain(model[0].bias))


def test_an_edit_off_the_tape_is_told_and_used():
    w = P(3.0)
    with viz.trace() as t:
        h = w * 2
        h.data = h.data.sign()  # a straight-through estimator
        L = h**2
        L.backward()
    assert "L = h² after an edit to h = 1" in str(t) and "∂L/∂h = 2h = 2;  1 × 2 = 2" in str(t)
    assert_checks_out(t.explain(w))


def test_through_a_residual_network():
    model, t = residual(3)
    assert_checks_out(t.explain(model.stem.weight))
    assert len(t.explain(model.body[1]).terms) == 2


def test_a_gradient_penalty_through_batch_norm():
    model, x = (
        nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh()),
        P(np.eye(5, 3, dtype="f4")),
    )
    with viz.trace(model) as t:
        (slope,) = tg.autograd.grad(model(x)[0].sum(), x, create_graph=True)
        slope.square().sum().backward()
    assert_checks_out(t.explain(model[0].weight))


@pytest.mark.parametrize(
    ("function", "x", "step", "left", "right"),
    [
        (F.relu, [0.0, 1.0], "relu(h)", 0, 2),
        (lambda h: F.max_pool2d(h.view(1, 1, 1, 2), (1, 2)), [3.0, 3.0], "max_pool2d(", 0, 2),
        (tg.abs, [0.0, 1.0], "|h|", -2, 2),
    ],
)
def test_a_kink_is_named(function, x, step, left, right):
    x = P(x)
    with viz.trace() as t:
        h = x * 2
        function(h).sum().backward()
    slope = t.explain(x, 0).numeric
    assert step in slope.kink and (slope.left, slope.right) == pytest.approx(
        (left, right), abs=1e-6
    )
    assert "sits on a kink" in str(t.explain(x, 0))


@pytest.mark.parametrize(
    ("function", "x"), [(tg.square, 0.0), (F.relu, 1e-7), (tg.log, 1e-4), (tg.exp, 30.0)]
)
def test_a_sharp_curve_or_a_nearby_kink_is_no_kink(function, x):
    x = P(x)
    with viz.trace() as t:
        function(x).backward()
    assert_checks_out(t.explain(x))


def cube(slope, forward=lambda x: x**3):
    class Cube(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, g):
            return g * slope * ctx.saved_tensors[0] ** 2

    x = P(2.0)
    with viz.trace() as t:
        Cube.apply(x).backward()
    return t.explain(x)


def test_the_finite_difference_checks_a_custom_function():
    assert_checks_out(cube(3))
    wrong = cube(2)
    assert wrong.total == 8 and wrong.numeric == pytest.approx(12) and "differs" in str(wrong)


@pytest.mark.parametrize(
    ("forward", "reason"),
    [(lambda x: x + 10 * tg.rand(()), "comes out differently"), (lambda x: x.float(), "float64")],
)
def test_a_forward_that_cannot_be_repeated_gives_no_number(forward, reason):
    slope = cube(3, forward).numeric
    assert math.isnan(slope) and reason in str(slope)


def test_a_nan_loss_gives_no_number():
    x = P(-1.0)
    with viz.trace() as t:
        x.sqrt().backward()
    assert "not available: L is NaN" in str(t.explain(x))


def test_a_pool_says_who_won():
    x = P([[[[1.0, 5.0], [3.0, 2.0]]]])
    with viz.trace() as t:
        (F.max_pool2d(x, 2) * 7).backward()
    assert t.explain(x).index == (0, 0, 0, 1) and t.explain(x).total == 7
    assert "won no window" in str(t.explain(x, (0, 0, 1, 0)))


@needs_graphviz
def test_the_pictures_show_the_numbers():
    net = cnn()
    weight = net.t.explain(net.model.conv.weight, (0, 1, 2, 0))
    total = numeral(net.model.conv.weight.grad[0, 1, 2, 0].item())
    assert {f"∂loss/∂conv.weight[0, 1, 2, 0] = {total}", "shifted input", "⊙"} <= set(shown(weight))
    pool = net.t.explain(net.model.pool)
    assert {"who received it", numeral(pool.total, 3)} <= set(shown(pool))


@pytest.mark.parametrize(
    "pool",
    [
        nn.MaxPool2d(3, 2, 1),
        nn.MaxPool2d(2, 3, dilation=2, ceil_mode=True),
        nn.AvgPool2d((2, 3), 1),
    ],
)
def test_every_entry_of_a_pool_can_be_drawn(pool):
    x = tg.randn(1, 1, 8, 5, requires_grad=True)
    t = traced(pool, x)
    for index in np.ndindex(*x.shape):
        assert numeral(x.grad[index].item(), 3) in t.explain(x, index).draw().source


def test_bad_questions():
    net = cnn()
    weight = net.model.fc.weight
    for index, message in [(3, "2 whole numbers"), ((0, 0.5), "whole"), ((5, 0), "outside shape")]:
        with pytest.raises(InputError, match=message):
            net.t.explain(weight, index)
    for stranger in (P(1.0), "conv9.out", nn.ReLU()):
        with pytest.raises(InputError, match="not part of the traced"):
            net.t.explain(stranger)
    with pytest.raises(InputError, match="ndarray"):
        net.t.explain(np.ones(2))
    with pytest.raises(GradientError, match="requires_grad"):
        net.t.explain("y")


def test_a_hook_is_named_and_has_a_term_of_its_own():
    x = P(3.0)
    with viz.trace() as t:
        h = 2 * x
        h.register_hook(lambda g: 10 * g)
        y = h * h
        y.backward()
    at_hook, below = t.explain(h), t.explain(x)
    assert [(term.source, term.contribution) for term in at_hook.terms][-1] == ("hook", 108)
    assert sum(map(float, at_hook.terms)) == at_hook.total == 120
    assert "12, without the hook on h. That is the gradient before the hook" in str(at_hook)
    assert repr(below.numeric) == "24, without the hook on h" and below.total == 240
    assert "It differs, as a hook changes only the backward pass" in str(below)
    assert t.explain(y).numeric.hooks == ()


@pytest.mark.parametrize(("factor", "words"), [(1, "which agrees"), (3, "without the hook on")])
def test_a_modules_backward_hook_is_named_if_it_changes_the_gradient(factor, words):
    model, x = nn.Sequential(nn.Tanh()), P([0.5, 1.0])
    model[0].register_full_backward_hook(lambda _, given, __: (factor * given[0],))
    why = traced(model, x).explain(x)
    assert words in str(why) and len(why.numeric.hooks) == (factor != 1)


@pytest.mark.parametrize("function", [tg.sqrt, lambda x: (-1 / x).exp(), lambda x: x**0.5])
def test_an_infinite_slope_at_another_entry_stays_out(function):
    x = P([0.0, 4.0])
    with viz.trace() as t:
        function(x).sum().backward()
    why = t.explain(x, 1)
    assert why.shares(why.flows[0]).products.tolist() == pytest.approx([x.grad[1].item()])
    assert "NaN" not in str(why) and "which agrees" in str(why)
