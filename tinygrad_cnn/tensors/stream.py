"""The source of random numbers.

It turns the Mersenne Twister's output into numbers the way that PyTorch does on a CPU, so a
seeded lesson shows the same weights here as in its textbook.
"""

from __future__ import annotations

import math
import operator
import os
from typing import Any, ClassVar, Self

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import devices

PIECE = 2**16  # Words are drawn this many at a time, so that they stay in the cache.


class Stream:
    """Random numbers as arrays. They are always drawn on the CPU, whatever the `device`."""

    default: ClassVar[Stream]  # `default_generator`

    def __init__(self, device: devices.DeviceLike = "cpu") -> None:
        self.device = devices.resolve(device)
        self._twister = np.random.MT19937(0)
        self.manual_seed(67280421310721)  # PyTorch's, for a generator that is never seeded

    def manual_seed(self, seed: int) -> Self:
        """Start again, from `seed`."""
        self._seed = operator.index(seed) % 2**64
        self._twister.state = np.random.RandomState(self._seed % 2**32).get_state(legacy=False)  # type: ignore[assignment]
        self._spare_normal = math.nan
        return self

    def seed(self) -> int:
        """Start from a seed that the operating system picks, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that this stream started from."""
        return self._seed

    def bits(self, count: int, wide: bool = False) -> Array:
        """`count` random 32-bit words; with `wide`, 64-bit ones."""
        words = self._twister.random_raw(2 * count if wide else count)
        return words[::2] << 32 | words[1::2] if wide else words

    def word(self) -> int:
        """One random 32-bit word."""
        return self._twister.random_raw()

    def draw_seed(self) -> int:
        """One 63-bit integer, to seed something else with."""
        return (self.word() << 32 | self.word()) % 2**63

    def integers(self, count: int, low: Any, high: Any) -> Array:
        """`count` whole numbers in [low, high), or in [0, low) if `high` is None."""
        low, high = (0, int(low)) if high is None else (int(low), int(high))
        if low >= high:
            raise InputError(f"random integers need low < high, but got low={low} and high={high}")
        return (self.bits(count, wide=high - low >= 2**28) % (high - low)).astype(np.int64) + low

    def uniform(self, count: int, dtype: Any) -> Array:
        """`count` numbers in [0, 1), with as many random digits as `dtype` holds."""
        digits = np.finfo(dtype).nmant + 1
        values = np.empty(count, dtype)
        for start in range(0, count, PIECE):
            words = self.bits(min(PIECE, count - start), wide=digits > 32)
            words &= (1 << digits) - 1
            values[start : start + PIECE] = words.view(np.int64)
        values *= 2.0**-digits
        return values

    def normal(self, count: int, dtype: Any) -> Array:
        """Standard normal numbers by the Box–Muller transform: in blocks of 16, or else singly."""
        if count < 16:
            return np.array([self._one_normal() for _ in range(count)], dtype)
        values = self.uniform(count, dtype)
        whole = count - count % 16
        _box_muller(values[:whole])
        if whole < count:
            values[-16:] = _box_muller(self.uniform(16, dtype))
        return values

    def _one_normal(self) -> float:
        value, self._spare_normal = self._spare_normal, math.nan
        if math.isnan(value):
            turn, distance = self.uniform(2, np.float64).tolist()
            radius = math.sqrt(-2 * math.log1p(-distance))
            value, self._spare_normal = (radius * f(math.tau * turn) for f in (math.cos, math.sin))
        return value


def _box_muller(values: Array) -> Array:
    """Turn blocks of 16 uniform numbers into normal ones, in place."""
    halves = values.reshape(-1, 2, 8).swapaxes(0, 1)
    radius, angle = np.sqrt(-2 * np.log(1 - halves[0])), math.tau * halves[1]
    halves[0], halves[1] = radius * np.cos(angle), radius * np.sin(angle)
    return values
