import gc
import threading
import weakref

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.support import P, cnn, residual, sketch, traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.engine import mode
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.viz.recording import recorder


def test_the_text_is_the_chain_rule():
    assert str(sketch().t).splitlines() == [
        "Forward",
        "  w = 3",
        "  x = 2",
        "  u = w·x = 6",
        "  v = u + x = 8",
        "  L = v² = 64",
        "",
        "Backward: upstream gradient g × local derivative = contribution",
        "  [1] L = v²,  ∂L/∂L = 1",
        "        to v:  ∂L/∂v = 2v = 16;  1 × 16 = 16",
        "  [2] v = u + x,  ∂L/∂v = 16",
        "        to u:  ∂v/∂u = 1;  16 × 1 = 16",
        "        to x:  ∂v/∂x = 1;  16 × 1 = 16",
        "  [3] u = w·x,  ∂L/∂u = 16",
        "        to w:  ∂u/∂w = x = 2;  16 × 2 = 32",
        "        to x:  ∂u/∂x = w = 3;  16 × 3 = 48",
        "",
        "Gradients",
        "  ∂L/∂w = 32",
        "  ∂L/∂x = 16 + 48 = 64",
    ]


def test_gradients_are_exactly_those_in_grad_and_edges_add_up_to_them():
    model, t = residual(2)
    for name, parameter in model.named_parameters():
        assert np.array_equal(t.gradient(parameter), parameter.grad.numpy())
        assert np.array_equal(t.gradient(name), parameter.grad.numpy())
    first, second = (edge.contribution for edge in t.edges() if edge.receiver == "stem.out")
    assert np.array_equal(first + second, t.gradient("stem.out"))


def test_tracing_changes_no_result():
    gradients = []
    for watch in (True, False):
        tg.manual_seed(1)
        model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.BatchNorm1d(4), nn.Tanh())
        x = tg.randn(5, 4)
        if watch:
            with viz.trace(model) as t:
                model(x).square().sum().backward()
                str(t.explain(model[0].weight))
        else:
            model(x).square().sum().backward()
        gradients.append([model[0].weight.grad.tolist(), model[2].running_var.tolist(), tg.rand(1)])
    assert gradients[0] == gradients[1]


