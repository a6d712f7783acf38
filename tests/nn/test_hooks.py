"""Hooks around a module's forward and backward, and observers of its calls."""

import copy

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.engine import Observer, observing
from tinygrad_cnn.errors import GradientError, InputError


class Mix(nn.Module):
    def forward(self, a, factor, b):
        return a * b * factor, "note", a + b


def listed(gradients):
    return [None if gradient is None else gradient.tolist() for gradient in gradients]


def test_forward_hooks_can_watch_replace_and_be_removed():
    layer, seen = nn.ReLU(), []
    handles = [
        layer.register_forward_pre_hook(lambda module, args: -args[0]),
        layer.register_forward_hook(lambda module, args, out: seen.append((module, args, out))),
        layer.register_forward_hook(lambda module, args, out: out * 10, prepend=True),
    ]
    x = tg.tensor([-1.0, 2])
    assert layer(x).tolist() == copy.deepcopy(layer)(x).tolist() == [10, 0]
    module, (given,), out = seen[0]
    assert (module, given.tolist(), out.tolist()) == (layer, [1, -2], [10, 0])
    for handle in handles:
        handle.remove()
    assert layer(x).tolist() == [0, 2]


def test_hooks_with_kwargs():
    layer = Mix()
    layer.register_forward_pre_hook(lambda m, args, kw: (args, kw | {"b": 5}), with_kwargs=True)
    layer.register_forward_hook(lambda m, args, kw, out: (out[0], kw), with_kwargs=True)
    assert layer(2, factor=3) == (30, {"factor": 3, "b": 5})


def test_a_hook_may_remove_itself():
    layer, calls = nn.Identity(), []
    handle = layer.register_forward_hook(lambda *_: calls.append(handle.remove()))
    layer(1), layer(1)
    assert len(calls) == 1


def test_a_backward_hook_sees_all_inputs_and_outputs_at_once():
    layer, seen = Mix(), []
    layer.register_full_backward_hook(lambda m, gi, go: seen.append((listed(gi), listed(go))))
    a, b = tg.tensor([2.0], requires_grad=True), tg.tensor([3.0], requires_grad=True)
    product, note, total = layer(a, 10, b)
    (product + 100 * total + a).backward()
    assert seen == [([[130], None, [120]], [[1], None, [100]])]
    assert (note, a.grad.item(), b.grad.item()) == ("note", 131, 120)


@pytest.mark.parametrize("register", ["register_full_backward_hook", "register_backward_hook"])
def test_guided_backpropagation_through_an_inplace_relu(register):
    layer = nn.ReLU(inplace=True)
    getattr(layer, register)(lambda m, grad_input, grad_output: (grad_input[0].clamp(min=0),))
    x = tg.tensor([1.0, 1, -1], requires_grad=True)
    layer(x * 2).backward(tg.tensor([3.0, -3, 3]))
    assert x.grad.tolist() == [6, 0, 0]


class Edit(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


EDITS = {
    "relu": nn.ReLU(inplace=True),
    "leaky": nn.LeakyReLU(0.5, inplace=True),
    "dropout": nn.Dropout(inplace=True),
    "in a block": nn.Sequential(nn.ReLU(inplace=True), nn.Tanh()),
    "another result": Edit(lambda x: x.mul_(3) * 2),
    "a part": Edit(lambda x: (x[:1].mul_(3), x)[1]),
    "off the tape": Edit(lambda x: (x.data.add_(1), x * 2)[1]),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_idle_backward_hook_changes_no_inplace_write(name):
    def run(hooked):
        tg.manual_seed(0)
        layer, x = copy.deepcopy(EDITS[name]), tg.tensor([-1.0, 2, 3], requires_grad=True)
        for module in layer.modules() if hooked else ():
            module.register_full_backward_hook(lambda *_: None)
        y = x * 1
        out = layer(y)
        total = out + y
        total.backward(tg.tensor([1.0, 10, 100]))
        return out is y, total.tolist(), x.grad.tolist()

    assert run(hooked=True) == run(hooked=False)


def test_a_hook_on_an_inplace_layer_sees_every_use_of_its_result():
    layer, seen = nn.ReLU(inplace=True), []
    layer.register_full_backward_hook(lambda m, gi, go: seen.append((listed(gi), listed(go))))
    y = tg.tensor([-1.0, 2], requires_grad=True) * 1
    total = layer(y) + y
    total.sum().backward()
    assert total.tolist() == [0, 4] and seen == [([[0, 2]], [[2, 2]])]
    with pytest.raises(GradientError, match="leaf"):
        layer(tg.ones(2, requires_grad=True))


@pytest.mark.parametrize("layer", [nn.Identity(), nn.Flatten(0), nn.Dropout().eval()], ids=repr)
def test_an_edit_that_cannot_get_back_through_a_hooked_layer_is_refused(layer):
    x = tg.tensor([[-1.0, 2]], requires_grad=True)
    with layer.register_full_backward_hook(lambda *_: None):
        y = x * 1
        out = layer(y)
        for tensor in y, out:
            with pytest.raises(GradientError, match="clone"):
                tensor.relu_()
        alone = layer(x * 1)
        alone.relu_().sum().backward()  # its input is gone, so nobody misses the edit
    assert x.grad.tolist() == [[0, 1]]


def test_a_backward_hook_on_a_first_layer_gets_no_input_gradient():
    layer, seen = nn.Linear(1, 1), []
    layer.register_full_backward_hook(lambda m, gi, go: seen.append((listed(gi), listed(go))))
    (layer(tg.ones(1)) * 4).backward()
    with tg.no_grad():
        layer(tg.ones(1))
    assert seen == [([None], [[4]])] and layer.weight.grad.item() == 4


class Log(Observer):
    def __init__(self):
        self.events = []

    def enter(self, module, args):
        self.events.append(f"enter {type(module).__name__} {len(args)}")

    def leave(self, module, output):
        self.events.append(f"leave {type(module).__name__} {type(output).__name__}")


@pytest.mark.parametrize("fails", [False, True])
def test_observers_see_each_call_end_even_on_an_error(fails):
    net, log = nn.Sequential(nn.Linear(2, 1)), Log()
    with observing(log):
        if fails:
            pytest.raises(InputError, net, tg.ones(3))
        else:
            net(tg.ones(2))
    result = "NoneType" if fails else "Tensor"
    assert log.events == [
        "enter Sequential 1",
        "enter Linear 1",
        f"leave Linear {result}",
        f"leave Sequential {result}",
    ]
