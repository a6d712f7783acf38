"""Layers, optimizers and schedules that version 0.1.0 pickled go on as they did there.

`pickles-0.1.0.xz` is what `record()` writes with that version on the import path.
"""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn as tg

FILE = Path(__file__).with_name("pickles-0.1.0.xz")
NAMES = {**vars(tg.nn), **vars(tg.optim), **vars(tg.optim.lr_scheduler), "tg": tg}
NETS = [
    "Conv2d(2, 2, 2, padding='same', padding_mode='reflect'), BatchNorm2d(2), ReLU(), Pool2d(2)",
    "ConvTranspose2d(2, 1, 2, 2), InstanceNorm2d(1), LeakyReLU(0.2), MaxPool2d(3, ceil_mode=True)",
    "LazyConv2d(2, 1), LazyBatchNorm2d(), PReLU(), Flatten(), LazyLinear(2), LogSoftmax(1)",
    "GroupNorm(1, 2), ELU(), AvgPool2d(2), Upsample(3), ConstantPad2d(1, 2), AdaptiveMaxPool2d(2)",
    "LayerNorm(4), GELU(), LocalResponseNorm(2), PixelUnshuffle(2), Unfold(1), Fold(2, 1)",
    "Flatten(2), Conv1d(2, 1, 3), AvgPool1d(2), Softplus(2), Hardtanh(), Dropout().eval()",
]
RUNS = [
    ("SGD(ps, 0.1, 0.9)", "OneCycleLR(o, 0.2, 10)", "MSELoss()"),
    ("Adam(ps, 0.1)", "SequentialLR(o, [LinearLR(o), StepLR(o, 1)], [3])", "SmoothL1Loss(beta=2)"),
    ("AdamW(ps, 0.1)", "CosineAnnealingLR(o, 10)", "BCEWithLogitsLoss(pos_weight=tg.ones(1) * 2)"),
    ("RMSprop(ps, eps=0.1)", "ReduceLROnPlateau(o, patience=1)", "L1Loss()"),
    ("Adagrad(ps, eps=0.1)", "MultiStepLR(o, [3])", "HuberLoss()"),
    ("Adadelta(ps)", "CosineAnnealingWarmRestarts(o, 3)", "CrossEntropyLoss(label_smoothing=0.1)"),
]


def train(steps, net, optimizer, scheduler, criterion):
    tg.manual_seed(0)
    x, losses = tg.randn(2, 2, 4, 4), []
    for _ in range(steps):
        optimizer.zero_grad()
        y = net(x)
        loss = criterion(y, tg.rand(y.shape))
        loss.backward()
        optimizer.step()
        scheduler.step(*[1.0] if "Plateau" in type(scheduler).__name__ else [])
        losses.append(loss.item())
    return losses


def record():
    runs = []
    for layers, (optimizer, scheduler, criterion) in zip(NETS, RUNS, strict=True):
        net = eval(f"Sequential({layers})", NAMES)
        o = eval(optimizer, NAMES | {"ps": net.parameters()})
        parts = net, o, eval(scheduler, NAMES | {"o": o}), eval(criterion, NAMES)
        train(0 if "Lazy" in layers else 2, *parts)
        runs.append((pickle.dumps(parts), train(4, *parts), repr(net)))
    FILE.write_bytes(lzma.compress(pickle.dumps(runs)))


@pytest.mark.parametrize("number", range(len(RUNS)))
def test_the_run_continues(number):
    saved, losses, printed = pickle.loads(lzma.decompress(FILE.read_bytes()))[number]
    net, *others = pickle.loads(saved)
    np.testing.assert_allclose(train(4, net, *others), losses, rtol=1e-3)
    assert repr(net) == printed
    assert net.load_state_dict(net.state_dict()) == ([], [])
