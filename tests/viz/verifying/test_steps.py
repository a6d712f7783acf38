"""`Trace.check` finds the wrong step inside a network."""

import inspect

import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.ops.catalog import CALLS, as_tensors
from tinygrad_cnn import nn, viz
from tinygrad_cnn.autograd import Function
from tinygrad_cnn.engine import op


class Swish(Function):
    @staticmethod
    def forward(ctx, x, sign):
        ctx.x, ctx.sign = x, sign
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, g):
        s = ctx.x.sigmoid()
        return ctx.sign * g * s * (1 + ctx.x * (1 - s)), None


class Activation(nn.Module):
    def __init__(self, sign):
        super().__init__()
        self.sign = sign

    def forward(self, x):
        return Swish.apply(x, self.sign)


def traced(sign):
    model = nn.Sequential(
        *(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), Activation(1), nn.Conv2d(2, 2, 3)),
        *(Activation(sign), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(), nn.Flatten()),
        *(nn.LayerNorm(8), nn.Linear(8, 3)),
    )
    with viz.trace(model) as t:
        F.cross_entropy(model(tg.randn(2, 1, 8, 8)), tg.tensor([0, 2])).backward()
    return model, t


def test_a_right_network_has_no_finding():
    model, t = traced(1)
    before = [p.grad.clone() for p in model.parameters()]
    assert t.check() == []
    assert all(map(tg.equal, before, (p.grad for p in model.parameters())))


def test_the_wrong_step_is_named_and_marked():
    _, t = traced(-1)
    (finding,) = t.check()
    assert finding.kind == "wrong_backward" and finding.value.calls[-1].path == "4"
    defined, used = inspect.getsourcelines(Swish.backward)[1], "return Swish.apply(x, self.sign)"
    assert f"Swish (test_steps.py, line {defined + 1}: def backward" in finding.message
    assert used in finding.message and "wrong sign" in finding.message
    assert t.check() == [finding] and t.diagnose().count(finding) == 1
    assert "⚠ wrong backward for x" in t.draw().source


def test_explain_names_it_only_where_the_gradient_came_through_it():
    model, t = traced(-1)
    assert "which differs. The backward of Swish" in str(t.explain(model[0].weight))
    assert "which agrees" in str(t.explain(model[-1].weight))


def test_each_wrong_op_has_a_finding_even_if_the_mistakes_cancel():
    @op(x=lambda g: -2 * g)
    def double(x):
        return 2 * x

    with viz.trace() as t:
        double(double(tg.randn(3, requires_grad=True))).sum().backward()
    assert [finding.brief for finding in t.check()] == ["wrong backward for x"] * 2
    assert "@op(x=lambda g: -2 * g)" in t.check()[0].message


def test_a_step_that_backward_never_reached_needs_no_backward():
    class Gate(Function):
        @staticmethod
        def forward(ctx, x):
            return x.sign()

    x = tg.randn(3, requires_grad=True)
    with viz.trace() as t:
        (x * (Gate.apply(x) > 0)).sum().backward()
    assert t.check() == []


def test_hooks_edits_and_second_derivatives_are_no_mistakes():
    layer, x = nn.Linear(3, 3), tg.randn(2, 3, requires_grad=True)
    layer.register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] * 5,))
    with viz.trace() as t:
        h = F.batch_norm(layer(x).half().float(), None, None, training=True).clone()
        h[0] += x[1]
        h.relu_().register_hook(lambda g: -g)
        (slope,) = tg.autograd.grad((h**3).sum(), x, create_graph=True)
        slope.square().sum().backward()
    assert t.check() == t[0].check() == []


@pytest.mark.parametrize(("op", "args"), CALLS)
def test_every_op_of_the_package_passes(op, args):
    with viz.trace() as t:
        op(*as_tensors(op, args, tg.float32))
    assert t.check() == []


def test_an_infinite_gradient_beside_a_wrong_one_does_not_excuse_it():
    @op(x=lambda g: 2 * g)
    def same(x):
        return x + 0

    x = tg.tensor([0.0, 4.0], requires_grad=True)
    with viz.trace() as t:
        same(x).sqrt().sum().backward()
    assert x.grad.tolist() == [tg.inf, 0.5] and "0.25, which differs" in str(t.explain(x, 1))
