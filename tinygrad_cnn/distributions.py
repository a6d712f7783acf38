"""Three probability distributions, under PyTorch's names. A draw has shape (*sample_shape, …)."""

import math
from collections.abc import Sequence

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import no_grad
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor

__all__ = ["Categorical", "Multinomial", "Normal", "kl_divergence"]


class Normal:
    """The bell curve with mean `loc` and standard deviation `scale`, for each of their elements."""

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        like = next((x for x in (loc, scale) if isinstance(x, Tensor)), T.zeros(()))._floating()
        loc, scale = (x if isinstance(x, Tensor) else like.new_tensor(x) for x in (loc, scale))
        self.batch_shape = T.Size(np.broadcast_shapes(loc.shape, scale.shape))
        self.loc = self.mean = loc.expand(self.batch_shape)
        self.scale = self.stddev = scale.expand(self.batch_shape)
        if validate_args is not False and not (scale > 0).all():
            raise InputError(f"Normal needs a scale above 0, but got {scale.min().item()}")

    @property
    def variance(self) -> Tensor:
        """scale²."""
        return self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """loc + scale · noise: a draw through which gradients flow to `loc` and `scale`."""
        noise = self.loc.new_empty((*sample_shape, *self.batch_shape)).normal_()
        return self.loc + noise * self.scale

    @no_grad
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A draw, off the tape."""
        return self.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        """−(value − loc)² / (2 scale²) − log(scale · √(2π))."""
        distance = (value - self.loc) / self.scale
        return -(distance**2) / 2 - self.scale.log() - math.log(math.tau) / 2

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        return (1 + ((value - self.loc) / self.scale / math.sqrt(2)).erf()) / 2

    def entropy(self) -> Tensor:
        """log(scale · √(2πe))."""
        return self.scale.log() + math.log(math.tau * math.e) / 2


def kl_divergence(p: Normal, q: Normal) -> Tensor:
    """The mean of log p − log q over draws from p, for two normal distributions."""
    if not (isinstance(p, Normal) and isinstance(q, Normal)):
        raise NotImplementedError("kl_divergence takes two Normal distributions; see F.kl_div")
    ratio = (p.scale / q.scale) ** 2
    return (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log()) / 2


class Categorical:
    """One of C classes, by weights `probs` (…, C) or by scores `logits` (…, C)."""

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if probs is not None and logits is None:
            self.probs = probs / probs.sum(-1, keepdim=True)
            eps = T.finfo(self.probs.dtype).eps
            self.logits = self.probs.clamp(eps, 1 - eps).log()
        elif logits is not None and probs is None:
            self.probs, self.logits = logits.softmax(-1), logits.log_softmax(-1)
        else:
            raise InputError("give either probs or logits, and not both")
        self.batch_shape = self.probs.shape[:-1]
        if validate_args is not False and not (self.probs >= 0).all():
            raise InputError("the weights must be at least 0, with a positive one in each row")

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Class numbers, of shape (*sample_shape, …)."""
        rows = self.probs.reshape(-1, self.probs.size(-1))
        draws = rows.multinomial(math.prod(sample_shape), replacement=True)
        return draws.t().reshape((*sample_shape, *self.batch_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability of each class number in `value`."""
        shape = np.broadcast_shapes(value.shape, self.batch_shape)
        classes = value.long().expand(shape).unsqueeze(-1)
        return self.logits.expand(*shape, -1).gather(-1, classes).squeeze(-1)

    def entropy(self) -> Tensor:
        """−Σ p log p over the classes."""
        return -(self.probs * self.logits.masked_fill(self.probs == 0, 0)).sum(-1)


class Multinomial:
    """How often each of C classes comes up in `total_count` draws from a `Categorical`."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count, self._one = total_count, Categorical(probs, logits, validate_args)
        self.probs, self.logits = self._one.probs, self._one.logits
        self.batch_shape = self._one.batch_shape
        self.mean = total_count * self.probs
        self.variance = self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Counts, of shape (*sample_shape, …, C)."""
        draws = self._one.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = draws.new_zeros((*sample_shape, *self.probs.shape))
        return counts.scatter_add(-1, draws, T.ones_like(draws)).to(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        """log(n! / Π value!) + Σ value · log p, for counts `value` that add up to n."""
        log_factorial = np.vectorize(lambda count: math.lgamma(count + 1), otypes=[float])
        counts = value.numpy(force=True)
        orders = log_factorial(counts.sum(-1)) - log_factorial(counts).sum(-1)
        powers = (value * self.logits.masked_fill(value == 0, 0)).sum(-1)
        return powers + powers.new_tensor(orders)
