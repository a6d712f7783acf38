import inspect

import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.support import P, cnn, residual, sketch, traced
from tinygrad_cnn import nn, viz


def test_healthy_programs_have_no_findings():
    assert sketch().t.diagnose() == cnn().t.diagnose() == residual(8)[1].diagnose() == []


def test_the_first_nan_of_the_forward_pass_with_its_line():
    x = P([1.0, -1.0])
    with viz.trace() as t:
        h = x.sqrt()
        line = inspect.currentframe().f_lineno - 1
        (h * 2).exp().sum().backward()
    (finding,) = t.diagnose()
    assert finding.kind == "nan"
    assert finding.message == (
        "The first NaN of the forward pass is made by h = √x "
        f"(test_diagnosis.py, line {line}: h = x.sqrt())."
    )
    assert finding.message in str(t) and "⚠ first NaN" in t.draw().source


def test_an_inf_and_then_a_nan_of_the_backward_pass():
    x = P(0.0)
    with viz.trace() as t:
        square = x * x
        length = square.sqrt()
        length.backward()
    inf, nan = t.diagnose()
    assert "first inf of the backward pass" in str(inf) and "length = square.sqrt()" in str(inf)
    assert "first NaN of the backward pass" in str(nan) and "square = x * x" in str(nan)


def test_a_nan_in_the_data_is_blamed_on_the_data():
    images = tg.tensor([[1.0, tg.nan]])
    with viz.trace() as t:
        F.linear(images, P([[1.0, 1.0]])).backward()
    assert [str(finding) for finding in t.diagnose()] == [
        "The first NaN of the forward pass comes in with images."
    ]


def test_an_inf_that_the_user_wrote_is_no_fault():
    x = P([1.0, 2.0, 3.0])
    with viz.trace() as t:
        x.masked_fill(x > 2, -tg.inf).softmax(0)[0].backward()
    assert t.diagnose() == []


@pytest.mark.parametrize(("scale", "kind"), [(0.05, "vanishing"), (20, "exploding")])
def test_the_layer_where_the_size_gets_out_of_hand(scale, kind):
    model = nn.Sequential(*(nn.Linear(4, 4, bias=False) for _ in range(8)))
    for layer in model:
        layer.weight.data = scale * tg.eye(4)
    (finding,) = traced(model, tg.ones(2, 4)).diagnose()
    # From the output, 20³ is within the factor of 10,000 and 20⁴ is not.
    assert finding.kind == kind and "back through 4.out = 3.out @ 4.weightᵀ" in finding.message


def test_a_small_error_in_a_loss_written_by_hand_is_no_vanishing_gradient():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)), tg.randn(8, 4)
    target = model(x).detach() + 1e-6
    with viz.trace(model) as t:
        ((model(x) - target) ** 2).mean().backward()
    assert t.diagnose() == []


def test_a_scalar_neuron_that_is_off_is_neither_dead_nor_vanishing():
    w, v = P(-2.0), P(1.0)
    with viz.trace() as t:
        off = (w * 3 * 2 + 1).relu()
        (off + v.relu()).backward()
    assert t.diagnose() == []


def test_the_units_of_a_linear_layer_on_sequences_are_its_last_axis():
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
    model[0].bias.data = tg.tensor([-100.0] * 6 + [100.0] * 2)
    (finding,) = traced(model, tg.randn(8, 5, 4)).diagnose()
    assert "6 of 8 units" in finding.message


def test_a_nan_that_where_hides_from_the_loss_still_spoils_the_gradient():
    x = P([-1.0, 4.0])
    with viz.trace() as t:
        tg.where(x > 0, x.sqrt(), 0.0).sum().backward()
    forward, backward = map(str, t.diagnose())
    assert "NaN of the forward pass" in forward and "NaN of the backward pass" in backward
    assert "a rule lost it" in str(t.explain(x, 0))


def test_an_added_mask_is_a_fault_only_if_it_spoils_the_loss():
    def kinds(mask):
        with viz.trace() as t:
            (P([1.0, 2.0]) + tg.tensor(mask)).softmax(0)[0].backward()
        return [finding.kind for finding in t.diagnose()]

    assert kinds([0, -tg.inf]) == [] and kinds([-tg.inf, -tg.inf]) == ["inf", "nan"]


def test_dead_relus_need_evidence():
    model = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2))
    model[0].bias.data = tg.tensor([-100.0] * 5 + [100.0] * 3)
    (finding,) = traced(model, tg.randn(32, 3)).diagnose()
    assert finding.kind == "dead_relu" and "5 of 8 units" in finding.message
    assert traced(model, tg.randn(1, 3)).diagnose() == []
    model[0].bias.data.fill_(-100)
    dead, zero = traced(model, tg.randn(1, 3)).diagnose()
    assert "8 of 8" in dead.message
    assert zero.message == "No gradient for 0.weight, 0.bias, 2.weight: every path gave exactly 0."


def test_parameters_that_got_no_gradient():
    model = nn.ModuleDict({name: nn.Linear(2, 2, bias=False) for name in "abcd"})
    model["c"].requires_grad_(False)
    with viz.trace(model) as t:
        model["d"](model["c"](model["b"](tg.ones(1, 2)).detach())).sum().backward()
    assert [str(finding) for finding in t.diagnose()] == [
        "No gradient for a.weight, b.weight: not used for L, or only before a detach().",
        "No gradient for c.weight: requires_grad is False.",
    ]


@pytest.mark.parametrize("shape", [(1, 1, 8, 8), (1, 8, 8), (4, 1, 8, 8)])
def test_channels_that_one_image_leaves_off_are_not_dead(shape):
    """Six of eight filters look for more brightness than these images have."""
    model = nn.Sequential(nn.Conv2d(1, 8, 1), nn.ReLU())
    model[0].weight.data.fill_(1)
    model[0].bias.data = tg.tensor([-1.1] * 6 + [0.0] * 2)
    assert traced(model, tg.rand(shape)).diagnose() == []
    assert "6 of 8 channels" in traced(model, tg.rand(16, 1, 8, 8)).diagnose()[0].message
    model[0].bias.data[:6] = -10
    assert "6 of 8 channels" in traced(model, tg.rand(shape)).diagnose()[0].message
    model[0].bias.data.fill_(-1.1)
    assert "8 of 8 channels" in traced(model, tg.rand(shape)).diagnose()[0].message


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "cut",
    [
        lambda loss: loss.detach().requires_grad_(),
        lambda loss: P(loss.item()),
        lambda loss: 2 * loss.detach().clone().requires_grad_(),
    ],
)
def test_a_loss_that_was_cut_off_from_the_weights(cut, named):
    w = P([1.0, 2.0])
    with viz.trace({"w": w} if named else None) as t:
        cut((w * w).sum()).backward()
    (finding,) = t.diagnose()
    assert finding.kind == "no_gradient" and "detach()" in finding.message
    assert finding.message.startswith(f"No gradient for {'w' if named else 'any weight'}:")
    assert finding.message in str(t) and "before the trace began" not in str(t)


def test_a_loss_from_no_grad_that_was_told_to_require_a_gradient():
    model = nn.Linear(2, 1)
    with viz.trace(model) as t:
        with tg.no_grad():
            loss = model(tg.ones(1, 2)).sum()
        loss.requires_grad = True
        loss.backward()
    assert "No gradient for weight, bias: backward() stopped" in t.diagnose()[0].message
