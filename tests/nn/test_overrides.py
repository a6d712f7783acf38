"""A subclass's version of one of PyTorch's methods is called, or refused when it is defined."""

import copy

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError


def values(module):
    state = module.state_dict().items()
    return {key: v.tolist() if tg.is_tensor(v) else copy.deepcopy(v) for key, v in state}


def reload(net):
    net.load_state_dict(net.state_dict())


def run(net):
    net(tg.randn(2, 2, 2))


def build(net):
    """Building the layer is enough."""


CALLED = [
    (nn.Linear, (2, 2), "state_dict", nn.Module.state_dict),
    (nn.Linear, (2, 2), "_save_to_state_dict", nn.Module.state_dict),
    (nn.Linear, (2, 2), "_load_from_state_dict", reload),
    (nn.Linear, (2, 2), "_apply", nn.Module.double),
    (nn.Linear, (2, 2), "_get_name", repr),
    (nn.Linear, (2, 2), "extra_repr", repr),
    (nn.Linear, (2, 2), "train", nn.Module.eval),
    (nn.Linear, (2, 2), "apply", lambda net: net.apply(id)),
    (nn.Linear, (2, 2), "named_modules", lambda net: list(net.parameters())),
    (nn.Linear, (2, 2), "named_children", nn.Module.eval),
    (nn.Linear, (2, 2), "parameters", lambda net: net[0].zero_grad()),
    (nn.Linear, (2, 2), "named_parameters", lambda net: net[0].zero_grad()),
    (nn.Linear, (2, 2), "__call__", run),
    (nn.Module, (), "register_parameter", lambda net: setattr(net[0], "w", nn.Parameter())),
    (nn.Module, (), "add_module", lambda net: net[0].register_module("act", nn.ReLU())),
    (nn.Sequential, (nn.ReLU(),), "add_module", build),
    (nn.Sequential, (), "append", lambda net: net[0].extend([nn.ReLU()])),
    (nn.Sequential, (nn.ReLU(),), "forward", lambda net: run(net[0][:1])),
    (nn.ModuleList, ([nn.ReLU()],), "add_module", build),
    (nn.ModuleDict, ({"act": nn.ReLU()},), "add_module", build),
    (nn.BatchNorm1d, (2,), "reset_parameters", build),
    (nn.BatchNorm1d, (2,), "reset_running_stats", build),
    (nn.BatchNorm1d, (2,), "_check_input_dim", run),
    (nn.InstanceNorm2d, (2,), "forward", run),
    (nn.LayerNorm, (2,), "reset_parameters", build),
    (nn.GroupNorm, (1, 2), "reset_parameters", build),
    (nn.Embedding, (2, 2, 0), "_fill_padding_idx_with_zero", build),
    (nn.LazyLinear, (2,), "initialize_parameters", lambda net: (run(net), run(net))),
    (nn.LazyLinear, (2,), "forward", run),
]


@pytest.mark.parametrize(("base", "settings", "name", "use"), CALLED)
def test_an_override_is_called_once(base, settings, name, use):
    calls = []

    def override(self, *args, **kwargs):
        calls.append(name)
        return getattr(base, name)(self, *args, **kwargs)

    net = nn.Sequential(type("Mine", (base,), {name: override})(*settings))
    use(net)
    # `parameters()` first walks the tree to look for layers in plain lists.
    assert len(calls) == (2 if name == "named_modules" else 1)


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (nn.Module, "_call_impl"),
        (nn.Conv2d, "_named_members"),
        (nn.Module, "_version"),
        (nn.InstanceNorm2d, "_apply_instance_norm"),
        (nn.LazyConv2d, "_get_in_channels"),
        (nn.DataParallel, "scatter"),
        (nn.Sequential, "_get_item_by_idx"),
    ],
)
def test_an_override_that_would_do_nothing_is_refused(base, name):
    mixin = type("Mixin", (), {name: print})
    for bases, body in ((base,), {name: print}), ((mixin, base), {}):
        with pytest.raises(TypeError, match=f"Mine defines {name}, which tinygrad_cnn never uses"):
            type("Mine", bases, body)


def test_a_name_that_only_another_layer_reserves_is_free():
    assert type("Mine", (nn.Module,), {"scatter": 3})().scatter == 3


