"""The pieces of short training programs, on 14 × 14 digits."""

import functools

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.vision import datasets


@functools.cache
def digits(train=True):
    data = datasets.MNISTSample(train)
    return F.avg_pool2d(data.data[:2048, None].float() / 255, 2), data.targets[:2048]


def batches(count=30, size=32, data=None):
    x, y = data or digits()
    for _ in range(count):
        chosen = tg.randint(len(x), (size,))
        yield x[chosen], y[chosen]


def in_order(x, y, size=32):
    return zip(x.split(size), y.split(size), strict=True)


def mlp(*last, act=nn.ReLU, depth=2, width=48, extra=nn.Identity):
    sizes = [196] + [width] * depth
    hidden = [m for n in sizes[:-1] for m in (nn.Linear(n, width), extra(), act())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, 10), *last)


def dropout_net():
    return mlp(extra=lambda: nn.Dropout(0.2))


def norm_net():
    return mlp(extra=lambda: nn.BatchNorm1d(48))


class CNN(nn.Module):
    """`middle` takes the features (N, 8, 6, 6) to (N, 288)."""

    def __init__(self, middle=lambda x: x.flatten(1), last=lambda x: x):
        super().__init__()
        self.conv, self.fc1, self.fc2 = nn.Conv2d(1, 8, 3), nn.Linear(288, 32), nn.Linear(32, 10)
        self.middle, self.last = middle, last

    def forward(self, x):
        x = self.middle(F.max_pool2d(F.relu(self.conv(x)), 2))
        return self.last(self.fc2(F.relu(self.fc1(x))))


def adam(model, lr=3e-3):
    return optim.Adam(model.parameters(), lr)


def sgd(model, lr=0.1, momentum=0.9):
    return optim.SGD(model.parameters(), lr, momentum)


def step(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def fit(model, optimizer=adam, loss=F.cross_entropy, data=None, prepare=lambda x: x, **settings):
    optimizer = optimizer(model, **settings) if callable(optimizer) else optimizer
    for x, y in data or batches():
        step(optimizer, loss(model(prepare(x)), y))
    return model


def accuracy(model):
    x, y = digits(False)
    with tg.no_grad():
        return sum(
            (model(a).argmax(1) == b).sum().item() for a, b in in_order(x[:256], y[:256], 64)
        )


def validate(model):
    model.eval()
    with tg.no_grad():
        return F.cross_entropy(model(digits(False)[0]), digits(False)[1]).item()


def initialised(model, init, bias=None):
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Conv2d):
            init(module.weight)
            if bias is not None:
                nn.init.constant_(module.bias, bias)
    return model


def players():
    generator = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 196))
    judge = nn.Sequential(nn.Flatten(), nn.Linear(196, 32), nn.LeakyReLU(0.2), nn.Linear(32, 1))
    return generator, judge, adam(generator, 1e-3), adam(judge, 1e-3)


def verdict(scores, real):
    return F.binary_cross_entropy_with_logits(scores, tg.full_like(scores, real))


def watched(program, seed=0):
    digits(), digits(False)
    tg.manual_seed(seed)
    with viz.watch() as w:
        program()
    assert "stopped early" not in str(w)
    return w
