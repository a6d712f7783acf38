"""Unusual attributes of a module: hidden methods, plain lists of layers, computed buffers."""

import copy

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError


@pytest.mark.parametrize("name", ["modules", "children", "buffers", "parameters", "type", "to"])
def test_an_attribute_may_hide_a_method(name):
    source, net = nn.Sequential(nn.Linear(1, 1)), nn.Sequential(nn.Linear(1, 1))
    for module in (net, net[0]):
        setattr(module, name, [1, 2])
    net.load_state_dict(source.state_dict())
    assert net.state_dict()["0.bias"] == dict(net.named_parameters())["0.bias"] == source[0].bias
    if name != "children":  # PyTorch needs that method for these, too
        assert net.double().eval()[0].bias.dtype == tg.float64 and not net[0].training


def test_a_parameter_may_replace_a_default_that_the_class_holds():
    layer = type("Scaled", (nn.Module,), {"scale": None})()
    layer.scale = nn.Parameter(tg.ones(1))
    assert list(layer.state_dict()) == ["scale"]


@pytest.mark.parametrize("passed", [lambda net: net, copy.deepcopy])
def test_a_layer_may_refer_to_what_its_network_has_registered(passed):
    net = nn.Sequential(nn.Linear(1, 1), nn.Sequential(nn.Linear(1, 1)))
    net[1][0].others = [net[0], net[0].weight, net]
    net = passed(net)
    layer = net[1][0]
    layer.zero_grad()
    layer.load_state_dict(layer.state_dict())
    assert [len(list(part.parameters())) for part in (layer, net[1:], net)] == [2, 2, 4]


def test_layers_that_only_another_network_has_registered_are_refused():
    pretrained, net = nn.Sequential(nn.Linear(1, 1)), nn.Sequential(nn.Linear(1, 1))
    net[0].body = list(pretrained.children())
    for part in (net, net[0]):
        with pytest.raises(InputError, match="body keeps a Linear"):
            part.parameters()


def test_a_buffer_that_was_computed_from_a_parameter_can_be_cast():
    layer = nn.Linear(1, 1)
    layer.register_buffer("first", layer.weight.clone())
    assert layer.double().first.dtype == tg.float64 and layer.first.item() == layer.weight.item()
