"""Views and in-place edits give PyTorch's values and gradients, or a clear error."""

import random

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.tensors.support import REFUSALS, assert_same, compare, leaf
from tinygrad_cnn.engine import op
from tinygrad_cnn.errors import GradientError, InputError


@op(x=lambda g: g)
def batch_innermost(x):
    """The same values, laid out as the convolution kernels leave them."""
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)


DERIVED = """a.transpose(0, -1); a.permute(*range(1, a.ndim), 0); a[0]; a[1:]; a[..., ::2]; a[None]
a.view(-1); a.reshape(-1); a.reshape(2, -1); a.flatten(1); a.contiguous(); a.squeeze(); a.detach()
a.view(a.shape); a.expand(2, *a.shape); a.chunk(2)[0]; a.clone(); a * 2; a + b; a * b; a.sin()
a.tanh(); a[[0, 0]]; a.sum(0); T.cat([a, a]); T.zeros_like(a); a.flip(0); a.to(a, copy=True)"""
EDITS = """a.add_(1); a.mul_(w); a.add_(b); a.mul_(b); a.sub_(b.sum()); a.relu_(); a.tanh_()
a.zero_(); a.copy_(b); a.clamp_(-1, 1); a.__setitem__(0, w); a.__setitem__((..., -1), b.mean())
a.__setitem__(a > 0, 0.5); a.__setitem__([0], b[0]); T.no_grad()(a.mul_)(2)
a.unsqueeze_(0)"""
STEPS = [step.strip() for step in f"{DERIVED};{EDITS}".replace("\n", ";").split(";")]


def start(T, reorder):
    x = T.tensor(np.random.default_rng(0).standard_normal((2, 3, 2)), requires_grad=True)
    w = T.tensor(1.5, dtype=T.float64, requires_grad=True)
    return [x, w], [reorder(x), x + 1, T.ones(2, 3, 2, dtype=T.float64)]


def overlap(a, b):
    """PyTorch's result is undefined when an edit reads memory that it also writes."""
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def run_program(torch, seed):
    """Take the same random steps in both libraries. False if ours refused one."""
    choose = random.Random(seed)
    our_leaves, ours = start(tg, batch_innermost)
    their_leaves, theirs = start(torch, torch.clone)
    for _ in range(choose.randint(2, 10)):
        step = choose.choice(STEPS)
        i, j = choose.choice([-1, -1, *range(len(ours))]), choose.randrange(len(ours))
        if step in EDITS and "b" in step.replace("sub_", "") and overlap(theirs[i], theirs[j]):
            continue
        try:
            made = eval(step, {"T": torch, "a": theirs[i], "b": theirs[j], "w": their_leaves[1]})
        except REFUSALS:
            continue
        try:
            mine = eval(step, {"T": tg, "a": ours[i], "b": ours[j], "w": our_leaves[1]})
        except (GradientError, InputError):
            return False
        if step in DERIVED:
            theirs.append(made), ours.append(mine)
    assert_same([t.detach() for t in ours], [t.detach() for t in theirs])

    def gradients(T, tensors, leaves):
        total = sum((t * T.arange(t.numel()).view(t.shape).double().cos()).sum() for t in tensors)
        return T.autograd.grad(total + sum(x.sum() for x in leaves), leaves)

    try:
        expected = gradients(torch, theirs, their_leaves)
    except RuntimeError:
        return True
    try:
        found = gradients(tg, ours, our_leaves)
    except GradientError:
        return False
    assert_same(found, expected)
    return True


@pytest.mark.filterwarnings("ignore:Use of .* on expanded tensors")
def test_random_programs(torch):
    finished = [run_program(torch, seed) for seed in range(2500)]
    assert np.mean(finished) > 0.95


def test_an_ignored_result_is_still_differentiated():
    x, scale = leaf([1.0, -2.0, 3.0]), leaf(2.0)
    y = x * 1
    y[1:].mul_(scale)
    y[0] = scale**2
    y.relu_()
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist(), scale.grad.item()) == ([4, 0, 6], [0, 0, 2], 7)


def test_an_earlier_view_follows_its_base():
    base, value = tg.zeros(2, 2), leaf(3.0)
    row = base[0]
    base += value
    row.sum().backward()
    assert value.grad.item() == 2


def test_a_leaf_is_edited_only_under_no_grad():
    p = alias = leaf([1.0, 2.0])
    with pytest.raises(RuntimeError, match="no_grad"):
        p -= 1
    with tg.no_grad():
        p -= 1
    p.data -= 1
    p.data.add_(0.5)
    assert p is alias and p.is_leaf and p.requires_grad and p.tolist() == [-0.5, 0.5]


