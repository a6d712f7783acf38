"""Sample inputs for the ops that move, pick and repeat elements."""

import numpy as np

from tinygrad_cnn.engine import sums
from tinygrad_cnn.ops import indexing, shapes
from tinygrad_cnn.ops.indexing import ARRAY

normal = np.random.default_rng(0).standard_normal
X, ALL, TWICE = normal((2, 3, 4)), slice(None), np.array([2, 0, 2])

SAMPLES = {
    shapes.reshape: [(X, (4, 6))],
    shapes.permute: [(X, (1, 2, 0))],
    shapes.transpose: [(X,)],
    shapes.contiguous: [(X.T,)],
    shapes.flip: [(X, (0, 2))],
    shapes.pad: [(normal((2, 3)), ((1, 0), (2, 1)), 5.0)],
    shapes.cat: [(1, (0, 3, 4), normal((2, 3)), normal((2, 1)))],
    shapes.stack: [(1, normal(3), normal(3))],
    sums.expand: [(normal((3, 1)), (2, 3, 4))],
    sums.sum_to: [(X, (3, 1))],
    sums.cast: [(X, np.dtype("f8"))],
    sums.place: [((3, 2), ((0, ...), (slice(2),)), normal(2), normal((2, 2)))],
    indexing.index: [(X, (1, slice(0, 3, 2))), (X, (ALL, ARRAY), TWICE), (X, (ARRAY,), X > 0)],
    indexing.place_at: [
        (normal((2, 3)), (2, 4), (ALL, ARRAY), TWICE),
        (normal((3, 2)), (4, 2), (ARRAY,), -TWICE),
    ],
    indexing.gather: [(X, TWICE)],
    indexing.scatter: [(normal(3), (2, 2), TWICE)],
    indexing.put: [(X, normal(4), (ALL, 1)), (X, normal(4), (ALL, ARRAY), TWICE[:2])],
}
