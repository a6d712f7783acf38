"""Newton, Genetic and AntColony: the optimizers that step by trying points."""

import copy
import math

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.optim.newton import derivatives

POPULATIONS = [optim.Genetic, optim.AntColony]
every = pytest.mark.parametrize("kind", [optim.Newton, *POPULATIONS])
populations = pytest.mark.parametrize("kind", POPULATIONS)


def small_network():
    x = tg.linspace(-2, 2, 16)[:, None]
    model = nn.Sequential(nn.Linear(1, 3), nn.Tanh(), nn.Linear(3, 1))
    return model, lambda: F.mse_loss(model(x), x.sin())


def run(optimizer, closure, steps):
    return [optimizer.step(closure).item() for _ in range(steps)]


@every
def test_finds_a_minimum_far_from_the_start(kind):
    w, target = tg.zeros(3, requires_grad=True), tg.tensor([3.0, -20.0, 50.0])
    run(kind([w]), lambda: ((w - target) ** 2).sum(), 3 if kind is optim.Newton else 100)
    assert w.tolist() == pytest.approx(target.tolist(), abs=1e-3)


@every
def test_follows_rosenbrocks_valley(kind):
    w = tg.tensor([-1.2, 1.0], requires_grad=True)
    run(kind([w]), lambda: (1 - w[0]) ** 2 + 100 * (w[1] - w[0] ** 2) ** 2, 80)
    assert w.tolist() == pytest.approx([1, 1], abs=0.05)


@every
def test_leaves_the_best_point_it_tried_and_returns_its_loss(kind):
    model, loss = small_network()
    optimizer, tried = kind(model.parameters()), []
    for _ in range(8):
        returned = optimizer.step(lambda: tried.append(loss()) or tried[-1])
        assert returned.item() == loss().item() == min(t.item() for t in tried)
    assert returned < tried[0]
    assert all(p.grad is None and p.dtype == tg.float32 for p in model.parameters())


@every
def test_frozen_parameters_stay_put(kind):
    model, loss = small_network()
    before = copy.deepcopy(model[0].requires_grad_(False))
    losses = run(kind(model.parameters()), loss, 3)
    assert tg.equal(model[0].weight, before.weight)
    assert losses[-1] <= losses[0]


@every
def test_a_saved_run_continues_as_the_unbroken_one(kind, tmp_path):
    model, loss = small_network()
    optimizer = kind(model.parameters())
    run(optimizer, loss, 3)
    tg.save([model.state_dict(), optimizer.state_dict(), tg.get_rng_state()], tmp_path / "run")
    unbroken = run(optimizer, loss, 3)

    model, loss = small_network()
    optimizer = kind(model.parameters())
    weights, state, random = tg.load(tmp_path / "run")
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)
    tg.set_rng_state(random)
    assert run(optimizer, loss, 3) == unbroken


@every
def test_an_interrupted_step_leaves_the_parameters_as_they_were(kind):
    model, loss = small_network()
    before, calls = loss().item(), iter([True, False])

    def interrupted():
        if not next(calls):
            raise KeyboardInterrupt
        return loss()

    with pytest.raises(KeyboardInterrupt):
        kind(model.parameters()).step(interrupted)
    assert loss().item() == before


@every
def test_nan_never_wins(kind):
    w = tg.tensor([3.0], requires_grad=True)
    run(kind([w]), lambda: (w - w.log()).sum(), 20)  # Newton's first try is w = -3
    assert w.item() == pytest.approx(1, abs=1e-2)


