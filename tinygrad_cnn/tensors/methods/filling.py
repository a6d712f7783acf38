"""Filling a tensor with given or random values, and drawing from its probabilities."""

from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.arguments import Value
from tinygrad_cnn.tensors.methods.slicing import Slicing
from tinygrad_cnn.tensors.precision import widened
from tinygrad_cnn.tensors.state import TensorT
from tinygrad_cnn.tensors.stream import Stream


class Filling(Slicing[TensorT]):
    """Random numbers come from `generator`, or else from the one that `manual_seed` seeds."""

    def copy_(self, src: Value, non_blocking: bool = False) -> Self:
        """x[...] = src."""
        self[...] = src
        return self

    def fill_(self, value: Value) -> Self:
        """Set every element to `value`."""
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every element to 0."""
        return self.copy_(0)

    def _drawn(self, name: str, draw: Any, dtype: dtypes.dtype | None = None) -> TensorT:
        """A CPU tensor of this shape, from one of a stream's methods."""
        dtypes.require_floating(name, dtype := dtype or self.dtype)
        return self._wrap(draw(self.numel(), dtype.numpy).reshape(self.shape))

    def uniform_(
        self, a: float = 0.0, b: float = 1.0, *, generator: Stream | None = None, **named: float
    ) -> Self:
        """Fill with uniform numbers on [a, b); the bounds may also be named `from` and `to`."""
        low, high = float(named.pop("from", a)), float(named.pop("to", b))
        if named:
            raise TypeError(f"uniform_ got unexpected arguments {sorted(named)}")
        within("uniform_'s upper bound", high, low)
        draws = self._drawn("uniform_", (generator or Stream.default).uniform)
        return self.copy_(draws * (high - low) + low)

    def normal_(self, mean: Any = 0.0, std: Any = 1.0, *, generator: Stream | None = None) -> Self:
        """Fill with normal numbers of this mean and standard deviation."""
        if not np.all(getattr(std, "array", std) >= 0):
            raise InputError(f"normal needs std >= 0, but got {std}")
        draws = self._drawn("normal", (generator or Stream.default).normal)
        return self.copy_(draws.to(self.device) * std + mean)

    def random_(
        self, low: int, high: int | None = None, *, generator: Stream | None = None
    ) -> Self:
        """Fill with whole numbers in [0, low), or in [low, high)."""
        draws = (generator or Stream.default).integers(self.numel(), low, high)
        return self.copy_(self._wrap(draws.reshape(self.shape)))

    def bernoulli_(self, p: Any = 0.5, *, generator: Stream | None = None) -> Self:
        """Fill with 1 with probability `p`, else with 0. `p` may be a tensor."""
        if isinstance(p, Filling):
            return self.copy_(p.detach().expand(self.shape).bernoulli(generator=generator))
        return self.copy_(self.detach().bernoulli(p, generator=generator))

    def bernoulli(self, p: float | None = None, *, generator: Stream | None = None) -> TensorT:
        """1 with each element's probability, else 0. With `p`, that probability everywhere."""
        chances = self.detach() if p is None else self.new_full((), p, dtype=dtypes.float64)
        if not ((chances >= 0) & (chances <= 1)).all():
            raise InputError("bernoulli needs probabilities between 0 and 1")
        dtype = widened(chances).dtype
        draws = self._drawn("bernoulli", (generator or Stream.default).uniform, dtype)
        result = (draws.to(self.device) < chances).to(self.dtype)
        return result + pointwise.flat(self) if self.requires_grad else result

    def multinomial(
        self, num_samples: int, replacement: bool = False, *, generator: Stream | None = None
    ) -> TensorT:
        """Positions drawn in proportion to each row's weights: (N, C) → (N, num_samples)."""
        dtypes.require_floating("multinomial", self.dtype)
        weights = np.atleast_2d(devices.on_host(self._read())).astype(np.float64)
        if self.ndim not in (1, 2) or num_samples < 1:
            raise InputError("multinomial takes a vector or a matrix, and num_samples >= 1")
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all()):
            raise InputError(
                "multinomial needs finite weights >= 0, with a positive one in each row"
            )
        uniform = (generator or Stream.default).uniform
        if replacement and num_samples > 1:
            draws = uniform(len(weights) * num_samples, np.float64).reshape(-1, num_samples)
            pairs = zip(weights.cumsum(axis=1), draws, strict=True)
            picks = np.array([row.searchsorted(shares * row[-1], "right") for row, shares in pairs])
        elif num_samples > weights.shape[1]:
            raise InputError(
                f"multinomial cannot draw {num_samples} of {weights.shape[1]} without replacement"
            )
        else:  # a race of exponential waiting times, which each position wins as often as it should
            waits = -np.log1p(-uniform(weights.size, np.float64)).reshape(weights.shape)
            picks = np.argsort(-weights / waits, axis=1)[:, :num_samples]
        picks = picks.astype(np.int64).reshape(*self.shape[:-1], num_samples)
        return self._wrap(picks).to(self.device)
