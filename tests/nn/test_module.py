"""Registration, containers, state dicts, copies and lazy layers."""

import copy
import gc
import itertools
import pickle
import sys
import weakref
from collections import OrderedDict

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 2)
        self.register_buffer("shift", tg.zeros(2))
        self.scale = nn.Parameter(tg.ones(2))
        self.register_buffer("scratch", tg.zeros(1), persistent=False)
        self.rest = nn.Sequential(nn.BatchNorm1d(2, affine=False), self.first)

    def forward(self, x):
        return self.rest(self.first(x * self.scale + self.shift))


def names(pairs):
    return [name for name, _ in pairs]


def values(module):
    return {key: value.tolist() for key, value in module.state_dict().items()}


def test_walks_list_a_shared_layer_once():
    net = Net()
    assert names(net.named_parameters()) == ["scale", "first.weight", "first.bias"]
    assert names(net.named_parameters("net", recurse=False)) == ["net.scale"]
    assert names(net.named_parameters(remove_duplicate=False))[-1] == "rest.1.bias"
    assert names(net.named_buffers())[:3] == ["shift", "scratch", "rest.0.running_mean"]
    assert names(net.named_modules()) == ["", "first", "rest", "rest.0"]
    assert list(net.children()) == [net.first, net.rest]
    assert net.get_submodule("rest.1") is net.first
    assert net.get_parameter("rest.1.bias") is net.first.bias
    assert net.get_buffer("shift") is net.shift


def test_state_dict_lists_every_path_and_shares_memory():
    net = Net()
    state = net.state_dict()
    assert list(state) == [
        *("scale", "shift", "first.weight", "first.bias", "rest.0.running_mean"),
        *("rest.0.running_var", "rest.0.num_batches_tracked", "rest.1.weight", "rest.1.bias"),
    ]
    state["scale"].zero_()
    assert net.scale.tolist() == [0, 0] and not state["scale"].requires_grad


def test_apply_visits_children_first_and_modes_reach_them():
    net, seen = Net(), []
    assert net.rest.apply(seen.append) is net.rest
    assert seen == [net.rest[0], net.first, net.rest]
    assert not any(module.training for module in net.eval().modules())
    assert all(module.training for module in net.train().modules())


def test_attributes_can_be_replaced_cleared_and_deleted():
    net = Net()
    net.first, net.shift, net.scale = nn.Identity(), tg.ones(2), None
    del net.rest
    assert values(net) == {"shift": [1, 1]}
    net._modules["first"] = replacement = nn.ReLU()
    assert net.first is replacement and list(net._modules) == ["first"]


def test_children_can_be_listed_backwards():
    net = nn.Sequential(nn.ReLU(), nn.Tanh())
    assert list(reversed(net._modules.items())) == [("1", net[1]), ("0", net[0])]


def test_is_lazy_until_the_first_call():
    layer = nn.LazyLinear(2)
    assert nn.parameter.is_lazy(layer.weight)
    layer(tg.ones(1, 3))
    assert not nn.parameter.is_lazy(layer.weight)


def test_wrong_assignments_are_refused():
    net = Net()
    with pytest.raises(TypeError, match="'scale' must be a Parameter"):
        net.scale = net.scale * 2
    with pytest.raises(TypeError, match="'first' must be a Module"):
        net.first = 3
    for name in ("a.b", "", "train"):
        with pytest.raises(KeyError):
            net.add_module(name, nn.ReLU())
    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        object.__new__(Net).layer = nn.ReLU()


@pytest.mark.parametrize(
    "holder", [lambda x: [x], lambda x: (nn.ReLU(), x), lambda x: {"a": x}, lambda x: [[x]]]
)
def test_layers_in_a_plain_container_are_refused(holder):
    net = Net()
    net.rest.body = holder(nn.Linear(1, 1))
    for method in (net.parameters, net.state_dict):
        with pytest.raises(InputError, match="rest.body keeps a Linear.*ModuleList"):
            method()
    net.rest.body = holder(nn.Parameter(tg.ones(1)))
    with pytest.raises(InputError, match="ParameterList"):
        net.parameters()


def test_a_plain_list_of_registered_or_weightless_layers_is_fine():
    net = Net()
    net.order = [net.first, nn.ReLU(), net.scale, nn.Sequential(net.first)]
    net.history = [[0.5] * 1000] * 1000
    assert len(list(net.parameters())) == 3


