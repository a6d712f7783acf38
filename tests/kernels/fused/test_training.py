"""What the pool and the buffers promise, seen from a training loop."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.kernels.layouts import normal
from tinygrad_cnn import nn
from tinygrad_cnn.kernels import dispatch
from tinygrad_cnn.kernels.fused.runtime import buffers, compiler

IMAGES = normal((40, 3, 16, 16))


def network():
    tg.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1024, 32), nn.ReLU(), nn.Linear(32, 10)),
    )


def train(model, batches):
    """Return all the weights after one step for each batch size."""
    optimizer = tg.optim.Adam(model.parameters())
    for size in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(tg.tensor(IMAGES[:size])), tg.arange(size) % 10
        ).backward()
        optimizer.step()
    return np.concatenate([p.detach().numpy().ravel() for p in model.parameters()])


@pytest.fixture(autouse=True)
def defaults(monkeypatch):
    monkeypatch.setattr(dispatch.settings, "threads", None)
    monkeypatch.setattr(dispatch.settings, "kernels", "auto")


def test_results_repeat_to_the_bit_on_any_number_of_threads():
    tg.set_num_threads(1)
    expected = train(network(), [40, 33, 7])
    for count in 2, 3:
        tg.set_num_threads(count)
        np.testing.assert_array_equal(train(network(), [40, 33, 7]), expected)


def test_trainings_in_several_python_threads_do_not_disturb_each_other():
    batches = [40, 33, 7] * 5
    expected = train(network(), batches)
    with ThreadPoolExecutor(3) as executor:
        for weights in executor.map(train, [network() for _ in range(3)], [batches] * 3):
            np.testing.assert_array_equal(weights, expected)


def test_results_that_the_user_holds_outlive_later_steps():
    model = network()
    held = [model[:depth](tg.tensor(IMAGES)).detach().numpy()[::2] for depth in range(1, 7)]
    copies = [array.copy() for array in held]
    train(model, [40] * 3)
    for array, copy in zip(held, copies, strict=True):
        np.testing.assert_array_equal(array, copy)


def test_memory_stays_flat_while_the_batch_size_changes(monkeypatch):
    model, batches = network(), list(range(1, 41, 3))
    train(model, batches)
    monkeypatch.setattr(buffers, "store", buffers.Store())
    used = []
    tracemalloc.start()
    for repeats in 2, 6:
        train(model, batches * repeats)
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < IMAGES.nbytes


def test_new_shapes_compile_nothing(monkeypatch):
    train(network(), [40])
    monkeypatch.setattr(compiler.DiskCache, "load_overload", lambda *_: pytest.fail("compiling"))
    assert np.isfinite(train(network(), [1, 2, 7, 16, 39])).all()