@every
def test_bad_closures_are_explained(kind):
    model, loss = small_network()
    optimizer = kind(model.parameters())

    def with_backward():
        value = loss()
        value.backward()
        return value

    with pytest.raises(TypeError, match="step\\(lambda"):
        optimizer.step()
    with pytest.raises(InputError, match="returned None"):
        optimizer.step(lambda: None)
    with pytest.raises(InputError, match=r"returned shape \(2,\)"):
        optimizer.step(lambda: loss().expand(2))
    with pytest.raises(GradientError, match="must not call backward"):
        optimizer.step(with_backward)
    with pytest.raises(InputError, match="NaN"):
        optimizer.step(lambda: loss() * math.nan)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda w: optim.Genetic([w], population=1), "population must be at least 2"),
        (lambda w: optim.Genetic([w], mutation_rate=2), "between 0.0 and 1.0"),
        (lambda w: optim.AntColony([w], ants=2.5), "ants must be a whole number"),
        (lambda w: optim.AntColony([w], spread=0), "spread"),
        (lambda w: optim.Genetic([{"params": [w], "lr": 0.1}]), "has no .'lr'"),
        (lambda w: optim.Genetic([{"params": [w]}, {"params": [tg.ones(1)]}]), "not groups"),
        (lambda w: optim.Genetic([tg.arange(3)]), "float"),
        (lambda w: optim.Newton([w.detach()]), "requires_grad"),
        (lambda w: optim.Newton([w]).step(lambda: w.sum().item()), r"without \.item"),
        (lambda w: optim.Newton(nn.Linear(784, 10).parameters()), "at most 2,000 .* got 7,850"),
        (lambda w: optim.Newton([w], max_parameters=1), "at most 1 "),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make(tg.ones(2, requires_grad=True))


@populations
def test_populations_need_no_gradient(kind):
    w = tg.zeros(2)

    def staircase():
        assert not tg.is_grad_enabled()
        return float(np.abs(np.floor(w.numpy()) - [2, -3]).sum())

    assert run(kind([w]), staircase, 60)[-1] == 0


@populations
def test_populations_forget_the_losses_of_an_earlier_batch(kind):
    w = tg.zeros(1)
    optimizer = kind([w])
    run(optimizer, lambda: (w - 1) ** 2, 3)
    assert run(optimizer, lambda: (w + 1) ** 2 + 100, 40)[-1] == pytest.approx(100)
    assert w.item() == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(("dtype", "tolerance"), [(tg.float32, 1e-4), (tg.float64, 1e-10)])
def test_newton_solves_least_squares_in_one_step(dtype, tolerance):
    x, y = tg.randn(30, 4, dtype=dtype) * tg.tensor([1, 2, 4, 8]), tg.randn(30, 1, dtype=dtype)
    model = nn.Linear(4, 1, bias=False, dtype=dtype)
    optim.Newton(model.parameters()).step(lambda: F.mse_loss(model(x), y))
    exact = np.linalg.lstsq(x.double().numpy(), y.double().numpy())[0]
    np.testing.assert_allclose(model.weight.detach().numpy().T, exact, atol=tolerance)


@pytest.mark.parametrize(
    ("function", "start", "end"),
    [
        (lambda w: (w**2 - 1) ** 2, 0.1, 1),  # undamped, it would climb to the summit at 0
        (lambda w: (1 + w**2).sqrt(), 2.0, 0),  # undamped, it would go to -8, 512, ...
        (lambda w: (w - 5).abs(), 0.0, 5),  # no curvature at all
        (lambda w: w * 0, 1.0, 1),
    ],
)
def test_newton_is_damped_where_it_must_be(function, start, end):
    w, unused = tg.tensor(start, requires_grad=True), tg.ones(2, requires_grad=True)
    losses = run(optim.Newton([w, unused]), lambda: function(w), 15)
    assert losses == sorted(losses, reverse=True)
    assert w.item() == pytest.approx(end, abs=1e-3)
    assert unused.tolist() == [1, 1]


def test_newtons_hessian_through_a_cnn_equals_pytorchs(torch):
    def loss(lib, x, kernel, weight):
        f = lib.nn.functional
        hidden = f.max_pool2d(f.conv2d(x, kernel).tanh(), 2).flatten(1)
        return f.cross_entropy(hidden @ weight, lib.tensor([0, 2]))

    x, *ours = (tg.randn(s, dtype=tg.float64) for s in [(2, 1, 5, 6), (2, 1, 2, 3), (8, 3)])
    images, flat = torch.tensor(x.numpy()), torch.tensor(tg.cat([p.ravel() for p in ours]).numpy())
    expected = torch.autograd.functional.hessian(
        lambda w: loss(torch, images, w[:12].view(2, 1, 2, 3), w[12:].view(8, 3)), flat
    )
    _, _, hessian = derivatives(lambda: loss(tg, x, *ours), [p.requires_grad_() for p in ours])
    np.testing.assert_allclose(hessian, expected.numpy(), atol=1e-12)
