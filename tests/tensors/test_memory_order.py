"""The kernels' order in memory never shows: not in arrays that leave, and not in what is shared."""

import copy
import io
import pickle
import random

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.tensors.test_editing import STEPS, batch_innermost
from tinygrad_cnn import nn
from tinygrad_cnn.kernels.dispatch import use_kernels

F = nn.functional

LAYERS = {
    "linear": lambda x: nn.Linear(10, 24)(x.flatten(0, 2)),
    "matmul": lambda x: x.flatten(0, 2) @ tg.ones(10, 24),
    "conv1d": lambda x: nn.Conv1d(8, 9, 3)(x.flatten(2)),
    "conv2d": lambda x: nn.Conv2d(8, 9, 3, padding=1)(x),
    "depthwise": lambda x: nn.Conv2d(8, 8, 3, groups=8)(x),
    "transposed": lambda x: nn.ConvTranspose2d(8, 3, 4, 2, 1)(x),
    "max_pool": lambda x: F.max_pool2d(x, 2),
    "pool_indices": lambda x: F.max_pool2d(x, 2, return_indices=True)[1],
    "avg_pool": lambda x: F.avg_pool2d(x, 2),
    "interpolate": lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
    "batch_norm": lambda x: nn.BatchNorm2d(8)(batch_innermost(x)),
    "group_norm": lambda x: nn.GroupNorm(2, 8)(batch_innermost(x)),
    "activations": lambda x: F.silu(F.dropout(batch_innermost(x)).relu() + 1),
    "softmax": lambda x: batch_innermost(x).softmax(1),
    "sums": lambda x: batch_innermost(x).sum(1).cumsum(1),
    "cat": lambda x: tg.cat([batch_innermost(x)] * 2, 1),
    "pad": lambda x: F.pad(batch_innermost(x), (1, 1)),
    "col2im": lambda x: tg.col2im(tg.im2col(x, 2, 2), x.shape, 2, 2),
    "im2col": lambda x: tg.im2col(x, 2, 2),
}
EXITS = {
    "numpy": lambda y: y.detach().numpy(),
    "force": lambda y: y.numpy(force=True),
    "asarray": lambda y: np.asarray(y.data),
    "contiguous": lambda y: y.detach().contiguous().numpy(),
    "flattened": lambda y: y.flatten(1).detach().numpy().reshape(y.shape),
    "slice": lambda y: y[:].detach().numpy(),
}


@pytest.mark.parametrize("kernels", ["numpy", "fused"])
@pytest.mark.parametrize("layer", LAYERS)
def test_an_array_that_leaves_is_in_c_order_and_shares_the_memory(layer, kernels):
    for leave in EXITS.values():
        with use_kernels(kernels):
            y = LAYERS[layer](tg.randn(5, 8, 6, 10))
        values, earlier_view = y.tolist(), y[1]
        array = leave(y)
        assert y.is_contiguous() and array.flags.c_contiguous and array.tolist() == values
        array.reshape(-1)[:] = 0
        assert not y.any() and not earlier_view.any()


def test_files_and_copies_hold_the_claimed_order():
    y, file = batch_innermost(tg.arange(24.0).view(2, 3, 4)), io.BytesIO()
    tg.save({"y": y, "row": y[1]}, file)
    file.seek(0)
    for twin in tg.load(file)["y"], copy.deepcopy(y), pickle.loads(pickle.dumps(y)), tg.tensor(y):
        assert twin.numpy().tobytes(order="A") == np.arange(24, dtype="f4").tobytes()


def test_gradients_that_leave_are_in_c_order():
    x, seen = tg.randn(5, 8, 6, 10, requires_grad=True), []
    y = nn.Conv2d(8, 9, 3)(x)
    y.retain_grad()
    y.register_hook(seen.append)
    with use_kernels("fused"):
        F.max_pool2d(y, 2).sum().backward()
    assert all(g.numpy().flags.c_contiguous for g in (x.grad, y.grad, *seen))


def test_a_result_of_permuted_input_leaves_in_the_order_that_it_claims():
    images = tg.randn(5, 6, 10, 8).permute(0, 3, 1, 2)
    with use_kernels("fused"):
        y = nn.Conv2d(8, 9, 3)(images).relu().detach()
    assert y.stride() == (288, 1, 72, 9) and not y.is_contiguous()
    assert y.numpy().strides == (1152, 4, 288, 36)


MORE = ["a.detach().numpy().__imul__(2)", "a.detach().numpy().reshape(-1).fill(3)", "a.data"]


def run_program(seed, reorder):
    """What a random program of views, edits and exports leaves behind, refusals included."""
    choose, x = random.Random(seed), tg.randn(2, 3, 2, generator=tg.Generator())
    w = tg.tensor(1.5, requires_grad=True)
    tensors, log = [reorder(x), reorder(x * w), tg.ones(2, 3, 2)], []
    for _ in range(choose.randint(2, 10)):
        step, a, b = choose.choice(STEPS + 3 * MORE), *choose.choices(tensors, k=2)
        try:
            made = eval(step, {"T": tg, "a": a, "b": b, "w": w})
        except (RuntimeError, IndexError, ValueError) as error:
            made = type(error)
        (tensors if tg.is_tensor(made) else log).append(made if made is not None else 0)
    arrays = [t.numpy(force=True) for t in tensors]
    for tensor, array in zip(tensors, arrays, strict=True):
        steps = [(n, s // array.itemsize) for n, s in zip(array.shape, array.strides, strict=True)]
        assert all(n == 1 or s == tensor.stride(i) for i, (n, s) in enumerate(steps) if array.size)
    sharing = [[np.shares_memory(a, b) for a in arrays] for b in arrays]
    refusals = [entry for entry in log if isinstance(entry, type)]
    return refusals, sharing, np.concatenate([a.ravel() for a in arrays])


def test_random_programs_cannot_tell_the_order_that_a_kernel_chose():
    for seed in range(1500):
        *found, values = run_program(seed, batch_innermost)
        *expected, plain_values = run_program(seed, tg.clone)
        assert found == expected and np.allclose(values, plain_values, atol=1e-5), seed


@pytest.mark.parametrize("reorder", [tg.clone, batch_innermost])
def test_a_deep_copy_keeps_views_tied(reorder):
    module = nn.Module()
    module.register_buffer("whole", reorder(tg.zeros(2, 3)))
    module.register_buffer("column", module.whole[:, 1])
    module.alias = module.whole.detach().t()
    twin = copy.deepcopy(module)
    twin.whole += tg.arange(6.0).view(2, 3)
    assert twin.column.tolist() == twin.alias[1].tolist() == [1, 4]
    assert twin.alias.stride() == (1, 3) and not module.whole.any()
    twin.column.zero_()
    assert twin.whole.tolist() == [[0, 0, 2], [3, 0, 5]]


def test_a_deep_copy_of_a_numpy_view_has_its_values():
    array = np.arange(12.0).reshape(3, 4)
    for view in array[:, ::2], array[::-1], array.T, np.broadcast_to(array[0], (2, 4)), array[:0]:
        tensor = tg.from_numpy(view)
        twins = copy.deepcopy([tensor, tensor[1:], tensor.t()])
        assert [t.tolist() for t in twins] == [view.tolist(), view[1:].tolist(), view.T.tolist()]


def test_a_deep_copy_of_one_row_does_not_copy_the_others():
    row = copy.deepcopy(tg.ones(1000, 3)[7])
    assert row.tolist() == [1, 1, 1] and row.array.base is None
