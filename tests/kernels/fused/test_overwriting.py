"""A kernel writes over an input only when nobody can tell."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.fused.runtime import buffers

SHAPE = 16, 3, 4, 4
LAYERS = {
    "relu": nn.ReLU,
    "relu in place": lambda: nn.ReLU(inplace=True),
    "silu": nn.SiLU,
    "batch norm": lambda: nn.BatchNorm2d(3),
    "group norm": lambda: nn.GroupNorm(1, 3),
}


def chain(layer, conv, x):
    return conv(layer(conv(x))).sum(), []


def two_parents_get_one_gradient(layer, conv, x):
    return conv(layer(conv(x)) + layer(conv(x * 2))).sum(), []


def one_parent_gets_a_view_of_it(layer, conv, x):
    return conv(conv(x).mT + layer(conv(x * 2))).sum(), []


def the_layer_gets_a_view_of_it(layer, conv, x):
    return conv(conv(x) + layer(conv(x * 2)).mT.mT).sum(), []


def it_is_retained(layer, conv, x):
    hidden = layer(conv(x))
    hidden.retain_grad()
    return conv(hidden).sum(), [hidden]


def the_input_needs_no_gradient(layer, conv, x):
    return conv(layer(conv(x).detach())).sum() + x.sum(), []


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    "graph",
    [
        chain,
        two_parents_get_one_gradient,
        one_parent_gets_a_view_of_it,
        the_layer_gets_a_view_of_it,
        it_is_retained,
        the_input_needs_no_gradient,
    ],
)
def test_gradients_are_those_of_the_definitions(graph, name):
    def gradients(mode):
        tg.manual_seed(0)
        layer, conv, x = LAYERS[name](), nn.Conv2d(3, 3, 3, padding=1), tg.randn(SHAPE)
        with use_kernels(mode):
            loss, kept = graph(layer, conv, x.requires_grad_())
            loss.backward(retain_graph=True)
            loss.backward()
        return [t.grad.numpy() for t in (x, conv.weight, *layer.parameters(), *kept)]

    for fused, plain in zip(gradients("fused"), gradients("numpy"), strict=True):
        np.testing.assert_allclose(fused, plain, atol=1e-4 * np.abs(plain).max())


@pytest.fixture
def fused():
    with use_kernels("fused"):
        yield


@pytest.mark.parametrize(("name", "count"), [*zip(LAYERS, [1, 2, 1, 1, 1], strict=True)])
def test_a_plain_chain_does_write_over(fused, monkeypatch, name, count):
    answers, is_spare = [], buffers.is_spare
    monkeypatch.setattr(buffers, "is_spare", lambda a: answers.append(is_spare(a)) or answers[-1])
    chain(LAYERS[name](), nn.Conv2d(3, 3, 1), tg.randn(SHAPE))[0].backward()
    assert sum(answers) == count


@pytest.mark.parametrize("name", LAYERS)
def test_a_recorded_backward_pass_keeps_its_gradients(fused, name):
    layer, conv, x = LAYERS[name](), nn.Conv2d(3, 3, 1), tg.randn(SHAPE).requires_grad_()
    inputs, loss = [x, *layer.parameters()], chain(layer, conv, x)[0]
    recorded = tg.autograd.grad(loss, inputs, create_graph=True)
    tg.testing.assert_close(recorded, tg.autograd.grad(loss, inputs), atol=1e-4, rtol=1e-4)


def test_the_users_seed_is_left_alone(fused):
    conv, x = nn.Conv2d(3, 3, 1), tg.randn(SHAPE)
    seed = conv(x).detach()
    before = seed.clone()
    conv(x).relu().backward(seed)
    assert tg.equal(seed, before)


def test_relu_in_place_leaves_a_trace_its_input(fused):
    model = nn.Sequential(nn.Conv2d(3, 3, 1), nn.ReLU(inplace=True))
    with viz.trace(model) as trace:
        model(tg.randn(SHAPE)).sum().backward()
    assert trace.value(model[1]).min() < 0


def test_relu_in_place_on_a_saved_result_is_still_refused(fused):
    hidden = nn.Conv2d(3, 3, 1)(tg.randn(SHAPE)).sigmoid().relu_()
    with pytest.raises(GradientError, match="inplace"):
        hidden.sum().backward()
