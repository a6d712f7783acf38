"""Convolution's three matrix products, when its channels come in groups.

Each group of filters sees only its own group of channels. So a group has its own columns of the
matrices, and each product becomes a stack of smaller ones. Below, R counts the windows, F the
filters, and K the weights of one filter.
"""

from tinygrad_cnn.kernels.arrays import Array


def output(rows: Array, filters: Array, groups: int) -> Array:
    """rows @ filters.T in each group: (R, groups·K), (F, K) → (R, F)."""
    return _join(_split(rows, groups) @ _split(filters.T, groups))


def rows_grad(g: Array, filters: Array, groups: int) -> Array:
    """g @ filters in each group: (R, F), (F, K) → (R, groups·K)."""
    return _join(_split(g, groups) @ _split(filters.T, groups).swapaxes(1, 2))


def filters_grad(g: Array, rows: Array, groups: int) -> Array:
    """g.T @ rows in each group: (R, F), (R, groups·K) → (groups, F / groups, K)."""
    return _split(g, groups).swapaxes(1, 2) @ _split(rows, groups)


def _split(matrix: Array, groups: int) -> Array:
    """Share the columns out among the groups: (A, groups·B) → (groups, A, B)."""
    return matrix.reshape(len(matrix), groups, matrix.shape[1] // groups).swapaxes(0, 1)


def _join(stack: Array) -> Array:
    """Undo `_split`."""
    groups, height, width = stack.shape
    return stack.swapaxes(0, 1).reshape(height, groups * width)
