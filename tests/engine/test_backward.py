"""The backward pass, on the cases that autograd engines are known to get wrong."""

import gc
import math
import weakref

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.tensors.support import leaf
from tinygrad_cnn.engine import op


@pytest.mark.parametrize("differentiate", [True, False])
def test_a_long_chain_needs_no_recursion(differentiate):
    x = y = leaf(0.0)
    for _ in range(100_000):
        y = y + 1
    if differentiate:
        y.backward()
        assert x.grad.item() == 1
    first = weakref.ref(x.node)
    del x, y
    assert first() is None


def test_paths_that_meet_are_summed_once():
    x = leaf(3.0)
    h = x * x
    (h * h + h).backward()
    assert x.grad.item() == 114

    x = y = leaf(1.0)
    for _ in range(50):
        y = y + y
    y.backward()
    assert x.grad.item() == 2**50


def test_a_second_pass_needs_retain_graph():
    x = leaf(2.0)
    y = x * 3 * 5
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 30
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert x.grad.item() == 30


def test_steps_that_save_nothing_can_be_walked_again():
    x = leaf([1.0, 2.0])
    column = x.view(2, 1) + 1
    for _ in range(2):
        (column * 3).sum().backward()
    assert x.grad.tolist() == [6, 6]


def test_gradients_share_no_memory():
    a, b, seed = leaf([1.0, 2.0]), leaf([3.0, 4.0]), tg.ones(2)
    total = a + b
    total.retain_grad()
    total.backward(seed)
    (a * 2).sum().backward()
    total.grad.zero_()
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([3, 3], [1, 1], [1, 1])


@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
def test_a_gradient_is_writable_and_in_c_order(shape):
    x = tg.ones(shape, requires_grad=True)
    x.t().sum().backward()
    assert x.grad.array.flags.c_contiguous
    assert x.grad.mul_(2).sum() == 2 * x.numel()


def test_repeated_indices_add_up():
    x = leaf([1.0, 2.0, 3.0])
    x[[2, 0, 2, 2]].sum().backward()
    assert x.grad.tolist() == [1, 0, 3]


@pytest.mark.parametrize("convert", [lambda array: array, tg.from_numpy])
def test_the_callers_arrays_may_change_before_backward(convert):
    x, factors, index = leaf([1.0, 1.0]), np.array([2, 3], "f4"), np.array([1])
    loss = (x * convert(factors))[convert(index)].sum()
    factors[:], index[:] = 0, 0
    loss.backward()
    assert x.grad.tolist() == [0, 3]


def test_activations_go_without_the_cycle_collector():
    x, total = leaf([1.0, 2.0]), 0
    gc.disable()
    try:
        for differentiate in (False, True):
            hidden = x.exp()
            kept = weakref.ref(hidden.array)
            loss = (hidden * hidden).sum()
            if differentiate:
                loss.backward()
                total += loss
            del hidden, loss
            assert kept() is None
    finally:
        gc.enable()
    assert [step.op for step in total.tape()] == ["exp", "mul", "sum", "add"]


def test_only_what_a_running_rule_reads_is_saved():
    hidden = leaf([1.0]) + 1
    kept, product = weakref.ref(hidden.array), hidden * tg.ones(1)
    del hidden
    assert kept() is None and product.requires_grad


def test_numpy_on_the_left_never_loses_the_graph():
    x = leaf([1.0, 2.0])
    (np.ones(2, "f4") - x + np.float64(3) * x + np.ones((1, 2), "f4") @ x).sum().backward()
    assert x.grad.tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="detach"):
        np.exp(x)


@pytest.mark.parametrize(
    ("expression", "value", "gradient"),
    [
        ("x.sigmoid()", [-1000, 1000], [0, 0]),
        ("x.softmax(0)", [-1000, 1000], [0, 0]),
        ("x**0 + x**2 + x.abs()", [0, 0], [0, 0]),
        ("x.norm() + x.std()", [0, 0], [0, 0]),
        ("x.max()", [7, 7], [0.5, 0.5]),
        ("x.max(0).values", [7, 7], [1, 0]),
        ("x.prod()", [0, 5], [5, 0]),
        ("x.mean() / np.sqrt(4)", [1, 2], [0.25, 0.25]),
    ],
)
def test_singular_points_and_ties(expression, value, gradient):
    x = leaf(value)
    y = eval(expression)
    y.sum().backward()
    assert y.isfinite().all() and y.dtype is x.grad.dtype is tg.float32
    assert x.grad.tolist() == gradient


