"""Optimizers: against PyTorch's step by step, and by hand."""

import copy
import pickle
from unittest import mock

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.nn.support import TOLERANCE, compare, normal, snapshot
from tinygrad_cnn import nn, optim
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.dispatch import use_kernels

OPTIMIZERS = [
    "SGD(ps, 0.1)",
    "SGD(ps, 0.1, weight_decay=0.1)",
    "SGD(ps, 0.1, 0.9, 0.3, 0.01)",
    "SGD(ps, 0.1, 0.9, nesterov=True, maximize=True)",
    "SGD([{'params': ps[0], 'lr': 0.3, 'name': 'first'}, {'params': ps[1:]}], momentum=0.5)",
    "SGD(zip('abc', ps), 0.1, foreach=False)",
    "Adam(ps)",
    "Adam(ps, 0.1, (0.5, 0.6), 1e-3, 0.1, True)",
    "Adam(ps, 0.1, weight_decay=0.1, maximize=True, decoupled_weight_decay=True)",
    "AdamW(ps, 0.1)",
    "AdamW(ps, 0.1, weight_decay=0.3, amsgrad=True)",
    "RMSprop(ps)",
    "RMSprop(ps, 0.1, 0.8, 1e-3, 0.1, 0.7, True)",
    "Adagrad(ps)",
    "Adagrad(ps, 0.1, 0.2, 0.1, 0.5, 1e-3, maximize=True)",
    "Adadelta(ps)",
    "Adadelta(ps, 0.5, 0.8, 1e-3, 0.1)",
]
KINDS = [optim.SGD, optim.Adam, optim.AdamW, optim.RMSprop, optim.Adagrad, optim.Adadelta]


def build(lib, source, dtype="float32"):
    shapes = [(37, 5), (3,), ()]
    ps = [lib.nn.Parameter(lib.tensor(np.asarray(normal(*shape), dtype))) for shape in shapes]
    return eval(source, {**vars(lib.optim), "ps": ps}), ps


def take_steps(lib, optimizer, ps, steps):
    for step in steps:
        optimizer.zero_grad()
        for parameter in ps if step % 3 else ps[::2]:  # now and then one has no gradient
            values = np.random.default_rng(step).standard_normal(tuple(parameter.shape))
            parameter.grad = lib.tensor(values).to(parameter.dtype)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9


def observed(optimizer, ps):
    state = optimizer.state_dict()["state"]
    found = {f"{i} {name}": snapshot(t) for i in sorted(state) for name, t in state[i].items()}
    return found | dict(enumerate(map(snapshot, [*ps, *(p.grad for p in ps)])))


@pytest.mark.parametrize(
    ("dtype", "kernels"), [("float64", "numpy"), ("float32", "numpy"), ("float32", "fused")]
)
@pytest.mark.parametrize("source", OPTIMIZERS)
def test_steps_state_and_groups_match_pytorch(torch, source, dtype, kernels):
    layouts = []

    def run(lib):
        optimizer, ps = build(lib, source, dtype)
        take_steps(lib, optimizer, ps, range(8))
        layouts.append((optimizer.state_dict()["param_groups"], repr(optimizer)))
        return observed(optimizer, ps)

    with use_kernels(kernels):
        compare(torch, run, TOLERANCE[dtype])
    assert layouts[0] == layouts[1]


@pytest.mark.parametrize(("ours", "taken"), [(False, 4), (True, 0), (True, 1), (True, 4)])
@pytest.mark.parametrize("source", OPTIMIZERS)
def test_both_libraries_continue_a_checkpoint_alike(torch, source, ours, taken, tmp_path):
    saver = tg if ours else torch
    first, start = build(saver, source)
    take_steps(saver, first, start, range(taken))
    saver.save(
        {"weights": [p.data for p in start], "optimizer": first.state_dict()}, tmp_path / "a"
    )

    def run(lib):
        (optimizer, ps), saved = build(lib, source), lib.load(tmp_path / "a")
        optimizer.load_state_dict(saved["optimizer"])
        for parameter, values in zip(ps, saved["weights"], strict=True):
            parameter.data = values
        take_steps(lib, optimizer, ps, range(4, 8))
        return dict(enumerate(map(snapshot, ps)))

    compare(torch, run, 1e-5)


def one_weight(value=1.0, gradient=2.0):
    weight = nn.Parameter(tg.tensor([value], dtype=tg.float64))
    weight.grad = tg.full_like(weight, gradient)
    return weight


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (optim.SGD, {}, [0.8, 0.6]),
        (optim.SGD, {"weight_decay": 1}, [0.7, 0.43]),
        (optim.SGD, {"momentum": 0.5, "dampening": 0.75}, [0.8, 0.65]),
        (optim.SGD, {"momentum": 0.5, "nesterov": True}, [0.7, 0.35]),
        (optim.Adam, {}, [0.9, 0.8]),
        (optim.AdamW, {"weight_decay": 1}, [0.8, 0.62]),
        (optim.Adagrad, {}, [0.9, 0.9 - 0.1 / 2**0.5]),
        (optim.RMSprop, {"alpha": 0.75}, [0.8, 0.8 - 0.2 / 1.75**0.5]),
        (
            optim.Adadelta,
            {"rho": 0, "eps": 4},
            [1 - 0.2 * 0.5**0.5, 1 - 0.2 * (0.5**0.5 + 0.75**0.5)],
        ),
    ],
)
def test_two_steps_by_hand_leave_the_gradient_alone(kind, settings, expected):
    weight = one_weight()
    optimizer = kind([weight], lr=0.1, **settings)
    for value in expected:
        optimizer.step()
        assert (weight.item(), weight.grad.item()) == (pytest.approx(value), 2)


