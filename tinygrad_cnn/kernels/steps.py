"""Running an optimizer's update formula. The formulas stand in `optim/`, with their optimizers.

The fused form compiles the formula itself, for one SIMD vector at a time. So a formula uses only
operators, `assign` and the functions in `fused/simd/lanes.py`, and returns what it wrote.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.dispatch import kernel

Settings = SimpleNamespace  # plain numbers by name, such as `settings.lr`
Written: TypeAlias = tuple[Array | None, ...]  # the weights, then their state
Formula: TypeAlias = Callable[..., Written]


@kernel
def apply_update(
    weights: Array,
    gradient: Array,
    state: Sequence[Array | None],
    formula: Formula,
    settings: Settings,
) -> Written:
    """Run `formula`, which changes `weights` and `state` in place. All arrays have one shape."""
    if weights.itemsize == 2:
        # float16, as in PyTorch: products are made in float32, but eps may round to 0.
        numbers = {k: np.float16(v) if k == "eps" else v for k, v in vars(settings).items()}
        settings = Settings(**{name: np.float32(value) for name, value in numbers.items()})
        gradient = gradient.astype(np.float32)
    return formula(weights, gradient, *state, settings)


def assign(target: Array, values: Array) -> Array:
    """Overwrite `target`, and return it."""
    target[...] = values
    return target
