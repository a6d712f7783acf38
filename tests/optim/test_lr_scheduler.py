"""Schedules: against PyTorch's step by step, by hand, and through a checkpoint."""

import io
from collections import Counter
from itertools import product

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, on the order of steps

SCHEDULES = [
    "StepLR(o, 3)",
    "StepLR(o, 1, 0.0)",
    "MultiStepLR(o, [7, 0, 2, 7], 0.5)",
    "ExponentialLR(o, 0.7)",
    "ConstantLR(o)",
    "LinearLR(o)",
    "LinearLR(o, 1.0, 0.0, 8)",
    "PolynomialLR(o, 9, 2.0)",
    "CosineAnnealingLR(o, 20)",
    "CosineAnnealingLR(o, 6, 0.01)",
    "CosineAnnealingWarmRestarts(o, 4)",
    "CosineAnnealingWarmRestarts(o, 3, 2, 0.01)",
    "LambdaLR(o, lambda step: 1 / (1 + step))",
    "LambdaLR(o, [lambda step: step, lambda step: 0.9**step])",
    "OneCycleLR(o, 2.0, 20)",
    "OneCycleLR(o, [1, 2], None, 4, 5, anneal_strategy='linear', three_phase=True)",
    "OneCycleLR(o, 2.0, 20, pct_start=0.0, cycle_momentum=False, div_factor=3)",
    "SequentialLR(o, [LinearLR(o, 0.1, 1, 4), CosineAnnealingLR(o, 8), StepLR(o, 2)], [4, 11])",
    "CyclicLR(o, [0.1, 0.2], 1.0, 2, 3, 'triangular2')",
    "CyclicLR(o, 0.1, 1.0, 3, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "CyclicLR(o, 0.1, 1.0, 3, scale_fn=lambda cycle: 1 / cycle)",
    "ReduceLROnPlateau(o, patience=2)",
    "ReduceLROnPlateau(o, 'max', 0.5, 1, 0.1, 'abs', 2, [0.1, 0.01])",
    "ReduceLROnPlateau(o, patience=0, threshold=0.3, eps=1e-3)",
]
RESUMABLE = [
    *SCHEDULES,
    "SequentialLR(o, [OneCycleLR(o, 2.0, 6), ConstantLR(o), PolynomialLR(o, 9)], [5, 8])",
    "SequentialLR(o, [StepLR(o, 1), SequentialLR(o, [LinearLR(o), StepLR(o, 2)], [3])], [2])",
    "SequentialLR(o, [Halving(o), LinearLR(o), Halving(o)], [3, 6])",
]
METRICS = np.random.default_rng(0).uniform(0, 1, 20) - np.arange(20) / 30


class Halving(tg.optim.lr_scheduler.LRScheduler):
    """A user's schedule, with no closed form and a `step` that takes no epoch."""

    def get_lr(self):
        return [group["lr"] / 2 for group in self.optimizer.param_groups]

    def step(self):
        super().step()


def attach(lib, source, optimizer):
    return eval(source, {**vars(lib.optim.lr_scheduler), "o": optimizer, "Halving": Halving})


def build(lib, source, kind="SGD"):
    weights = [lib.ones(1, requires_grad=True) for _ in range(2)]
    groups = [{"params": weights[0]}, {"params": weights[1], "lr": 0.3}]
    optimizer = getattr(lib.optim, kind)(groups, lr=1.0)
    return optimizer, attach(lib, source, optimizer)


def history(optimizer, scheduler, steps, meddle=False):
    rows = []
    for step in steps:
        groups = optimizer.param_groups
        momenta = [group.get("momentum") or group.get("betas", [0])[0] for group in groups]
        rows.append([*(group["lr"] for group in groups), *scheduler.get_last_lr(), *momenta])
        if meddle and step == 2:
            groups[0]["lr"] /= 2
        scheduler.step(*[METRICS[step]] if "Plateau" in type(scheduler).__name__ else [])
    return np.array(rows)