@pytest.mark.parametrize(
    "edit", ["y.add_(1)", "y[0].zero_()", "y.detach().mul_(2)", "y.data.neg_()"]
)
def test_editing_a_saved_value_names_the_op_that_saved_it(edit):
    y = leaf([1.0, 2.0]) + 1
    loss = y.sin().sum()
    eval(edit)
    with pytest.raises(RuntimeError, match="sin saved `x`"):
        loss.backward()


def test_the_kernels_layout_is_never_seen():
    y = batch_innermost(tg.arange(24.0).view(2, 3, 4))
    assert y.is_contiguous() and y.contiguous() is y and y.stride() == (12, 4, 1)
    y.view(-1)[5] = -1
    assert y[0, 1, 1] == -1
    assert batch_innermost(y).numpy().flags.c_contiguous

    shared = batch_innermost(y)
    row, flat = shared[0], shared.view(-1)
    flat[4] = 7
    row[0] = 1
    assert shared[0, :2, 0].tolist() == flat[[0, 4]].tolist() == row[:2, 0].tolist() == [1, 7]


@pytest.mark.parametrize(
    "layer",
    [
        lambda T, x: T.nn.functional.linear(x[0, 0].T, x[0, 1].T),
        lambda T, x: T.nn.functional.linear(x.mT, x[0, 1].T),
        lambda T, x: T.nn.functional.conv2d(x.mT, x[..., :2, :2]),
        lambda T, x: T.nn.functional.conv_transpose2d(x.mT, x),
        lambda T, x: (x.permute(0, 3, 1, 2) * 2).sum((2, 3), keepdim=True),
    ],
)
def test_flattening_a_result_of_transposed_inputs_gives_a_view(torch, layer):
    def edit_through_the_view(T, x):
        result = layer(T, x)
        result.flatten(1).mul_(2)
        return result

    assert compare(torch, edit_through_the_view, np.arange(48.0).reshape(2, 2, 3, 4) / 48)


def test_a_channels_last_convolution_is_not_taken_for_contiguous():
    result = tg.nn.Conv2d(2, 3, 1)(tg.ones(2, 4, 4, 2).permute(0, 3, 1, 2))
    with pytest.raises(RuntimeError, match="clone"):
        result.flatten(1).mul_(2)  # PyTorch edits a copy here


def test_a_view_keeps_its_history_when_its_base_is_detached():
    x = leaf([1.0, 2.0])
    base = x * 3
    first = base[0]
    base.detach_()
    first.backward()
    assert x.grad.tolist() == [3, 0]


def test_numpy_memory_is_shared_both_ways():
    array = np.zeros(2, "f4")
    tensor = tg.from_numpy(array)
    tensor += 1
    array += 1
    tensor.numpy()[0] = 5
    assert array.tolist() == tensor.tolist() == [5, 2]


@pytest.mark.parametrize("write", ["np.multiply(c, 5, out=c)", "np.add.at(c, [0], 5)"])
def test_a_write_by_a_numpy_function_counts_as_an_edit(write):
    c = tg.ones(2)
    loss = (leaf([1.0, 2.0]) * c).sum()
    eval(write)
    assert c[0] > 1
    with pytest.raises(RuntimeError, match="mul saved"):
        loss.backward()


def test_numpy_functions_take_operands_that_a_tensor_does_not():
    ones = tg.ones(2)
    assert np.add([1, 2], ones).tolist() == np.add(np.uint32([1, 2]), ones).tolist() == [2, 3]
    assert np.matmul(np.eye(2), ones).tolist() == [1, 1]


def test_a_view_whose_base_was_given_new_data():
    base = leaf([1.0, 2.0]) * 1
    view = base[:1]
    base.data = base.data.clone()
    assert (view.unsqueeze_(0) * 2).tolist() == [[2]]
    view = base[:1]
    base.mul_(2)
    base.data = base.data.clone()
    with pytest.raises(RuntimeError, match="clone"):
        view.sum()


def test_a_subclass_cannot_override_what_is_never_called():
    with pytest.raises(TypeError, match="__torch_function__"):
        type("Logged", (tg.Tensor,), {"__torch_function__": print})


@pytest.mark.parametrize("through_a_view", [False, True])
def test_a_later_row_is_a_view_like_the_first(through_a_view):
    base, w = tg.ones(3, 2), tg.tensor(5.0, requires_grad=True)
    first, second, third = base.view(3, 1, 2) if through_a_view else base
    second.mul_(w)
    assert base.tolist() == [[1, 1], [5, 5], [1, 1]] and third.requires_grad
    (first + base[1] + third).sum().backward()
    assert w.grad == 2