def test_casting_keeps_parameters_gradients_and_integer_buffers():
    net = Net()
    weight, optimizer = net.first.weight, tg.optim.SGD(net.parameters(), 0.1)
    net(tg.randn(3, 2)).sum().backward()
    assert net.double().cpu() is net and net.first.weight is weight
    assert weight.dtype == weight.grad.dtype == net.scratch.dtype == tg.float64
    assert net.rest[0].num_batches_tracked.dtype == tg.int64
    before = net.first.bias.clone()
    net(tg.randn(3, 2).double()).sum().backward()
    optimizer.step()
    assert tg.allclose(net.first.bias, before - 0.6)
    assert net.to("cpu", tg.float32).scale.dtype == tg.float32
    assert net.type(tg.DoubleTensor).scale.dtype == tg.float64
    assert net.half().scale.dtype == tg.float16
    assert nn.BatchNorm1d(2, dtype=tg.float64, device="cpu").running_var.dtype == tg.float64


def test_zero_grad_and_freezing():
    net = Net()
    net.first.requires_grad_(False)
    net(tg.randn(3, 2)).sum().backward()
    assert net.first.weight.grad is None
    net.zero_grad(set_to_none=False)
    assert net.scale.grad.tolist() == [0, 0]
    net.zero_grad()
    assert net.scale.grad is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_independent_and_keeps_its_ties(duplicate):
    net = Net()
    net.other = nn.Linear(2, 2)
    net.other.weight = net.first.weight
    twin = duplicate(net)
    assert values(twin) == values(net)
    assert twin.rest[1] is twin.first and twin.other.weight is twin.first.weight
    twin(tg.randn(3, 2)).sum().backward()
    twin.scale.data.zero_()
    assert isinstance(twin.scale, nn.Parameter) and twin.scale.grad is not None
    assert net.scale.grad is None and net.scale.tolist() == [1, 1]


def test_a_shallow_copy_can_gain_a_layer():
    net = Net()
    twin = copy.copy(net)
    twin.more = nn.ReLU()
    assert list(twin.children()) == [*net.children(), twin.more]


def test_a_module_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        net = Net()
        weight = weakref.ref(net.first.weight)
        net(tg.randn(3, 2)).sum().backward()
        list(net.parameters())
        del net
        assert weight() is None
    finally:
        gc.enable()


def test_loading_copies_values_into_the_same_parameters():
    source, net = Net().double(), Net()
    weight = net.first.weight
    assert net.load_state_dict(source.state_dict()) == ([], [])
    assert values(net) == values(source)
    assert net.first.weight is weight and weight.dtype == tg.float32 and weight.is_leaf


def test_a_failed_load_lists_every_problem_and_changes_nothing():
    net, state = Net(), Net().state_dict()
    before = values(net)
    del state["shift"]
    state |= {"extra": tg.ones(1), "rest.1.bias": tg.ones(3), "scale": [1, 2]}
    with pytest.raises(RuntimeError) as caught:
        net.load_state_dict(state)
    for words in [
        'Missing key(s) in state_dict: "shift"',
        'Unexpected key(s) in state_dict: "extra"',
        "rest.1.bias: its shape is (3,) in the checkpoint and (2,) in the model",
        '"scale" must be a Tensor',
    ]:
        assert words in str(caught.value)
    with pytest.raises(RuntimeError, match="size mismatch"):
        net.load_state_dict(state, strict=False)
    assert values(net) == before


def test_a_loose_load_reports_what_it_left_out():
    layer = nn.Linear(1, 1)
    keys = layer.load_state_dict({"bias": tg.ones(1), "extra": tg.ones(1)}, strict=False)
    assert (keys.missing_keys, keys.unexpected_keys) == (["weight"], ["extra"])
    assert layer.bias.item() == 1


def test_loading_explains_the_usual_slips():
    layer = nn.Linear(1, 1)
    with pytest.raises(InputError, match=r"checkpoint\['model'\]"):
        layer.load_state_dict({"epoch": 3, "model": layer.state_dict()})
    with pytest.raises(InputError, match='remove "module."'):
        layer.load_state_dict(layer.state_dict(prefix="module."))
    with pytest.raises(TypeError, match="not a str"):
        layer.load_state_dict("weights.pt")


def test_a_checkpoint_without_batch_counters_loads():
    state = nn.BatchNorm2d(2).state_dict()
    del state["num_batches_tracked"]
    assert nn.BatchNorm2d(2).load_state_dict(state) == ([], [])


@pytest.mark.parametrize("make", [nn.ModuleList, lambda layers: nn.Sequential(*layers)])
def test_lists_of_layers_act_like_lists(make):
    a, b, c, d = (nn.Linear(1, 1) for _ in range(4))
    layers = make([a, b]).append(c)
    assert (len(layers), layers[-1], list(layers[1:])) == (3, c, [b, c])
    assert list(layers[1:].append(d)) == [b, c, d]
    assert list(layers + make([d])) == [a, b, c, d]
    layers.insert(0, d)
    layers[1] = c
    assert layers.pop(2) is b
    layers += [a]
    assert list(layers) == list(reversed(layers))[::-1] == [d, c, c, a]
    assert list(layers.state_dict())[::2] == ["0.weight", "1.weight", "2.weight", "3.weight"]