def test_relu_does_not_hide_nan():
    np.testing.assert_equal(tg.tensor([math.nan, -math.inf, 2]).relu().numpy(), [math.nan, 0, 2])


def test_hooks_see_and_replace_a_gradient():
    x, seen = leaf([1.0, 2.0]), []
    y = x * 3
    y.register_hook(lambda g: seen.append(g.tolist()))
    with y.register_hook(lambda g: g * 2):
        y.sum().backward(retain_graph=True)
    y.sum().backward()
    assert seen == [[1, 1], [1, 1]] and x.grad.tolist() == [9, 9]


def test_a_frozen_leaf_gets_nothing_and_keeps_its_hooks():
    x, w = leaf(2.0), leaf(3.0)
    w.register_hook(lambda g: g * 10)
    y = x * w
    w.requires_grad = False
    y.backward(retain_graph=True)
    assert w.grad is None
    w.requires_grad = True
    y.backward(inputs=[w])
    assert (x.grad.item(), w.grad.item()) == (3, 20)


def test_a_rule_of_the_wrong_shape_is_named():
    @op(x=lambda g: g[:1])
    def faulty(x):
        return x + 0

    with pytest.raises(RuntimeError, match=r"faulty returned a gradient of shape \(1,\)"):
        faulty(leaf([1.0, 2.0])).sum().backward()


def test_the_tape_lists_steps_and_rules_before_and_after_backward():
    w, x = leaf(3.0), leaf(2.0)
    loss = (w * x + x).exp()
    before = str(loss.tape())
    loss.backward()
    assert str(loss.tape()) == before
    assert [step.op for step in loss.tape()] == ["mul", "add", "exp"]
    assert [target for target, _ in loss.tape()[0].rules] == ["x1", "x2"]
    assert "t2 = t1 + x2" in before
    assert "Nothing was recorded" in str(tg.ones(1).tape())


def test_a_seed_may_be_a_grad_that_the_pass_adds_to():
    x, w = leaf([1.0]), leaf([1.0])
    (x + w).sum().backward()
    (x + w).backward(w.grad)
    assert x.grad.item() == w.grad.item() == 2


def test_a_later_pass_keeps_the_graph_of_a_grad():
    x = leaf([1.0, 2.0])
    (x**3).sum().backward(create_graph=True)
    (x * 2).sum().backward()
    assert tg.autograd.grad((x.grad * x).sum(), x)[0].tolist() == [11, 38]


def test_a_users_op_shares_no_memory_with_its_inputs():
    reverse = op(x=lambda g: -g)(lambda x: x)
    scale = op(x=lambda g, by: g * by)(lambda x, by: x * by)
    x, c, by = leaf([1.0]), tg.ones(1), np.full(1, 2, "f4")
    y = scale(x * reverse(c), by)
    c[0], by[0] = 9, 9
    y.backward()
    assert x.grad.item() == 2
    assert tg.autograd.grad(scale(x, np.float32(3)), x, create_graph=True)[0].item() == 3


def test_a_users_op_keeps_its_wider_and_integer_inputs_beside_float16():
    half, pick = tg.ones(2).half(), op()(lambda x, index: x[index])
    assert pick(half, tg.tensor([1])).tolist() == [1]
    assert (
        op(a=lambda g, b: g * b)(lambda a, b: a * b)(half, tg.tensor([1e5])).tolist() == [1e5] * 2
    )


def test_a_parameter_cannot_hide_a_rules_own_names():
    with pytest.raises(TypeError, match="out.*rename"):
        op(x=lambda g, out: g * out)(lambda x, out: x * out)