@pytest.mark.parametrize(("kind", "meddle"), [("SGD", False), ("Adam", True)])
@pytest.mark.parametrize("source", SCHEDULES)
def test_rates_and_momenta_match_pytorch(torch, source, kind, meddle):
    ours, theirs = (history(*build(lib, source, kind), range(20), meddle) for lib in (tg, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("source", [s for s in RESUMABLE if not s.startswith("Reduce")])
@pytest.mark.parametrize("saved_after_the_step", [True, False])
def test_resuming_with_last_epoch_gives_the_unbroken_run(source, saved_after_the_step):
    expected = history(*build(tg, source), range(18))
    for last_epoch in range(13):
        first = build(tg, source)
        history(*first, range(last_epoch + saved_after_the_step))
        optimizer, _ = build(tg, "None")
        optimizer.load_state_dict(first[0].state_dict())
        resumed = attach(tg, f"{source[:-1]}, last_epoch={last_epoch})", optimizer)
        np.testing.assert_allclose(
            history(optimizer, resumed, range(5)), expected[last_epoch + 1 :][:5], atol=1e-15
        )


def test_resuming_a_sequence_by_hand():
    source = "SequentialLR(o, [LinearLR(o, 0.1, 1, 3), ExponentialLR(o, 0.5)], [3], last_epoch={})"
    optimizer, scheduler = build(tg, source.format(-1))
    history(optimizer, scheduler, range(4))
    assert attach(tg, source.format(3), optimizer).get_last_lr() == [0.5, 0.15]


def test_last_epoch_on_a_new_optimizer_finds_its_place_on_the_curve():
    optimizer, _ = build(tg, "StepLR(o, 2, 0.5)")
    assert attach(tg, "StepLR(o, 2, 0.5, last_epoch=4)", optimizer).get_last_lr()[0] == 0.25


def test_last_epoch_keeps_the_rate_of_stacked_schedules():
    source = "StepLR(o, 2, 0.1, {0}), ExponentialLR(o, 0.5, {0})"
    optimizer, stack = build(tg, source.format(-1))
    for scheduler in stack * 4:
        scheduler.step()
    attach(tg, source.format(3), optimizer)
    assert optimizer.param_groups[0]["lr"] == pytest.approx(0.1**2 * 0.5**4)


@pytest.mark.parametrize("source", [SCHEDULES[0], SCHEDULES[8], SCHEDULES[11]])
def test_jumping_to_an_epoch_matches_pytorch(torch, source):
    ours, theirs = (build(lib, source)[1] for lib in (tg, torch))
    for epoch in (0, 4, 2, 10.5):
        ours.step(epoch), theirs.step(epoch)
        assert ours.get_last_lr() == pytest.approx(theirs.get_last_lr())


def through_a_file(*parts):
    file = io.BytesIO()
    tg.save([part.state_dict() for part in parts], file)
    file.seek(0)
    return tg.load(file)


ORDERS = ["make optimizer schedule", "make schedule optimizer", "optimizer make schedule"]


def resume(source, order, optimizer_state, *states):
    """Make the schedules, load the optimizer and load the schedules, in this order."""
    optimizer, _ = build(tg, "None", "Adam")
    for action in order.split():
        if action == "make":
            stack = attach(tg, f"[{source}]", optimizer)
        elif action == "optimizer":
            optimizer.load_state_dict(optimizer_state)
        else:
            for scheduler, state in zip(stack[::-1], states[::-1], strict=True):
                scheduler.load_state_dict(state)
    return optimizer, *stack


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("source", RESUMABLE)
def test_a_saved_schedule_continues_exactly(source, order):
    for taken in 0, 4, 7:
        run = build(tg, source, "Adam")
        history(*run, range(taken), meddle=True)
        resumed = resume(source, order, *through_a_file(*run))
        later = range(taken, 20)
        np.testing.assert_array_equal(history(*resumed, later), history(*run, later))


@pytest.mark.parametrize("source", SCHEDULES)
def test_a_saved_schedule_continues_in_the_other_library(torch, source, tmp_path):
    other = source.replace("2.0, 20", "3.0, 9").replace("[7, 0, 2, 7]", "[1]")  # the file decides
    for (saver, loader), taken in product([(tg, torch), (torch, tg)], [0, 4, 7, 13]):
        run, resumed = build(saver, source, "Adam"), build(loader, other, "Adam")
        history(*run, range(taken))
        saver.save([part.state_dict() for part in run], tmp_path / "a")
        for part, state in zip(resumed, loader.load(tmp_path / "a"), strict=True):
            part.load_state_dict(state)
        later = range(taken, 20)
        np.testing.assert_allclose(history(*resumed, later), history(*run, later), atol=1e-12)


@pytest.mark.parametrize("order", ORDERS)
def test_loading_stacked_schedules_keeps_a_rate_that_was_set_by_hand(order):
    source = "LinearLR(o, 0.5), ConstantLR(o, 0.25)"
    optimizer, stack = build(tg, source, "Adam")
    for scheduler in stack:
        scheduler.step()
    optimizer.param_groups[0]["lr"] = 7
    assert resume(source, order, *through_a_file(optimizer, *stack))[0].param_groups[0]["lr"] == 7


def test_a_schedule_loaded_alone_sets_its_rates():
    run = build(tg, "ExponentialLR(o, 0.5)", "Adam")
    history(*run, range(2))
    resumed = resume("ExponentialLR(o, 0.5)", "make schedule", *through_a_file(*run))
    assert history(*resumed, range(2))[:, 0].tolist() == [0.25, 0.125]


def test_multistep_reads_the_counter_that_pytorch_saves():
    optimizer, scheduler = build(tg, "MultiStepLR(o, [], 0.5)")
    scheduler.load_state_dict({"last_epoch": 0, "milestones": Counter([1, 1])})
    assert history(optimizer, scheduler, range(2))[:, 0].tolist() == [1, 0.25]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("StepLR(o, 2, 0.5)", [1, 1, 0.5, 0.5, 0.25]),
        ("MultiStepLR(o, [1, 3], 0.5)", [1, 0.5, 0.5, 0.25, 0.25]),
        ("ExponentialLR(o, 0.5)", [1, 0.5, 0.25, 0.125, 0.0625]),
        ("CyclicLR(o, 1, 3, 1, mode='triangular2')", [1, 3, 1, 2, 1]),
        ("CosineAnnealingLR(o, 2)", [1, 0.5, 0, 0.5, 1]),
        ("OneCycleLR(o, 4, 5, pct_start=0.6, div_factor=2, final_div_factor=2)", [2, 3, 4, 2.5, 1]),
        ("OneCycleLR(o, 4, 5, pct_start=0.2, final_div_factor=1e99)", [4, 3.4142, 2, 0.5858, 0]),
    ],
)
def test_rates_by_hand(source, expected):
    assert history(*build(tg, source), range(5))[:, 0] == pytest.approx(expected, abs=1e-4)


