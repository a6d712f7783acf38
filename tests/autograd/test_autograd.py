import math
import weakref

import pytest

import tinygrad_cnn as tg
from tests.tensors.support import leaf
from tinygrad_cnn import autograd


def test_derivatives_of_any_order():
    x = leaf(2.0)
    y, found = x**4, []
    for _ in range(4):
        (y,) = autograd.grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [32, 48, 48, 24] and x.grad is None


def test_grad_at_an_inner_tensor_and_at_an_unused_one():
    x, unused = leaf(2.0), leaf(1.0)
    inner = x * 3
    with pytest.raises(RuntimeError, match="allow_unused"):
        autograd.grad(inner**2, [inner, unused])
    found = autograd.grad(inner**2, [inner, x, unused], allow_unused=True)
    assert found == (12, 36, None)


def test_a_recorded_gradient_notices_a_later_edit():
    x = leaf(2.0)
    (slope,) = autograd.grad(x**3, x, create_graph=True)
    x.data += 1
    with pytest.raises(RuntimeError, match="inplace"):
        slope.backward()


def test_jacobian_and_hessian():
    x = tg.tensor([1.0, 2.0])
    assert autograd.functional.jacobian(lambda x: x * x[0], x).tolist() == [[2, 0], [2, 1]]
    assert autograd.functional.hessian(lambda x: x[0] ** 2 * x[1], x).tolist() == [[4, 2], [2, 0]]


class ScaledExp(autograd.Function):
    calls = 0

    @staticmethod
    def forward(ctx, x, y, scale):
        result = (scale * x).exp()
        ctx.save_for_backward(result, x, y)
        ctx.scale = scale
        return result, (x * y).sum(), x.argmax()

    @staticmethod
    def backward(ctx, first, second, _):
        ScaledExp.calls += 1
        result, x, y = ctx.saved_tensors
        return first * result * ctx.scale + second * y, second * x, None


class Reverse(autograd.Function):
    @staticmethod
    def forward(x):
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, g):
        return g.neg_() + 0 * ctx.saved_tensors[0]


def test_a_custom_function_to_second_order():
    inputs = [tg.randn(3, dtype=tg.float64, requires_grad=True) for _ in range(2)] + [0.5]
    assert autograd.gradcheck(ScaledExp.apply, inputs)
    assert autograd.gradgradcheck(ScaledExp.apply, inputs)
    ScaledExp.calls = 0
    first, _, position = ScaledExp.apply(*inputs)
    first.sum().backward()
    assert ScaledExp.calls == 1 and not position.requires_grad


def test_a_custom_function_checks_and_frees_what_it_saved():
    x = leaf([1.0, 2.0])
    hidden = x + 1
    y, kept = Reverse.apply(hidden), weakref.ref(hidden)
    assert "Reverse.backward(g)" in str(y.tape())
    del hidden
    (y + x * 3).sum().backward()
    assert x.grad.tolist() == [2, 2] and kept() is None

    y = Reverse.apply(x)
    x.data.zero_()
    with pytest.raises(RuntimeError, match="Reverse saved"):
        y.sum().backward()


def test_a_custom_functions_result_may_be_edited_unless_it_was_saved():
    x = leaf([1.0, -2.0])
    y = Reverse.apply(x)
    assert y.grad_fn.name() == "ReverseBackward"
    y.relu_().sum().backward()
    assert x.grad.tolist() == [-1, 0]

    class Exp(autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(result := x.exp())
            return result

    with pytest.raises(RuntimeError, match="Exp saved its result"):
        Exp.apply(x).relu_().sum().backward()


def test_a_gradient_from_the_users_code_must_be_a_tensor():
    class Forgetful(Reverse):
        @staticmethod
        def backward(ctx, g):
            return g.numpy()

    x = leaf(1.0)
    with pytest.raises(TypeError, match="Forgetful.backward must return Tensors"):
        Forgetful.apply(x).backward()
    x.register_hook(lambda g: g.item())
    with pytest.raises(TypeError, match="a hook must return a Tensor"):
        x.backward()


def test_detect_anomaly_names_the_op_and_the_line():
    x = leaf(0.0)
    with autograd.detect_anomaly(), pytest.raises(RuntimeError, match="sqrt.*test_autograd.py"):
        (x.sqrt() * 0).backward()
    (x.sqrt() * 0).backward()
    assert math.isnan(x.grad)


def test_grad_fn_can_be_followed_to_the_leaves():
    x = leaf(1.0)
    (step, _), (constant, _) = (x.exp() * 2).grad_fn.next_functions
    assert step.name() == "ExpBackward0" and constant is None
    assert step.next_functions[0][0].variable is x


def test_vjp():
    x, v = tg.tensor([1.0, 2.0]), tg.tensor([1.0, 10.0])
    value, product = tg.autograd.functional.vjp(lambda x: x**2, x, v)
    assert (value.tolist(), product.tolist(), value.requires_grad) == ([1, 4], [2, 40], False)
    _, (a, b) = tg.autograd.functional.vjp(lambda a, b: (a * 3, x), (x, x), (v, v))
    assert (a.tolist(), b.tolist()) == ([3, 30], [0, 0])
    _, slope = tg.autograd.functional.vjp(lambda x: x.pow(3).sum(), x.requires_grad_(), None, True)
    assert tg.autograd.grad(slope.sum(), x)[0].tolist() == [6, 12]


def test_once_differentiable_refuses_a_second_derivative():
    class Square(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        @tg.autograd.function.once_differentiable
        def backward(ctx, g):
            return tg.from_numpy(2 * g.numpy() * ctx.saved_tensors[0].numpy())

    x = tg.tensor([3.0], requires_grad=True)
    assert tg.autograd.grad(Square.apply(x), x)[0].item() == 6
    (slope,) = tg.autograd.grad(Square.apply(x), x, create_graph=True)
    assert slope.item() == 6
    with pytest.raises(RuntimeError, match="once_differentiable"):
        tg.autograd.grad(slope + x, x)


def test_gradcheck_is_as_strict_in_fast_mode():
    x = tg.ones(2, dtype=tg.float64, requires_grad=True)
    assert tg.autograd.gradcheck(tg.sin, x, fast_mode=True)
    assert not tg.autograd.gradcheck(lambda x: x * x.data, x, fast_mode=True, raise_exception=False)
