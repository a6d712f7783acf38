"""The loader: a sampler picks indices, the data set gives samples, and they are stacked."""

import contextlib
import os
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic

# isort: off
from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, refuse_overrides, within
from tinygrad_cnn.tensors import Generator
from tinygrad_cnn.utils.data.collate import default_collate, default_convert
from tinygrad_cnn.utils.data.dataset import (
    Dataset, IterableDataset, Sample, decodings, fetch_batch, fetch_samples,
)  # fmt: skip
from tinygrad_cnn.utils.data.distributed import DistributedSampler
from tinygrad_cnn.utils.data.sampler import (
    BatchSampler, RandomSampler, SequentialSampler, SubsetRandomSampler, WeightedRandomSampler,
)  # fmt: skip
from tinygrad_cnn.utils.data.workers import Workers

# These draw all their random numbers before they give their first index.
DRAW_AT_THE_START = (
    range, SequentialSampler, SubsetRandomSampler, WeightedRandomSampler, DistributedSampler,
)  # fmt: skip


class DataLoader(Generic[Sample]):
    """Iterates over a data set in batches; each `for` loop over it is one epoch.

    `num_workers` threads decode photos, up to `prefetch_factor` batches early. Your own code and
    all random draws stay on the calling thread, so the batches are always those that PyTorch makes
    with `num_workers=0`. Its other options for workers and pinned memory have no effect.
    `batch_size=None` yields the samples one by one.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        private = ("_get_iterator", "_index_sampler", "_auto_collation")
        refuse_overrides(cls, *private, cure="override __iter__, or pass a batch_sampler")

    def __init__(
        self,
        dataset: Dataset[Sample] | Sequence[Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        within("DataLoader's num_workers", num_workers, 0)
        if num_workers and worker_init_fn is not None:
            # Calling it here would seed the main process's generators again, and not a worker's.
            message = "worker_init_fn is not called: your data set runs in the main process"
            warnings.warn(message, stacklevel=2)
        if sampler is not None and shuffle:
            raise InputError("DataLoader got both sampler and shuffle=True; give only one")
        if batch_size is None and drop_last:
            raise InputError("DataLoader got drop_last=True, but batch_size=None makes no batches")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise InputError(
                    "DataLoader's batch_sampler replaces batch_size, shuffle, sampler and "
                    "drop_last; leave those out"
                )
            batch_size = None

        self.dataset: Any = dataset
        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise InputError("DataLoader cannot shuffle or sample an IterableDataset")
            sampler = dataset  # It yields samples where a sampler yields their indices.
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        self.batch_size, self.drop_last = batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler = batch_sampler
        usual_collate = default_convert if batch_sampler is None else default_collate
        self.collate_fn = collate_fn or usual_collate
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self.timeout, self.worker_init_fn = timeout, worker_init_fn

    def __setattr__(self, name: str, value: Any) -> None:
        # `batch_sampler` is built from these three, and would not follow a change.
        built = vars(self).keys() >= {name, "batch_sampler"}
        if built and name in ("batch_size", "drop_last", "sampler"):
            raise AttributeError(f"a DataLoader's {name} cannot change; make a new DataLoader")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._plan())

    def __iter__(self) -> "Epoch":
        plan = iter(self._plan())
        # PyTorch draws a seed for its workers here. Drawing one too keeps all later draws equal.
        (self.generator or T.default_generator).draw_seed()
        has_workers = self.num_workers and not isinstance(self.dataset, IterableDataset)
        return EpochWithWorkers(self, plan) if has_workers else Epoch(self, plan)

    def _plan(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _fetch(self, step: Any) -> Any:
        if isinstance(self.dataset, IterableDataset):
            return self.collate_fn(step)
        if self.batch_sampler is None:
            return self.collate_fn(self.dataset[step])
        if self.collate_fn is default_collate:
            return fetch_batch(self.dataset, step)
        return self.collate_fn(fetch_samples(self.dataset, step))


class Epoch:
    """One pass over a loader. It has a length, which progress bars and some scripts ask for."""

    def __init__(self, loader: DataLoader[Any], plan: Iterator[Any]) -> None:
        self._loader = loader
        self._plan = plan

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> "Epoch":
        return self

    def __next__(self) -> Any:
        return self._loader._fetch(next(self._plan))


class EpochWithWorkers(Epoch):
    """An epoch that tells its workers which photos the next batches will need."""

    def __init__(self, loader: DataLoader[Any], plan: Iterator[Any]) -> None:
        super().__init__(loader, plan)
        self._workers = Workers(min(loader.num_workers, os.cpu_count() or 1))
        self._steps: deque[Any] = deque()
        self._read = 0
        weakref.finalize(self, self._workers.stop)  # After a `break`, or an error in the loop.

    def __next__(self) -> Any:
        if not self._steps:
            self._read_step()
        settled, ahead = _settled_steps(self._loader._plan()), self._loader.prefetch_factor or 2
        with contextlib.suppress(StopIteration):  # The data set may have grown since the start.
            while self._read < settled and len(self._steps) <= ahead:
                self._read_step()
        step, photos = self._steps.popleft()
        return self._workers.serve(photos, lambda: self._loader._fetch(step))

    def _read_step(self) -> None:
        step = next(self._plan)
        self._read += 1
        indices = [step] if self._loader.batch_sampler is None else step
        self._steps.append((step, self._workers.expect(decodings(self._loader.dataset, indices))))


def _settled_steps(plan: Any) -> int:
    """How many steps can be read early, with no random draw or user's code moved in time."""
    if type(plan) is BatchSampler:  # A short last batch ends the sampler, which may then draw.
        return _settled_steps(plan.sampler) // plan.batch_size
    if type(plan) is RandomSampler:
        draws_once = not plan.replacement and len(plan) <= len(plan.data_source)
        return len(plan) if draws_once or plan.generator is None else 0
    return len(plan) if type(plan) in DRAW_AT_THE_START else 0