@pytest.mark.parametrize("kind", KINDS)
def test_maximize_climbs(kind):
    down, up = one_weight(0.0), one_weight(0.0)
    kind([down]).step(), kind([up], maximize=True).step()
    assert up.item() == -down.item() > 0


def test_amsgrad_divides_by_the_largest_square():
    weight = one_weight(0.0, 4.0)
    optimizer = optim.Adam([weight], 1, (0, 0), amsgrad=True)
    optimizer.step()
    weight.grad /= 4
    optimizer.step()
    assert weight.item() == pytest.approx(-1.25)


@pytest.mark.parametrize("kernels", ["numpy", "fused"])
@pytest.mark.parametrize("source", OPTIMIZERS)
def test_any_strides_give_the_steps_of_a_contiguous_parameter(source, kernels):
    plain, (_, ps) = build(tg, source), build(tg, source)
    take_steps(tg, *plain, range(4))
    memories = [np.empty((10, 37), "f4")[::-2].T, np.empty(6, "f4")[::2], np.empty((), "f4")]
    for memory, parameter in zip(memories, ps, strict=True):
        memory[...] = parameter.array
    ps = [nn.Parameter(tg.wrap(memory)) for memory in memories]
    with use_kernels(kernels):
        take_steps(tg, eval(source, {**vars(optim), "ps": ps}), ps, range(4))
    for memory, parameter in zip(memories, plain[1], strict=True):
        np.testing.assert_allclose(memory, parameter.array, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "settings", "gradient", "expected"),
    [
        (optim.Adam, {"eps": 1e-4}, 2**-16, -1e-3 * 2**-16 / 1e-4),  # lr · gradient is below 1e-7
        (optim.Adadelta, {}, 100, -(1e-5**0.5)),  # and so is eps / gradient²
        (optim.RMSprop, {}, 500, -0.1),  # gradient² is above 65,504
        (optim.Adam, {}, 2**-10, -np.inf),  # the stored square is 0, and so is eps
    ],
)
def test_a_float16_step_has_float32_products(kind, settings, gradient, expected):
    weight = nn.Parameter(tg.zeros(1, dtype=tg.half))
    weight.grad = tg.full_like(weight, gradient)
    kind([weight], **settings).step()
    assert weight.dtype == tg.half and weight.item() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("source", OPTIMIZERS)
def test_float16_steps_match_pytorch(torch, source):
    def run(lib):
        optimizer, ps = build(lib, source, "float16")
        for step in range(4):
            for p in ps:
                p.grad = lib.full_like(p, 2 + step / 3)
            optimizer.step()
        return dict(enumerate(map(snapshot, ps)))

    compare(torch, run, 3e-3)


def test_steps_are_counted_past_2048_when_float16_is_the_default():
    weight = one_weight()
    optimizer = optim.Adam([weight])
    optimizer.state[weight]["step"] = 2048
    tg.set_default_dtype(tg.float16)
    try:
        optimizer.step()
    finally:
        tg.set_default_dtype(tg.float32)
    assert optimizer.state[weight]["step"].item() == 2049


def test_a_step_that_fails_leaves_numpys_warnings_on():
    weight, before = one_weight(), np.geterr()
    optimizer = optim.Adam([weight])
    optimizer.state[weight]["exp_avg"] = tg.zeros(3)
    with pytest.raises(InputError, match="exp_avg"):
        optimizer.step()
    assert np.geterr() == before


def test_plain_sgd_keeps_no_state():
    optimizer = optim.SGD([one_weight()])
    optimizer.step()
    assert optimizer.state_dict()["state"] == {}


def test_many_groups_are_searched_for_repeats_only_once():
    with mock.patch.object(optim.checks, "no_repeats") as search:
        optim.SGD([{"params": one_weight()} for _ in range(5)])
    assert search.call_count == 1


def test_a_repeated_parameter_is_not_added():
    weight = one_weight()
    optimizer = optim.SGD([weight])
    with pytest.raises(InputError, match="more than one"):
        optimizer.add_param_group({"params": weight})
    assert len(optimizer.param_groups) == 1


def test_overrides_are_honoured():
    class Doubling(optim.SGD):
        def add_param_group(self, group):
            super().add_param_group(group)
            group["lr"] *= 2

        def __setstate__(self, state):
            super().__setstate__(state)
            self.param_groups[0].setdefault("weight_decay", 1)

    weight = one_weight()
    optimizer = Doubling([weight], 0.125)
    old = optimizer.state_dict()
    del old["param_groups"][0]["weight_decay"]
    optimizer.load_state_dict(old)
    optimizer.step()
    assert weight.item() == 1 - 0.25 * (2 + 1)
    assert copy.deepcopy(optimizer).param_groups[0]["lr"] == 0.25


