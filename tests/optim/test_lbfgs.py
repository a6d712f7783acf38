"""L-BFGS: known minima, PyTorch's very moves, and a run that changes library halfway."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError

SETTINGS = [
    {"lr": 0.3, "max_iter": 4, "history_size": 2},
    {"lr": 0.1, "max_iter": 9, "max_eval": 3},
    {"lr": 0.1, "max_iter": 1},
    *({"lr": lr, "max_iter": 6, "line_search_fn": "strong_wolfe"} for lr in (0.01, 1, 30)),
    {"lr": 9, "max_iter": 3, "max_eval": 40, "line_search_fn": "strong_wolfe"},
]


def rosenbrock(lib, dtype="float64", **settings):
    """The valley's lowest point is (1, 1). The third parameter gets no gradient."""
    start = [np.array(values, dtype) for values in ([-1.2], [[1.0]], [5.0, 6.0])]
    x, y, _ = ps = [lib.tensor(values, requires_grad=True) for values in start]
    optimizer, seen = lib.optim.LBFGS(ps, **settings), []

    def closure():
        optimizer.zero_grad()
        loss = ((1 - x) ** 2 + 10 * (y - x**2) ** 2).sum()
        loss.backward()
        seen.append([x.item(), y.item()])
        return loss

    return optimizer, closure, seen


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_it_finds_the_bottom_of_the_valley(search, dtype):
    optimizer, closure, seen = rosenbrock(tg, dtype, line_search_fn=search, max_iter=100)
    assert optimizer.step(closure).item() == pytest.approx(6.776)
    assert seen[-1] == pytest.approx([1, 1], abs=1e-3) and len(seen) < 70


@pytest.mark.parametrize("settings", SETTINGS)
def test_it_tries_the_points_that_pytorch_tries(torch, settings):
    runs = [rosenbrock(lib, **settings) for lib in (tg, torch)]
    for optimizer, closure, _ in runs * 3:
        optimizer.step(closure)
    np.testing.assert_allclose(runs[0][2], runs[1][2], rtol=1e-6)


@pytest.mark.parametrize("settings", SETTINGS[::3])
def test_a_run_continues_in_either_library(torch, settings, tmp_path):
    for saver, loader in (tg, torch), (torch, tg), (tg, tg):
        (first, closure, seen), (second, other, then) = (
            rosenbrock(lib, **settings) for lib in (saver, loader)
        )
        first.step(closure)
        saver.save([first.param_groups[0]["params"], first.state_dict()], tmp_path / "a")
        values, state = loader.load(tmp_path / "a")
        for parameter, value in zip(second.param_groups[0]["params"], values, strict=True):
            parameter.data = value.data
        second.load_state_dict(state)
        seen.clear()
        first.step(closure), second.step(other)
        np.testing.assert_allclose(then, seen, rtol=1e-6)


def test_the_closure_may_clamp_the_image_as_in_style_transfer():
    image = tg.full((3,), 0.5, requires_grad=True)
    optimizer = tg.optim.LBFGS([image])

    def closure():
        with tg.no_grad():
            image.clamp_(0, 1)
        optimizer.zero_grad()
        (loss := (image - tg.tensor([0.1, 0.4, 0.9])).square().sum()).backward()
        return loss

    optimizer.step(closure)
    assert image.tolist() == pytest.approx([0.1, 0.4, 0.9], abs=1e-5)


def test_mistakes_are_named():
    optimizer, closure, _ = rosenbrock(tg)
    with pytest.raises(TypeError, match=r"step\(closure\)"):
        optimizer.step()
    with pytest.raises(InputError, match="must return the loss"):
        optimizer.step(lambda: None)
    with pytest.raises(InputError, match="call backward"):
        optimizer.step(lambda: tg.ones(()))
    with pytest.raises(InputError, match="one list"):
        optimizer.add_param_group({"params": [tg.ones(1)]})
    with pytest.raises(InputError, match="strong_wolfe"):
        rosenbrock(tg, line_search_fn="armijo")