def test_numbers_survive_steps_and_zeroing_inside_and_outside():
    net = cnn()
    before, weight = str(net.t), net.model.conv.weight
    value, gradient = weight.detach().numpy().copy(), weight.grad.numpy().copy()
    optimizer = tg.optim.SGD(net.model.parameters(), lr=1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    net.t.gradient(weight)[...] = 0
    assert str(net.t) == before
    assert np.array_equal(net.t.value(weight), value)
    assert net.t.explain(weight, (0, 0, 0, 0)).numeric == pytest.approx(gradient[0, 0, 0, 0], 1e-3)


def test_each_pass_of_a_training_loop_keeps_its_own_values():
    w = P(1.0)
    with viz.trace() as t:
        for _ in range(3):
            loss = w * w
            loss.backward()
            with tg.no_grad():
                w -= 0.25 * w.grad
            w.grad = None
    assert [(one.value(w), one.gradient(w)) for one in t] == [(1, 2), (0.5, 1), (0.25, 0.5)]
    assert "Backward pass 3 of 3." in str(t) and "∂loss/∂w = 0.25 + 0.25 = 0.5" in str(t)
    assert t[0].explain(w).numeric == pytest.approx(2)


def test_a_tensor_is_looked_up_in_the_last_pass_that_reached_it():
    a, b = P(2.0), P(3.0)
    with viz.trace() as t:
        (a * a).backward()
        (b * b).backward()
    assert (t.gradient(a), t.gradient(b)) == (4, 6)


def test_before_backward_nothing_reads_zero():
    x = P(2.0)
    with viz.trace() as t:
        y = x * x
    y.backward()
    assert t.gradient(x) is None and t.edges() == []
    assert "∂L/∂x not computed" in str(t) and "∂L/∂x not computed" in t.draw().source
    assert "= 0" not in str(t)


def test_a_forward_from_before_the_trace():
    x = P(2.0)
    h = x * 3
    with viz.trace() as t:
        y = h * h
        y.backward(retain_graph=True)
    assert t.gradient(h) == 12 and x.grad == 36
    with viz.trace() as t:
        y.backward()
    assert "saw no op" in str(t) and "saw no op" in t._repr_mimebundle_()["text/plain"]
    with pytest.raises(InputError, match="forward pass"):
        t.draw()


def test_in_place_ops_keep_the_values_that_they_overwrote():
    x = P([1.0, -2.0, 3.0])
    with viz.trace() as t:
        y = x * 2
        y.clamp_(min=0)
        y[:2] *= 5
        y.sum().backward()
    assert t.value("y").tolist() == [2, -4, 6] and t.value(y).tolist() == [10, 0, 6]
    assert [t.explain(x, i).numeric for i in range(3)] == pytest.approx(x.grad.tolist())


def test_an_array_that_is_overwritten_between_uses():
    w, data = P(1.0), np.array(2.0, np.float32)
    x = tg.from_numpy(data)
    with viz.trace() as t:
        first = w * x
        data[...] = 5
        (first + w * x).backward()
    assert [term.local for term in t.explain(w).terms] == [5, 2]


def test_a_layer_used_twice():
    layer, x = nn.Linear(3, 3), tg.randn(2, 3)
    with viz.trace() as t:
        layer(layer(x).tanh()).sum().backward()
    explanation = t.explain(layer.weight, (1, 2))
    assert [term.source for term in explanation.terms] == ["layer.out₂", "layer.out"]
    assert explanation.total == layer.weight.grad[1, 2]
    assert "sum of 2 uses" in t.draw().source


def test_second_derivatives():
    x = P(2.0)
    with viz.trace() as t:
        y = x**3
        (slope,) = tg.autograd.grad(y, x, create_graph=True)
        slope.backward()
    assert (t[0].gradient(x), t[1].gradient(x), x.grad) == (12, 12, 12)
    assert t.explain(x).numeric == pytest.approx(12)
    assert "slope" in t.draw().source


def test_a_hook_that_changes_a_gradient_is_told():
    x = P(2.0)
    with viz.trace() as t:
        h = x * 3
        h.register_hook(lambda g: g * 10)
        (h + 1).backward()
    assert "∂L/∂h = 1, which a hook made 10" in str(t)
    assert t.gradient(x) == x.grad == 30 and "differs" in str(t.explain(x))


def test_a_backward_inside_a_backward():
    class Checkpoint(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            with tg.enable_grad():
                again = ctx.saved_tensors[0].detach().requires_grad_()
                return tg.autograd.grad(again.sin(), again, g)

    x = P(0.5)
    with viz.trace() as t:
        (Checkpoint.apply(x * 2) * 3).backward()
    assert t.gradient(x) == x.grad
    assert [edge.rule for edge in t.edges()] == ["3g", "Checkpoint.backward(g)", "2g"]


def test_a_broadcast_input_is_shown_to_collect_a_sum():
    w, b, x = P(2.0), P(1.0), tg.ones(3)
    with viz.trace() as t:
        (w * x + b).sum().backward()
    assert [edge.rule for edge in t.edges()] == ["spread(g)", "g", "Σ g", "Σ (g ⊙ x)"]


def test_a_given_gradient_and_several_outputs():
    x = P([1.0, 2.0])
    with viz.trace() as t:
        y, z = x * x, x.sum()
        tg.autograd.backward([y, z], [tg.tensor([1.0, 10.0]), None])
    assert "L = Σ (given gradient ⊙ y) + z." in str(t)
    assert t.explain(x, 1).numeric == pytest.approx(41)


def test_names_come_from_dicts_variables_and_containers():
    def double(number):
        twice = number * 2
        return twice + 0

    weights, a, b = [P(1.0), P(2.0)], P(3.0), P(4.0)
    with viz.trace({"given": a}) as t:
        (double(a) * weights[1] * b * tg.tensor(7.0)).backward()
    text = str(t)
    assert "twice = 2·given = 6" in text and "∂L/∂weights[1]" in text and "∂L/∂b" in text
    assert "L = 7t₃" in text


def test_a_name_is_never_used_for_two_values():
    x = P(1.0)
    with viz.trace({"h₂": x}) as t:
        h = x * 2
        h = h * 3
        h.backward()
    assert [(edge.sender, edge.receiver) for edge in t.edges()] == [("h₃", "h"), ("h", "h₂")]


def test_frozen_layers_are_still_shown():
    model = nn.Sequential(nn.Linear(3, 6), nn.ReLU(inplace=True), nn.Linear(6, 2))
    model[0].requires_grad_(False)
    t = traced(model, tg.randn(4, 3))
    assert "1.out = relu(0.out)" in str(t) and "frozen" in t.draw().source


def test_nothing_is_watched_or_kept_afterwards():
    x = P([1.0, 2.0])
    with pytest.raises(ZeroDivisionError), viz.trace() as t:
        h = x * 2
        raise ZeroDivisionError
    assert mode.observers == () and "h = 2x" in str(t)
    link = weakref.ref(h)
    del h
    locals()
    gc.collect()
    assert link() is None


def test_a_dropped_trace_is_freed_at_once():
    gc.disable()
    try:
        net = cnn()
        str(net.t), net.t.draw(), str(net.t.explain(net.x))
        link = weakref.ref(net.t._recorder.values[3].array)
        del net
        assert link() is None
    finally:
        gc.enable()


def test_other_threads_are_not_recorded():
    x = P(1.0)
    with viz.trace() as t:
        worker = threading.Thread(target=lambda: x.exp().backward())
        worker.start()
        worker.join()
    assert "saw no op" in str(t)


def test_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="trace one training step"), viz.trace():
        F.relu(tg.ones(2000))


@pytest.mark.parametrize("source", [3, "model", tg.ones(2), [tg.ones(2)], {"w": 1.0}])
def test_a_bad_source(source):
    with pytest.raises(InputError, match="a Module or a dict"):
        viz.trace(source)


@pytest.mark.gpu
def test_a_trace_on_the_gpu():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2)).to("cuda")
    t = traced(model, tg.randn(3, 1, 6, 6).to("cuda"))
    assert np.array_equal(t.gradient(model[0].weight), model[0].weight.grad.cpu().numpy())
    assert "agrees" in str(t.explain(model[0].weight)) and "im2col" in t.draw(open="2").source


