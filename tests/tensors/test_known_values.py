"""Corner cases of arithmetic and arguments, with the right values written out."""

from math import inf, nan

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.tensors.support import leaf

NAMES = {**vars(tg), "np": np, "leaf": leaf}


@pytest.mark.parametrize(
    ("expression", "value", "dtype"),
    [
        ("full((1000, 2), 5.).half().sum(0)", [5000, 5000], tg.half),
        ("full((1000, 2), 5.).half().cumsum(0)[-1]", [5000, 5000], tg.half),
        ("(arange(-20, 20) / 10).histc(10, -0.3, 0.7)", [1, 1, 1, 1, 1, 1, 1, 1, 1, 2], tg.float),
        ("(arange(11) / 10).histogram(10).hist", [1, 1, 1, 1, 1, 1, 1, 1, 1, 2], tg.float),
        ("tensor([1e9, 1e9]).histc(3)", [0, 2, 0], tg.float),
        ("tensor([1, 1 + 1e-7]).histc(3)", [1, 0, 1], tg.float),
        ("sinh(tensor([0, 1, -2]))", [0, 1.1752012, -3.6268604], tg.float),
        ("cosh(tensor([0, 1, -2]))", [1, 1.5430806, 3.7621957], tg.float),
        ("tensor(zeros(4, 5).double()[1].untyped_storage().nbytes())", 160, tg.long),
        ("tensor(zeros(4, 5)[1].clone().untyped_storage().nbytes())", 20, tg.long),
        ("ones(70_000).half().mean()", 1, tg.half),
        ("(ones(1, 3000).half() @ ones(3000, 1).half())", [[3000]], tg.half),
        ("tensor(30000.).half() / 70000", 0.4285, tg.half),
        ("tensor([30000.]).half() / tensor(70000)", [0.4285], tg.half),
        ("tensor([30000.]).half().mul_(1e-9 * 1000)", [0.03], tg.half),
        ("tensor([300., -300.]).half().std()", 424.2, tg.half),
        ("tensor([3000., 4000.]).half().norm()", 5000, tg.half),
        ("zeros(70_000).half().logsumexp(0)", 11.156, tg.half),
        ("tensor([-6e4]).half().lerp(tensor([6e4]).half(), 0.75)", [3e4], tg.half),
        ("tensor([1., 2.]).clamp(min=tensor([nan, 0.]))", [nan, 2], tg.float),
        ("tensor([1., 2., nan]).clamp(max=tensor([nan, 0., 0.]))", [nan, 0, nan], tg.float),
        ("tensor([-inf, -0., 4.]).rsqrt()", [nan, -inf, 0.5], tg.float),
        ("tensor([-inf, -0.]) ** -0.5", [nan, -inf], tg.float),
        ("div(tensor([-7, 7]), 2, rounding_mode='trunc')", [-3, 3], tg.long),
        ("ones(1, 1, 3).squeeze(())", [[[1, 1, 1]]], tg.float),
        ("bincount(tensor([0, 0, 2]), tensor([1, 2, 3]))", [3, 0, 3], tg.double),
        ("arange(0, 2.5, dtype=int64)", [0, 1], tg.long),
        ("linspace(4.3, -3, 50, dtype=int64)[:4]", [4, 3, 3, 3], tg.long),
        ("arange(2).view(1, 2).movedim((0, 1), (1, 0))", [[0], [1]], tg.long),
        ("unique(tensor([2, 1, 2]), dim=None)", [1, 2], tg.long),
        ("unique(tensor([[2, 1], [0, 3], [2, 1]]), dim=0)", [[0, 3], [2, 1]], tg.long),
        ("arange(2).float(memory_format=contiguous_format)", [0, 1], tg.float),
        ("sum(input=ones(2, 3), axis=1)", [3, 3], tg.float),
        ("pow(0.1, ones(1).double()) - 0.1", [0], tg.double),
        ("where(tensor([True, False]), 1, 2.5)", [1, 2.5], tg.float),
    ],
)
def test_value(expression, value, dtype):
    result = eval(expression, NAMES)
    assert result.dtype is dtype and result.shape == np.shape(value)
    np.testing.assert_allclose(result.numpy(), value, rtol=1e-3)


@pytest.mark.parametrize(
    ("expression", "gradient"),
    [
        ("div(x, 0, rounding_mode='trunc')", [0, 0]),
        ("div(1, x * 0, rounding_mode='floor')", [0, 0]),
        ("normal(x, 1.)", [0, 0]),
        ("normal(0., x)", [0, 0]),
        ("bernoulli(x / 2)", [0, 0]),
        ("x.half().expand(3000, 2)", [3000, 3000]),
        ("x.half() + zeros(3000, 2).half()", [3000, 3000]),
        ("x.half().repeat(3000)", [3000, 3000]),
        ("x.half()[zeros(3000).long()]", [3000, 0]),
    ],
)
def test_gradient(expression, gradient):
    x = leaf([1.0, 2.0])
    y = eval(expression, NAMES | {"x": x})
    y.backward(tg.ones_like(y))
    assert x.grad.tolist() == gradient


def test_anything_that_numpy_can_read_makes_a_tensor():
    class Series:
        def __array__(self, dtype=None, copy=None):
            return np.array([1.5, 2.5])

    assert tg.tensor(Series()).dtype is tg.float64 and tg.Tensor(Series()).tolist() == [1.5, 2.5]


def test_adding_a_tensor_to_an_array_in_place_changes_the_array():
    array = np.zeros((2, 2))
    for row in array:
        row += tg.tensor([1.0, 2.0])
        row *= tg.tensor(2)
    assert array.tolist() == [[2, 4], [2, 4]]
    with pytest.raises(RuntimeError, match="detach"):
        array -= leaf([1.0, 2.0])
    assert array.tolist() == [[2, 4], [2, 4]]


@pytest.mark.parametrize(
    "call",
    ["exp(y)", "x + y", "x.mul(y)", "x @ y", "cat([x, y])", "zeros_like(y)", "x[:].copy_(y)"],
)
def test_a_pytorch_tensor_is_called_by_its_name(call):
    y = type("Tensor", (), {"__torch_function__": None})()
    with pytest.raises(TypeError, match="got one of PyTorch's"):
        eval(call, NAMES | {"x": tg.ones(2), "y": y})
