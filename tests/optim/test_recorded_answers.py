"""Every setting of every optimizer and schedule, alone and together, against PyTorch's answers."""

import numpy as np
import pytest

SETTINGS = {
    "SGD": {"momentum": 0.8, "dampening": 0.3},
    "Adam": {"betas": (0.7, 0.5), "eps": 0.1, "amsgrad": True, "decoupled_weight_decay": True},
    "AdamW": {"betas": (0.7, 0.5), "eps": 0.1, "amsgrad": True},
    "RMSprop": {"alpha": 0.7, "eps": 0.1, "momentum": 0.6, "centered": True},
    "Adagrad": {"lr_decay": 0.2, "initial_accumulator_value": 0.5, "eps": 0.1},
    "Adadelta": {"rho": 0.7, "eps": 0.1},
}
COMMON = {"lr": 0.2, "weight_decay": 0.3, "maximize": True}


def choices(settings):
    """The defaults, each setting alone, and all of them."""
    alone = [{key: value} for key, value in settings.items()]
    return [{}, *alone, settings] if len(alone) > 1 else [{}, *alone]


OPTIMIZERS = [
    *((name, chosen) for name, own in SETTINGS.items() for chosen in choices(COMMON | own)),
    ("SGD", {"lr": 0.2, "momentum": 0.8, "nesterov": True}),
    ("SGD", COMMON | {"momentum": 0.8, "nesterov": True}),
    ("Adam", COMMON),  # decay that joins the gradient, after its sign is turned
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", OPTIMIZERS, ids=str)
def test_optimizer(like_pytorch, case, dtype):
    name, settings = case

    def train(torch):
        random = np.random.RandomState(0)

        def draw(scale):
            return torch.tensor((scale * random.standard_normal((3, 7))).astype(dtype))

        busy, idle = draw(1).requires_grad_(), draw(1).requires_grad_()
        groups = [{"params": [busy]}, {"params": [idle], "lr": 0.05}]
        optimizer = getattr(torch.optim, name)(groups, **settings)
        for step, scale in enumerate([1e-7, 1, 3, 0.1, 0.01, 1]):  # eps shows in a tiny gradient
            busy.grad, idle.grad = draw(scale), draw(scale) if step % 2 else None
            optimizer.step()
        return busy, idle, busy.grad, optimizer.state_dict()["state"]

    like_pytorch(train)


# A schedule's needed arguments, and its other settings.
SCHEDULES = {
    "StepLR": ({"step_size": 3}, {"gamma": 0.6}),
    "MultiStepLR": ({"milestones": [2, 7, 7, 9]}, {"gamma": 0.6}),
    "ExponentialLR": ({"gamma": 0.8}, {}),
    "ConstantLR": ({}, {"factor": 0.2, "total_iters": 8}),
    "LinearLR": ({}, {"start_factor": 0.9, "end_factor": 0.2, "total_iters": 8}),
    "PolynomialLR": ({}, {"total_iters": 8, "power": 2.5}),
    "CosineAnnealingLR": ({"T_max": 7}, {"eta_min": 0.05}),
    "CosineAnnealingWarmRestarts": ({"T_0": 3}, {"T_mult": 2, "eta_min": 0.05}),
    "LambdaLR": ({"lr_lambda": [lambda step: 1 / (1 + step), lambda step: step]}, {}),
    "OneCycleLR": (
        {"max_lr": [2.0, 0.5], "epochs": 6, "steps_per_epoch": 5},
        {"total_steps": 26, "pct_start": 0.2, "anneal_strategy": "linear", "base_momentum": 0.5}
        | {"max_momentum": 0.9, "div_factor": 4, "final_div_factor": 3, "three_phase": True}
        | {"cycle_momentum": False},
    ),
    "ReduceLROnPlateau": (
        {"patience": 1},
        {"mode": "max", "factor": 0.5, "threshold": 0.1, "threshold_mode": "abs", "cooldown": 2}
        | {"min_lr": [0.2, 0.01], "eps": 0.02},
    ),
}
METRICS = [5, 4, 4.2, 3.9997, 3.7, 3.8, 3.65, 6, 6.3, 6.35, 6.5, 6.4, *[3.6] * 13]


def follow(torch, make, kind="SGD", resume_at=None):
    """The rates and momenta of two groups at each step. `make` builds the schedule."""
    groups = [{"params": [torch.ones(1, requires_grad=True)], "lr": lr} for lr in (1.0, 0.3)]
    optimizer = getattr(torch.optim, kind)(groups)
    schedule = make(torch.optim.lr_scheduler, optimizer)
    rows = []
    for step, metric in enumerate(METRICS):
        if step == resume_at:
            schedule = make(torch.optim.lr_scheduler, optimizer, last_epoch=step - 1)
        momenta = [np.ravel(g.get("betas", g.get("momentum")))[0] for g in optimizer.param_groups]
        rows.append([*(g["lr"] for g in optimizer.param_groups), *schedule.get_last_lr(), *momenta])
        optimizer.step()
        schedule.step(*[metric] if hasattr(schedule, "patience") else [])
    return np.array(rows)


def maker(name, settings):
    def make(schedules, optimizer, **more):
        return getattr(schedules, name)(optimizer, **SCHEDULES[name][0] | settings | more)

    return make


@pytest.mark.parametrize(
    "case",
    [(name, c) for name, (_, own) in SCHEDULES.items() for c in choices(own)],
    ids=str,
)
def test_schedule(like_pytorch, case):
    like_pytorch(lambda torch: [follow(torch, maker(*case), kind) for kind in ("SGD", "Adam")])


@pytest.mark.parametrize("name", [name for name in SCHEDULES if name != "ReduceLROnPlateau"])
def test_schedule_resumed_with_last_epoch(like_pytorch, name):
    """Not at a milestone, where PyTorch lowers the rate twice and so leaves the unbroken run."""
    like_pytorch(lambda torch: follow(torch, maker(name, SCHEDULES[name][1]), resume_at=5))


def test_schedules_in_sequence(like_pytorch):
    def make(schedules, optimizer):
        names = ["LinearLR", "CosineAnnealingLR", "StepLR"]
        parts = [maker(name, {})(schedules, optimizer) for name in names]
        return schedules.SequentialLR(optimizer, parts, [4, 10])

    like_pytorch(lambda torch: follow(torch, make))