class Counting(nn.Linear):
    def __init__(self, **seen):
        super().__init__(1, 1)
        self.seen = seen

    def get_extra_state(self):
        return self.seen

    def set_extra_state(self, state):
        self.seen.update(state)
        if "broken" in state:
            raise ZeroDivisionError


def test_extra_state_survives_a_checkpoint(tmp_path):
    source, net = nn.Sequential(Counting(cats=3)), nn.Sequential(Counting())
    tg.save(source.state_dict(), tmp_path / "net.pt")
    net.load_state_dict(tg.load(tmp_path / "net.pt"))
    assert values(net) == values(source) and net[0].seen == {"cats": 3}
    assert list(net.state_dict()) == ["0.weight", "0.bias", "0._extra_state"]
    plain = nn.Linear(1, 1)
    assert Counting().load_state_dict(plain.state_dict(), False) == (["_extra_state"], [])
    assert plain.load_state_dict(Counting().state_dict(), False) == ([], ["_extra_state"])


class Growing(nn.Module):
    """It takes a buffer of any length, also under an older name, and then adds it up."""

    def __init__(self, *items):
        super().__init__()
        self.register_buffer("items", tg.tensor(items))
        self.total = sum(items)

    def _load_from_state_dict(self, state_dict, prefix, *rest):
        if prefix + "old" in state_dict:
            state_dict[prefix + "items"] = state_dict.pop(prefix + "old")
        self.items = tg.zeros_like(state_dict[prefix + "items"])
        super()._load_from_state_dict(state_dict, prefix, *rest)
        self.total = self.items.sum().item()


def test_a_module_may_rename_resize_and_read_what_it_loads():
    net, state = nn.Sequential(Growing(1.0)), {"0.old": tg.tensor([2.0, 3])}
    assert net.load_state_dict(state) == ([], [])
    assert (net[0].items.tolist(), net[0].total, list(state)) == ([2, 3], 5, ["0.old"])


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"3.bias": tg.ones(5)}, InputError),
        ({"4.weight": tg.ones(5)}, InputError),
        ({"3._extra_state": {"broken": 1}}, ZeroDivisionError),
    ],
)
def test_a_failed_load_undoes_what_overrides_did(change, error):
    net = nn.Sequential(Counting(cats=1), Growing(1.0), nn.LazyLinear(1), Counting())
    source = nn.Sequential(Counting(cats=2, dogs=3), Growing(2.0, 3), nn.Linear(2, 1), Counting())
    kept = nn.ModuleList([net[0], net[1], net[3]])
    before, items = values(kept), net[1].items
    with pytest.raises(error):
        net.load_state_dict(source.state_dict() | change)
    assert values(kept) == before and net[1].items is items and net[1].total == 1
    assert net[2].has_uninitialized_params() and net[2](tg.ones(7)).shape == (1,)


def test_a_failed_load_does_not_spoil_a_waiting_backward():
    layer, x = nn.Linear(1, 1), tg.ones(1, requires_grad=True)
    y = layer(x)
    with pytest.raises(InputError):
        layer.load_state_dict({"weight": tg.ones(1, 1)})
    y.backward()
    assert x.grad.item() == layer.weight.item()


def test_apply_reaches_a_tensor_that_is_not_registered():
    class Anchored(nn.Module):
        anchors = tg.ones(2)

        def _apply(self, fn):
            self.anchors = fn(self.anchors)
            return super()._apply(fn)

        def to(self, device):
            raise AssertionError("as in PyTorch, double() does not go through to()")

    assert nn.Sequential(Anchored()).to(tg.float16)[0].anchors.dtype == tg.float16
    assert Anchored().double().anchors.dtype == tg.float64


def test_a_subclass_of_a_lazy_layer_keeps_its_methods():
    class Ones(nn.LazyLinear):
        def reset_parameters(self):
            if not self.has_uninitialized_params():
                nn.init.ones_(self.weight)

        def forward(self, x):
            return 2 * x @ self.weight.T

    layer = Ones(1, bias=False)
    assert [layer(tg.ones(3)).item() for _ in range(2)] == [6, 6]


def test_a_lazy_layers_forward_may_be_called_directly():
    layer = nn.LazyLinear(2)
    assert layer.forward(tg.ones(3)).shape == (2,) and type(layer) is nn.Linear