def test_a_list_follows_changes_made_to_its_attributes():
    a, b, c = (nn.Linear(1, 1) for _ in range(3))
    layers = nn.Sequential(a, b)
    layers.last = c
    twin = copy.copy(layers).append(a)
    delattr(layers, "0")
    assert (list(layers), len(twin)) == ([b, c], 4)
    layers.last = nn.Parameter(tg.ones(1))
    assert (len(layers), layers[-1]) == (1, b)


def build_and_use(count):
    layers = nn.ModuleList()
    for _ in range(count):
        layers.append(nn.PReLU())
    for i in range(len(layers)):
        layers[i] = layers.get_submodule(str(i))
        assert layers.get_parameter(f"{i}.weight") is layers[i].weight
    layers.load_state_dict(layers.double().state_dict())


def test_ten_times_the_layers_take_ten_times_the_steps():
    def lines_run(count):
        steps = itertools.count()

        def trace(*_):
            next(steps)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            build_and_use(count)
        finally:
            sys.settrace(before)
        return next(steps)

    assert lines_run(200) < 10.5 * lines_run(20)


def test_a_wrong_path_is_named():
    for find, path in (Net().get_submodule, "rest.7"), (Net().get_parameter, "shift"):
        with pytest.raises(AttributeError, match=repr(path)):
            find(path)


def test_sequential_takes_names():
    net = nn.Sequential(OrderedDict(fc=nn.Linear(1, 1), act=nn.ReLU()))
    net.add_module("out", nn.Sigmoid())
    net.fc = nn.Identity()
    assert names(net.named_children()) == ["fc", "act", "out"] and net[1] is net.act
    assert net(tg.tensor([-1.0])).item() == 0.5


def test_dicts_and_parameter_lists_register_their_entries():
    net = nn.ModuleDict({"b": nn.ParameterList([tg.ones(1), nn.Parameter(tg.ones(2, 3))])})
    net.update([("a", nn.ParameterDict({"w": tg.ones(1)})), ("c", nn.Linear(1, 1))])
    del net["c"]
    assert names(net.named_parameters()) == ["b.0", "b.1", "a.w"]
    assert list(net.keys()) == ["b", "a"] and "a" in net and "c" not in net
    assert net["a"]["w"] is net.a.w and net["b"][1].requires_grad
    assert "(1): Parameter containing: [torch.float32 of size 2x3]" in repr(net)


def test_a_lazy_layer_becomes_plain_and_an_earlier_optimizer_trains_it():
    layer = nn.LazyLinear(2).double()
    layer.weight.data.normal_()
    optimizer = tg.optim.SGD(layer.parameters(), 1.0)
    layer(tg.ones(1, 3).double()).sum().backward()
    before = layer.weight.clone()
    optimizer.step()
    assert type(layer) is nn.Linear and type(layer.weight) is nn.Parameter
    assert layer.in_features == 3 and tg.equal(layer.weight, before - 1)


def test_a_lazy_model_can_be_copied_and_loaded_before_it_runs():
    lazy = nn.Sequential(nn.LazyConv2d(2, 1), nn.LazyBatchNorm2d())
    trained, x = copy.deepcopy(lazy), tg.randn(2, 3, 2, 2)
    trained(x)
    with pytest.raises(InputError, match="size mismatch"):
        nn.LazyConv2d(5, 1).load_state_dict(trained[0].state_dict())
    lazy.load_state_dict(trained.state_dict())
    assert tg.equal(lazy.eval()(x), trained.eval()(x))
    assert repr(lazy) == repr(trained)


def test_a_partly_loaded_lazy_layer_keeps_what_it_loaded():
    layer = nn.LazyLinear(1)
    layer.load_state_dict({"bias": tg.tensor([7.0])}, strict=False)
    assert layer(tg.zeros(3)).item() == 7 and layer.weight.any()


def test_a_lazy_layer_that_was_loaded_survives_a_wrong_input():
    layer = nn.LazyLinear(1)
    layer.load_state_dict(nn.Linear(3, 1).state_dict())
    with pytest.raises(InputError, match="expects 3 input features"):
        layer(tg.zeros(4))
    assert layer.in_features == 3


def test_a_parameter_dict_sorts_only_a_plain_dicts_keys():
    entries = {"b": tg.ones(1), "a": tg.ones(1)}
    assert list(nn.ParameterDict(entries)) == ["a", "b"]
    assert list(nn.ParameterDict(OrderedDict(entries))) == ["b", "a"]
