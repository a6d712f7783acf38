"""Sample inputs for the elementwise ops. Two-argument ones broadcast."""

import numpy as np

from tinygrad_cnn.ops import pointwise as ops

random = np.random.default_rng(0)
X, ROW = random.standard_normal((2, 3)), random.standard_normal(3)
POSITIVE = random.uniform(0.5, 2, (2, 3))

ANYWHERE = (
    "neg clone exp expm1 sin cos tan atan sinh cosh tanh sigmoid erf relu abs flat sign floor "
    "ceil trunc"
)

SAMPLES = {
    **{getattr(ops, name): [(X,)] for name in ANYWHERE.split()},
    **{op: [(POSITIVE,)] for op in (ops.sqrt, ops.log, ops.log2, ops.log10, ops.log1p)},
    ops.rsqrt: [(POSITIVE,)],
    **{op: [(POSITIVE / 3,)] for op in (ops.asin, ops.acos)},
    **{op: [(X, ROW)] for op in (ops.trunc_divide, ops.fmod, ops.atan2)},
    **{op: [(X, ROW), (X, 0.7), (0.7, X)] for op in (ops.add, ops.sub, ops.mul, ops.div)},
    **{op: [(X, ROW)] for op in (ops.maximum, ops.minimum, ops.remainder, ops.floor_divide)},
    ops.power: [(X, 0), (X, 1), (X, 3), (POSITIVE, -0.5)],
    ops.pow: [(POSITIVE, ROW), (2.0, X)],
    ops.root: [(POSITIVE, 2), (POSITIVE, 3)],
    ops.gate: [(X, (X > 0).astype(np.float32))],
    ops.where: [(X > 0, POSITIVE, ROW)],
    ops.unless: [(POSITIVE, X > 0)],
    ops.clamp: [(X, -0.3, 0.3)],
    ops.clamp_between: [(X, -POSITIVE / 3, ROW)],
    ops.round: [(X, 1)],
}
