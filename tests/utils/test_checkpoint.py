import gc
import tracemalloc

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.utils.checkpoint import checkpoint, checkpoint_sequential


def plainly(function, *args, **kwargs):
    return function(*args, **kwargs)


def results(call, order):
    tg.manual_seed(0)
    block = nn.Sequential(nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(True))
    block.append(nn.Dropout())
    x = tg.randn(3, 2, 4, 4)
    outside = block[0](x)  # made by the same weights

    def part(x, *, scale):
        y = call(block, x) * outside
        y[:, 0] *= y[:, 1].clone().sin()
        return {"out": y.tanh() * scale, "unused": y.exp(), "number": 3}

    loss = call(part, x, scale=2)["out"].square().sum() * tg.rand(())
    if order == 2:
        loss = tg.autograd.grad(loss, block[0].weight, create_graph=True)[0].square().sum()
    loss.backward()
    return [parameter.grad.tolist() for parameter in block.parameters()], tg.rand(1).item()


@pytest.mark.parametrize("order", [1, 2])
def test_gradients_and_random_numbers_are_those_of_a_plain_call(order):
    assert results(checkpoint, order) == results(plainly, order)


def test_it_keeps_only_each_parts_input_and_needs_no_cycle_collector():
    model = nn.Sequential(*(nn.Tanh() for _ in range(20)))
    x = tg.randn(2**13, dtype=tg.float64, requires_grad=True)
    gc.disable()
    tracemalloc.start()
    try:
        y = checkpoint_sequential(model, 4, x)
        assert tracemalloc.get_traced_memory()[0] < 9.5 * 2**16  # 3 inputs, and the last 5 layers
        y.sum().backward()
        del y
        assert tracemalloc.get_traced_memory()[0] < 1.5 * 2**16
    finally:
        tracemalloc.stop()
        gc.enable()
    assert x.grad.equal(tg.autograd.grad(model(x).sum(), x)[0])


@pytest.mark.parametrize("edited", ["input", "weight"])
def test_an_edit_before_backward_is_refused(edited):
    layer, x = nn.Linear(2, 2), tg.ones(2)
    y = checkpoint(lambda x: layer(x * 2).tanh(), x)
    with tg.no_grad():
        (x if edited == "input" else layer.bias).add_(1)
    with pytest.raises(GradientError, match="modified in place"):
        y.sum().backward()


@pytest.mark.parametrize("segments", [0, -1])
def test_too_few_segments_are_refused(segments):
    with pytest.raises(InputError, match="segments must be positive"):
        checkpoint_sequential([tg.exp, tg.sin], segments, tg.ones(1))


def test_a_function_that_changes_is_refused():
    steps = [tg.exp, tg.sin]
    y = checkpoint(lambda x: steps.pop()(x), tg.ones((), requires_grad=True))
    with pytest.raises(GradientError, match="other steps"):
        y.backward()


def test_a_view_of_a_tensor_that_was_edited_before():
    x = tg.tensor([[1.0, -2.0], [3.0, 4.0]], requires_grad=True)
    h = x * 1
    row = h[0]
    h.relu_()
    checkpoint(tg.sin, row).sum().backward()
    assert x.grad.flatten().tolist() == pytest.approx([0.5403023, 0, 0, 0])  # cos(1)
