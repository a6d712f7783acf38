"""Sample inputs for the normalization ops."""

import numpy as np

import tinygrad_cnn as tg
from tinygrad_cnn.kernels.normalization import Grouping, moments
from tinygrad_cnn.ops import normalization

normal = np.random.default_rng(0).standard_normal


class WithOwnMoments:
    """Stands for an op whose mean and var must be x's own, also when a check nudges x."""

    def __init__(self, op):
        self.op = op

    def __call__(self, *args):
        x = args[self.op.parameters.index("x")]
        if tg.is_tensor(x):
            args = (*args[:-4], *map(tg.wrap, moments(x.array, args[-1])), *args[-2:])
        return self.op(*args)

    def __getattr__(self, name):
        return getattr(self.op, name)

    def __eq__(self, other):
        return self.op == other

    def __hash__(self):
        return hash(self.op)


X, UPSTREAM, WEIGHT, BIAS = normal((2, 2, 3)), normal((2, 2, 3)), normal(2), normal(2)
CHANNELS = Grouping.by_channel(X.shape)
MAPS = Grouping((2, 2, 1, 3), (2, 2, 1, 1), (1, 2, 1, 1))
GROUPS = Grouping((2, 1, 2, 3), (2, 1, 1, 1), (1, 1, 2, 1))
ROWS = Grouping(X.shape, (2, 2, 1), (1, 1, 3))


def stats(grouping):
    return *moments(X, grouping), 0.01, grouping


FROZEN, KINDS = stats(CHANNELS)[:3], [stats(CHANNELS), stats(GROUPS)]

SAMPLES = {
    WithOwnMoments(normalization.batch_norm): [
        (X, WEIGHT, BIAS, *stats(CHANNELS)),
        (X, None, None, *stats(CHANNELS)),
    ],
    WithOwnMoments(normalization.instance_norm): [(X, WEIGHT, BIAS, *stats(MAPS))],
    WithOwnMoments(normalization.group_norm): [(X, WEIGHT, BIAS, *stats(GROUPS))],
    WithOwnMoments(normalization.layer_norm): [(X, normal(3), normal(3), *stats(ROWS))],
    WithOwnMoments(normalization.norm_weight_grad): [(UPSTREAM, X, (2,), *s) for s in KINDS],
    WithOwnMoments(normalization.norm_input_grad): [(UPSTREAM, X, WEIGHT, *s) for s in KINDS],
    WithOwnMoments(normalization.inverse_std): [(X, *s) for s in KINDS],
    normalization.affine_sum: [(X, (2,), GROUPS)],
    normalization.frozen_batch_norm: [(UPSTREAM, WEIGHT, BIAS, *FROZEN), (X, None, None, *FROZEN)],
    normalization.frozen_weight_grad: [(UPSTREAM, X, *FROZEN)],
    normalization.channel_sum: [(X,)],
}
