"""What a learner does first. These need only NumPy and start no process, so they run anywhere."""

import gc
import sys
import weakref

import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, viz
from tinygrad_cnn.kernels import loading
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.vision import datasets, transforms

LONG = 100_000


def cnn():
    layers = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(1352, 10)
    return nn.Sequential(*layers)


def trained(steps):
    """A small CNN after some steps on the shipped digits, and its loss at each step."""
    digits = datasets.MNISTSample(transform=transforms.ToTensor())
    batches = iter(tg.utils.data.DataLoader(digits, batch_size=64, shuffle=True))
    model, losses = cnn(), []
    optimizer = tg.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        images, labels = next(batches)
        loss = F.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return model, losses


def test_train_save_and_load(tmp_path):
    model, losses = trained(20)
    assert losses[0] > 2 and losses[-1] < 0.8
    for _ in range(2):
        tg.save(model.state_dict(), tmp_path / "modèle 重み.pt")
    again, x = cnn(), tg.rand(2, 1, 28, 28)
    again.load_state_dict(tg.load(tmp_path / "modèle 重み.pt"))
    assert again(x).equal(model(x))


def test_the_fused_kernels_run_and_agree_with_numpy():
    pytest.importorskip("numba")
    _, fused = trained(3)
    assert "tinygrad_cnn.kernels.fused.convolution" in sys.modules and not loading.given_up
    tg.manual_seed(0)
    with use_kernels("numpy"):
        assert trained(3)[1] == pytest.approx(fused, rel=1e-3)


def test_print_a_trace(capsys):
    model = cnn()
    with viz.trace(model) as t:
        model(tg.rand(2, 1, 28, 28)).sum().backward()
    print(t)
    assert f"‖∂L/∂0.bias‖ = {model[0].bias.grad.norm().item():.3g}" in capsys.readouterr().out


class Same(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x = x  # a link to the step before that is not among the node's parents
        return x + 0

    @staticmethod
    def backward(ctx, upstream):
        return upstream


@pytest.mark.parametrize(
    ("step", "length", "requires_grad", "backward"),
    [
        (lambda x: x + 1, LONG, True, False),
        (lambda x: x + 1, LONG, True, True),
        (lambda x: x[:], LONG, True, True),
        (lambda x: x.t(), LONG, False, False),
        (Same.apply, LONG // 10, True, False),
    ],
    ids=["ops", "ops after backward", "views after backward", "views off the tape", "functions"],
)
def test_a_long_chain_is_freed_at_once(step, length, requires_grad, backward):
    y = x = tg.ones(1, 1, requires_grad=requires_grad)
    start = weakref.ref(x.node if requires_grad else x)
    gc.disable()
    try:
        for _ in range(length):
            y = step(y)
        if backward:
            y.backward()
            assert x.grad.item() == 1
        del x, y
        assert start() is None
    finally:
        gc.enable()
