"""Sample inputs for the reductions and the matrix products."""

import numpy as np

from tinygrad_cnn.ops import determinants, products
from tinygrad_cnn.ops import reductions as ops

normal = np.random.default_rng(0).standard_normal
X = normal((2, 3, 2))

REDUCING = (ops.sum, ops.mean, ops.prod, ops.max, ops.min, ops.logsumexp)

SAMPLES = {
    **{op: [(X, (1,), True), (X, (0, 2), False), (X, (0, 1, 2), False)] for op in REDUCING},
    ops.spread: [(normal(3), (2, 3, 2), (0, 2)), (normal((2, 1)), (2, 3), (1,))],
    ops.median: [(X,)],
    determinants.det: [(normal((2, 3, 3)),)],
    determinants.cofactors: [(normal((2, 3, 3)),)],
    ops.cumsum: [(X, 1)],
    ops.softmax: [(X, (1,))],
    ops.log_softmax: [(X, (1,))],
    products.matmul: [(normal((2, 3)), normal((3, 4))), (normal((1, 3)), X)],
    products.linear: [(normal((2, 3)), normal((4, 3)), bias) for bias in (normal(4), None)],
    products.linear_input_grad: [(normal((2, 4)), normal((4, 3)))],
    products.inverse: [(normal((2, 3, 3)) + 3 * np.eye(3),)],
}
