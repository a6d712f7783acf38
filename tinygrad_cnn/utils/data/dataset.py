"""Data sets: anything that has a length and gives one sample for an index."""

import bisect
import contextlib
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Generator, Tensor
from tinygrad_cnn.utils.data.collate import default_collate

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """A subclass defines `__len__` and `__getitem__(index)`, which returns one sample."""

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__(self, index)")

    def __add__(self, other: "Dataset[Sample]") -> "ConcatDataset[Sample]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample]):
    """A stream of samples: a subclass defines `__iter__`, and the loader keeps its order."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__(self)")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        if not all(isinstance(tensor, Tensor) for tensor in tensors):
            kinds = [type(tensor).__name__ for tensor in tensors]
            raise TypeError(f"TensorDataset takes tensors but got {kinds}; use as_tensor(array)")
        lengths = [len(tensor) for tensor in tensors]
        if len(set(lengths)) != 1:
            raise InputError(f"TensorDataset needs tensors of one length but got lengths {lengths}")
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def _whole_batch(self, indices: list[int]) -> list[Tensor]:
        rows = np.array(indices)
        return [tensor[rows] for tensor in self.tensors]


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`, in that order."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Sample:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: list[int]) -> list[Sample]:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return fetch_samples(self.dataset, [self.indices[index] for index in indices])

    def _whole_batch(self, indices: list[int]) -> Any:
        return fetch_batch(self.dataset, [self.indices[index] for index in indices])

    def _decoding(self, index: Any) -> Any:
        return self.dataset._decoding(self.indices[index])  # type: ignore[attr-defined]


class ConcatDataset(Dataset[Sample]):
    """Several data sets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise InputError("ConcatDataset needs at least one data set")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """Return the index at which each data set ends."""
        return list(itertools.accumulate(map(len, sequence)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: Any) -> Sample:
        dataset, position = self._locate(index)
        return dataset[position]

    def _decoding(self, index: Any) -> Any:
        dataset, position = self._locate(index)
        return dataset._decoding(position)

    def _locate(self, index: Any) -> tuple[Any, int]:
        index = range(len(self))[index]  # Checks the range, and counts a negative one from the end.
        part = bisect.bisect_right(self.cumulative_sizes, index)
        start = self.cumulative_sizes[part - 1] if part else 0
        return self.datasets[part], index - start


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Split `dataset` at random into parts of the given lengths, or fractions that sum to 1."""
    total = len(dataset)
    counts = _counts_from_fractions(lengths, total) if math.isclose(sum(lengths), 1) else lengths
    if sum(counts) != total or any(count < 0 or count != int(count) for count in counts):
        raise InputError(
            f"random_split needs whole lengths that sum to the data set's {total}, or fractions "
            f"that sum to 1, but got {list(lengths)}"
        )
    order = iter(T.randperm(total, generator=generator).tolist())
    return [Subset(dataset, list(itertools.islice(order, int(count)))) for count in counts]


def _counts_from_fractions(fractions: Sequence[float], total: int) -> list[int]:
    counts = [math.floor(total * fraction) for fraction in fractions]
    for left_over in range(total - sum(counts)):
        counts[left_over % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"random_split made an empty part: lengths {counts}", stacklevel=3)
    return counts


def fetch_samples(dataset: Any, indices: list[Any]) -> Any:
    """Return the list of samples at `indices`."""
    if getattr(type(dataset), "__getitems__", None):
        return dataset.__getitems__(indices)
    return [dataset[index] for index in indices]


def fetch_batch(dataset: Any, indices: list[Any]) -> Any:
    """Return `default_collate` of the samples at `indices`, in one step where that is possible.

    A class offers the step as `_whole_batch`. It stands for that class's `__getitem__` only, so a
    subclass with a `__getitem__` or a `__getitems__` of its own is asked through that.
    """
    cls, getters = type(dataset), ("__getitem__", "__getitems__")
    owner = next((base for base in cls.__mro__ if "_whole_batch" in vars(base)), None)
    inherited = all(getattr(cls, name, None) is getattr(owner, name, None) for name in getters)
    if owner and inherited and all(map(_is_whole_number, indices)):
        return dataset._whole_batch([int(index) for index in indices])
    return default_collate(fetch_samples(dataset, indices))


def decodings(dataset: Any, indices: Iterable[Any]) -> Iterator[Any]:
    """Yield the calls that are likely to decode these samples' photos, for workers to make early.

    A class offers one as `_decoding`. It is a guess: a result that nobody asks for is dropped.
    """
    if not (hasattr(type(dataset), "_decoding") and isinstance(indices, Sized)):
        return  # To look into an iterator would use it up.
    for index in indices:
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            if call := dataset._decoding(index):
                hash(call)  # Workers find a job by its call.
                yield call


def _is_whole_number(index: Any) -> bool:
    if isinstance(index, Tensor):
        return index.ndim == 0 and index.dtype == T.int64
    return isinstance(index, int | np.integer)
