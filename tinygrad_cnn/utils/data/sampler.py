"""Samplers: the order in which a loader visits a data set.

Each draws its random numbers in the order that PyTorch's does, so one seed gives one shuffle in
both libraries.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, Generic, TypeVar

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Generator

Index = TypeVar("Index", covariant=True)

DRAWS_AT_ONCE = 32  # PyTorch's run length for sampling with replacement.


class Sampler(Generic[Index]):
    """A subclass defines `__iter__`, which yields indices, and usually `__len__`."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__(self)")


class SequentialSampler(Sampler[int]):
    """0, 1, 2, ..."""

    def __init__(self, data_source: Any) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))


class RandomSampler(Sampler[int]):
    """A new shuffle for each epoch or, with `replacement`, independent draws."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if len(data_source) == 0:
            raise InputError("RandomSampler cannot shuffle an empty data set")
        if num_samples is not None:
            _check_count("num_samples", num_samples)
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has: by default, one for each sample."""
        return self._num_samples or len(self.data_source)

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        size = len(self.data_source)
        generator = self.generator or Generator().manual_seed(T.default_generator.draw_seed())
        run = DRAWS_AT_ONCE if self.replacement else size
        full_runs, rest = divmod(self.num_samples, run)
        # PyTorch makes a last run even if it is empty. Only a user's generator can show that.
        last_run = [rest] if rest or self.generator else []
        for count in itertools.chain(itertools.repeat(run, full_runs), last_run):
            if self.replacement:
                yield from T.randint(size, (count,), generator=generator).tolist()
            else:
                yield from T.randperm(size, generator=generator).tolist()[:count]


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled anew for each epoch."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        for position in T.randperm(len(self.indices), generator=self.generator).tolist():
            yield self.indices[position]


class WeightedRandomSampler(Sampler[int]):
    """Index i with probability `weights[i] / sum(weights)`: the cure for unbalanced classes."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("num_samples", num_samples)
        self.weights = T.as_tensor(weights, dtype=T.float64)
        if self.weights.ndim != 1:
            raise InputError(
                "WeightedRandomSampler needs one weight for each sample but got shape "
                f"{tuple(self.weights.shape)}"
            )
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        draws = (self.weights, self.num_samples, self.replacement)
        yield from T.multinomial(*draws, generator=self.generator).tolist()


class BatchSampler(Sampler[list[Any]]):
    """Cuts what `sampler` yields into lists of `batch_size`; the last may be shorter."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        self.sampler: Any = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __len__(self) -> int:
        batches = len(self.sampler) / self.batch_size
        return math.floor(batches) if self.drop_last else math.ceil(batches)

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch


def _check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a positive whole number but is {value!r}")