def test_each_use_of_a_factor_is_told_apart():
    a = P(3.0)
    with viz.trace() as t:
        d = a * a
        d.backward()
    assert "∂d/∂a (use 1) = a = 3" in str(t) and "∂d/∂a (use 2) = a = 3" in str(t)
    assert "∂d/∂a = 3 + 3 = 6" in str(t)


def test_a_name_that_is_a_sum_keeps_its_brackets():
    s = P(3.0)
    with viz.trace({"a+b": s}) as t:
        (s**2).backward()
    assert "L = (a+b)² = 9" in str(t) and "∂L/∂(a+b) = 2(a+b) = 6" in str(t)


def test_names_inside_the_users_own_objects():
    class Neuron:
        def __init__(self):
            self.w, self.b, self.itself = [P(2.0), P(3.0)], P(1.0), self

        def __call__(self, x):
            return sum((wi * xi for wi, xi in zip(self.w, x, strict=True)), self.b)

    layer = [Neuron(), Neuron()]
    with viz.trace() as t:
        (layer[0]([4, 5]) + layer[1]([6, 7])).backward()
    assert t.gradient("layer[1].w[0]") == 6 and t.gradient("layer[0].b") == 1


def test_short_vectors_are_spelled_out():
    w = P([0.5, -1.0])
    with viz.trace() as t:
        (w**2).sum().backward()
    assert "w = [0.5, −1]" in str(t) and "g = [1, 1] → [1, −2]" in str(t)
    assert "∂L/∂w = [1, −2]" in str(t)


def test_the_users_g_is_not_the_upstream_gradient():
    f, g = P([3.0, 4.0]), P([1.0, 2.0])
    with viz.trace() as t:
        (f * g).sum().backward()
    assert [edge.rule for edge in t.edges()[1:]] == ["g ⊙ g₂", "g ⊙ f"]


def test_an_edit_to_a_view_shows_the_bases_old_values():
    w, out = tg.tensor(5.0, requires_grad=True), tg.ones(3)
    with viz.trace() as trace:
        out[0] += w
        out.sum().backward()
    assert "[1, 1, 1]" in str(trace) and out.tolist() == [6, 1, 1] and w.grad.item() == 1


def test_a_name_in_square_brackets_is_answered_with_the_right_call():
    with pytest.raises(TypeError, match=r"backward pass's number; try t\.value\('x'\)"):
        sketch().t["x"]
