"""Single random numbers as PyTorch draws them, without the cost of a tensor."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import default_generator

Span: TypeAlias = float | Sequence[float]

LEVELS = 2**24  # A float32 has 24 binary digits.


def share() -> float:
    """Draw what `torch.rand(1)` would."""
    return default_generator.word() % LEVELS / LEVELS


def uniform(low: float, high: float) -> float:
    """Draw what `torch.empty(1).uniform_(low, high)` would."""
    start = np.float32(low)
    return float(share() * (np.float32(high) - start) + start)


def up_to(most: int) -> int:
    """Draw what `torch.randint(most + 1, ())` would."""
    return default_generator.word() % (most + 1)


def beta(alpha: float) -> float:
    """Draw from Beta(alpha, alpha): the first of two gamma numbers, as a share of their sum."""
    first, second = _gamma(alpha), _gamma(alpha)
    return float(np.float32(first / (first + second)))


def _gamma(alpha: float) -> float:
    """Marsaglia and Tsang's method: cube a normal number, and accept it by its density."""

    def above_zero() -> float:
        return 1 - default_generator.uniform(1, np.float64).item()

    if alpha < 1:
        return max(above_zero() ** (1 / alpha) * _gamma(alpha + 1), math.ulp(0))
    middle = alpha - 1 / 3
    while True:
        normal = default_generator.normal(1, np.float64).item()
        cube = (1 + normal / math.sqrt(9 * middle)) ** 3
        if cube <= 0:
            continue
        if math.log(above_zero()) < normal**2 / 2 + middle * (1 - cube + math.log(cube)):
            return middle * cube


def span(name: str, value: Span) -> Sequence[float]:
    """Read a range given as (low, high), or as one number for (-number, number)."""
    ends = value if isinstance(value, Sequence) else [-value, value]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"{name} must be a range (low, high) or a number >= 0 but is {value}")
    return ends
