"""Strategies that put zeros, or a few large values, into an array."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def sparse(draw, array):
    """A copy with the zeros of a ReLU, a max pool, a blank border, pruning or a mask; or none."""
    random, kind = draw(generators), draw(st.sampled_from(["dense", "box", "shared", "scattered"]))
    keep = np.ones(array.shape, bool)
    if kind == "box":
        spans = [slice(*sorted(random.choice(n + 1, 2, replace=False))) for n in keep.shape[-2:]]
        keep[...] = False
        keep[..., *spans] = True
    elif kind == "shared":  # by all the entries of some axes, as a zeroed tap or channel is
        keep &= random.random([random.choice([1, n]) for n in keep.shape]) < 0.5
    elif kind == "scattered":
        keep = random.random(keep.shape) < random.choice([0.01, 0.1, 0.5, 0.99])
    result = array.copy(order="K")
    result[~keep] = 0
    return result


@st.composite
def spiked(draw, array, value):
    """A copy with `value` in up to three places."""
    result = array.copy(order="K")
    result.flat[draw(generators).integers(array.size, size=3)] = value
    return result