def test_an_override_that_would_do_nothing_is_refused():
    with pytest.raises(TypeError, match="_init_group.*override step"):
        type("Mine", (optim.Adam,), {"_init_group": print})


def test_adamw_stays_adamw_with_adams_state():
    weight = one_weight()
    optimizer = optim.AdamW([weight])
    optimizer.load_state_dict(optim.Adam([weight], 0.1, weight_decay=1).state_dict())
    optimizer.step()
    assert weight.item() == pytest.approx(0.8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_diverging_run_gives_nan_and_no_warning(kind):
    weight = one_weight(np.inf, np.inf)
    kind([weight], weight_decay=1).step()
    assert weight.isnan()


def test_a_parameter_listed_twice_is_stepped_once():
    weight = one_weight()
    optim.SGD([weight, weight], 0.25).step()
    assert weight.item() == 0.5


def test_a_closure_runs_with_gradients_on():
    weight = one_weight(3.0, 0)

    def closure():
        loss = weight.square().sum()
        loss.backward()
        return loss

    with tg.no_grad():
        assert optim.SGD([weight], 0.5).step(closure).item() == 9
    assert weight.item() == 0


def test_a_step_between_forward_and_backward_is_caught():
    weight = one_weight()
    loss = (weight * weight).sum()
    optim.SGD([weight], 0.1).step()
    with pytest.raises(GradientError, match="mul"):
        loss.backward()


def test_a_users_own_optimizer():
    class Sign(optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @tg.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["seen"] = True
                    p -= group["lr"] * p.grad.sign()

    weight = one_weight()
    optimizer = Sign([weight], 0.25)
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert weight.item() == 0.75 and optimizer.state[weight] == {"seen": True}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_optimizer_steps_the_copied_parameters(duplicate):
    original = build(tg, "Adam(ps, 0.1)")
    take_steps(tg, *original, range(2))
    twin = duplicate(original)
    for pair in (original, twin):
        take_steps(tg, *pair, range(2, 4))
    np.testing.assert_equal(observed(*twin), observed(*original))


def test_loaded_state_is_a_copy_in_the_parameters_dtype():
    first, second = build(tg, "Adam(ps)"), build(tg, "Adam(ps, 0.5)", "float64")
    take_steps(tg, *first, range(2))
    before = observed(*first)
    second[0].load_state_dict(first[0].state_dict())
    assert second[0].param_groups[0]["lr"] == first[0].param_groups[0]["lr"]
    take_steps(tg, *second, range(2))
    assert second[0].state[second[1][0]]["exp_avg"].dtype == tg.float64
    np.testing.assert_equal(observed(*first), before)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("SGD(ps)", "another optimizer"),
        ("Adam(ps[:2])", r"hold \[2\] parameters"),
        ("Adam(ps[::-1])", "shape"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(other, words):
    source, (optimizer, _) = build(tg, other), build(tg, "Adam(ps, 0.5)")
    take_steps(tg, *source, range(2))
    with pytest.raises(InputError, match=words):
        optimizer.load_state_dict(source[0].state_dict())
    assert not optimizer.state and optimizer.param_groups[0]["lr"] == 0.5


def test_state_from_before_a_cast_is_refused():
    layer = nn.Linear(1, 1)
    optimizer = optim.Adam(layer.parameters())
    layer(tg.ones(1)).backward()
    optimizer.step()
    layer.double()
    with pytest.raises(InputError, match="new optimizer"):
        optimizer.step()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("SGD([], 0.1)", "empty parameter list"),
        ("SGD(ps[0], 0.1)", "iterable of tensors"),
        ("SGD(set(ps), 0.1)", "order"),
        ("SGD([[1.0]], 0.1)", "not a list"),
        ("SGD([ps[0] * 2], 0.1)", "non-leaf"),
        ("SGD([{'params': ps}, {'params': ps[0]}])", "more than one"),
        ("SGD([('a', ps[0]), ps[1]])", "with names, or all without"),
        ("SGD([{'params': ps[0]}, {'params': [('b', ps[1])]}])", "with names, or all without"),
        ("SGD(ps, -0.1)", "lr.*-0.1"),
        ("SGD(ps, momentum=-1)", "momentum"),
        ("SGD(ps, nesterov=True)", "Nesterov"),
        ("SGD(ps, differentiable=True)", "differentiable"),
        ("Adam(ps, betas=(0.9, 1.0))", "betas"),
        ("Adam(ps, betas=(0.9, ps[2].detach() * 0))", "both floats or both tensors"),
        ("Adam(ps, capturable=True)", "capturable"),
        ("AdamW([{'params': ps, 'eps': -1}])", "eps"),
        ("Adadelta(ps, rho=1.1)", "rho"),
    ],
)
def test_refusal_names_its_cause(source, words):
    with pytest.raises((InputError, TypeError, NotImplementedError), match=words):
        build(tg, source)