def test_a_users_own_schedule():
    class Warmup(tg.optim.lr_scheduler._LRScheduler):
        def get_lr(self):
            return [base * self.last_epoch / 4 for base in self.base_lrs]

    optimizer, _ = build(tg, "None")
    assert history(optimizer, Warmup(optimizer), range(3))[:, 0].tolist() == [0, 0.25, 0.5]


def test_a_users_schedule_in_a_sequence():
    rates = history(*build(tg, RESUMABLE[-1]), range(8))[:, 0]
    assert rates == pytest.approx([1 / 2, 1 / 4, 1 / 8, 5 / 15, 7 / 15, 9 / 15, 0.3, 0.15])


def test_a_callable_objects_numbers_are_saved():
    class Counting:
        calls = 0

        def __call__(self, step):
            self.calls += 1
            return self.calls

    old, new = (tg.optim.lr_scheduler.LambdaLR(build(tg, "None")[0], Counting()) for _ in range(2))
    old.step()
    new.load_state_dict(*through_a_file(old))
    new.step()
    assert new.get_last_lr()[0] == 5  # each step has made a call for each of two groups


def overriding(kind, name, method):
    return type("Mine", (getattr(tg.optim.lr_scheduler, kind),), {name: method})


def set_to_7(self, epoch=None):
    self.optimizer.param_groups[0]["lr"] = 7


PLATEAU = "ReduceLROnPlateau", {"patience": 0}


@pytest.mark.parametrize(
    ("kind", "options", "name", "method", "expected"),
    [
        ("StepLR", {"step_size": 1}, "_get_closed_form_lr", lambda self: [7, 7], 7),
        ("StepLR", {"step_size": 1}, "_update_lr", set_to_7, 7),
        ("CosineAnnealingWarmRestarts", {"T_0": 3}, "get_lr", lambda self: [7, 7], 7),
        ("OneCycleLR", {"max_lr": 1, "total_steps": 9}, "_anneal_func", lambda *_: 7, 7),
        (*PLATEAU, "_reduce_lr", set_to_7, 7),
        (*PLATEAU, "is_better", lambda *_: True, 1),
        (*PLATEAU, "_is_better", lambda *_: True, 1),
        (*PLATEAU, "in_cooldown", True, 1),
    ],
)
def test_an_override_is_honoured(kind, options, name, method, expected):
    optimizer, _ = build(tg, "None")
    scheduler = overriding(kind, name, method)(optimizer, **options)
    scheduler.step(1), scheduler.step(2)  # epochs to jump to, or metrics that get worse
    assert optimizer.param_groups[0]["lr"] == expected


@pytest.mark.parametrize(
    ("kind", "name"), [("OneCycleLR", "_annealing_cos"), ("ReduceLROnPlateau", "_init_is_better")]
)
def test_an_override_that_would_do_nothing_is_refused(kind, name):
    with pytest.raises(TypeError, match=f"{name}.*never uses"):
        overriding(kind, name, print)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("StepLR(None, 1)", "needs an Optimizer"),
        ("StepLR(o, 0)", "step_size"),
        ("StepLR(o, 1, last_epoch=3)", "initial_lr"),
        ("StepLR(o, 1).load_state_dict(o.state_dict())", "no schedule's"),
        ("LambdaLR(o, [abs])", "1 values for 2 parameter groups"),
        ("LinearLR(o, 0)", "start_factor"),
        ("OneCycleLR(o, 1)", "total_steps"),
        ("OneCycleLR(o, 1, 5).step(6)", "stepped 6 times"),
        ("OneCycleLR(o, 1, 5, anneal_strategy='exp')", "'exp'"),
        ("ReduceLROnPlateau(o, factor=2)", "factor"),
        ("SequentialLR(o, [StepLR(o, 1)], [3])", "milestones"),
        ("SequentialLR(o, [StepLR(o, 1)], []).load_state_dict({'last_epoch': 0})", "0 schedules"),
    ],
)
def test_refusal_names_its_cause(source, words):
    with pytest.raises((InputError, TypeError, KeyError), match=words):
        build(tg, source)
