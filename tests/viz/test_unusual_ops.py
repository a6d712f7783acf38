"""Traces of edits to views, of float16, and of ops that a user wrote with NumPy."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.viz.support import P, cnn, traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.engine import op


@pytest.mark.parametrize(
    "edit",
    [
        lambda y, w: y[1:].mul_(w),
        lambda y, w: y.t()[0].sub_(w).relu_(),
        lambda y, w: y[1:].__setitem__(0, w),
    ],
)
def test_an_edit_to_a_view_is_on_the_tape_and_so_needs_no_note(edit):
    x, w = P([[1.0, 2], [3, 4]]), P(5.0)
    with viz.trace() as t:
        y = x * 2
        edit(y, w)
        (y * y).sum().backward()
    assert "put(" in str(t) and "after an edit" not in str(t)
    assert t.explain(w).numeric == pytest.approx(w.grad.item())


def test_an_edit_off_the_tape_is_still_noted_before_an_assignment():
    x = P([1.0, 2, 3])
    with viz.trace() as t:
        y = x * 2
        y.data.add_(1)
        y[0] = 0
        (y * y).sum().backward()
    assert "after an edit to y" in str(t)
    assert t.explain(x, 2).numeric == pytest.approx(28)


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, x: np.where(x > 0, g, g / 4),
        lambda g, x: g * np.where(x > 0, 1, 0.25).astype(g.dtype),
        lambda g, x: g.copy() * (0.25 + 0.75 * (x > 0)),
    ],
)
def test_a_rule_that_needs_numpy_arrays_is_explained_as_one_term(rule):
    @op(x=rule)
    def leaky(x):
        return np.where(x > 0, x, x / 4)

    x = P([[-1.0, 2], [3, -4]])
    with viz.trace() as t:
        (leaky(x) * 8 + leaky(x.reshape(4)).sum()).sum().backward()
    why = t.explain(x, (1, 1))
    assert sorted(map(float, why.terms)) == [1, 2]
    assert "which agrees" in str(why) and "leaky" in why.draw().source


def test_float16_is_explained_and_drawn_past_its_casts():
    case = cnn()
    model, x = case.model.half(), case.x.detach().half().requires_grad_()
    t = traced(model, x, tg.tensor([1, 4]))
    why = t.explain(model.conv.weight)
    assert len(why.terms) == 2 * 6 * 8 and "conv.weight converted to" in str(why)
    assert sum(map(float, why.terms)) == pytest.approx(why.total, rel=2e-3)
    assert "1 window that this entry won" in str(t.explain(model.pool))
    picture = t.draw(open=model.conv).source
    assert "col2im(g)" in picture and "to_winners(g)" in picture and "back through" not in picture


def test_receptive_fields_follow_casts_and_expand():
    class Grey(nn.Module):
        def forward(self, x):
            return x.double().expand(-1, 3, -1, -1).float()

    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2)
    rows = viz.summary(nn.Sequential(Grey(), *layers), (1, 8, 8)).rows
    assert [row.receptive_field for row in rows] == [(1, 1), (3, 3), (3, 3), (4, 4)]
    assert viz.summary(nn.Sequential(*layers).half(), (3, 8, 8)).rows[-1].receptive_field == (4, 4)
