"""Runs that version 0.1.0 saved continue as they did there.

`checkpoints-0.1.0.pt` holds `record()`'s result with that version on the import path.
"""

import copy
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn as tg

FILE = Path(__file__).with_name("checkpoints-0.1.0.pt")
RUNS = [
    ("SGD(ps, 0.1)", "StepLR(o, 2)"),
    ("SGD(ps, 0.1, 0.9, 0.3, 0.01)", "OneCycleLR(o, 0.5, 10)"),
    ("SGD(ps, 0.1, 0.9, nesterov=True)", "MultiStepLR(o, [7, 2, 7], 0.5)"),
    ("Adam(ps, 0.1, amsgrad=True)", "SequentialLR(o, [LinearLR(o), ExponentialLR(o, 0.5)], [6])"),
    ("AdamW(ps, 0.1)", "CosineAnnealingLR(o, 10)"),
    ("RMSprop(ps, momentum=0.5, centered=True)", "ReduceLROnPlateau(o, patience=2, cooldown=2)"),
    ("Adagrad(ps, 0.1, 0.2)", "LambdaLR(o, lambda step: 0.9**step)"),
    ("Adadelta(ps)", "CosineAnnealingWarmRestarts(o, 3, 2)"),
]


def build(sources):
    model = tg.nn.Linear(2, 1, bias=False)
    optimizer = eval(sources[0], {**vars(tg.optim), "ps": model.parameters()})
    return model, optimizer, eval(sources[1], {**vars(tg.optim.lr_scheduler), "o": optimizer})


def five_steps(model, optimizer, scheduler):
    for _ in range(5):
        model.weight.grad = model.weight.detach() + 1
        optimizer.step()
        scheduler.step(*[1.0] if "Plateau" in type(scheduler).__name__ else [])
    return model.weight.tolist()


def record():
    runs = []
    for parts in map(build, RUNS):
        five_steps(*parts)
        runs.append((copy.deepcopy([part.state_dict() for part in parts]), five_steps(*parts)))
    return runs


@pytest.mark.parametrize("number", range(len(RUNS)))
def test_the_run_continues(number):
    (states, expected), parts = tg.load(FILE)[number], build(RUNS[number])
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    np.testing.assert_array_equal(five_steps(*parts), expected)
