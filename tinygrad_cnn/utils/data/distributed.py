"""Dealing a data set out to the ranks of a distributed job."""

import itertools
from collections.abc import Iterator, Sized

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data.sampler import Sampler


class DistributedSampler(Sampler[int]):
    """This rank's share of the indices: all ranks shuffle alike, and deal them out like cards.

    Shares are equal, so that every rank takes as many steps: a few samples come twice or, with
    `drop_last`, not at all. Call `set_epoch` before each epoch, or all will have the same order.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        # Not at the top: under mpiexec, this import ties the process to the job.
        from tinygrad_cnn import distributed

        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if self.rank not in range(self.num_replicas):
            raise InputError(
                f"DistributedSampler's rank must be at least 0 and below num_replicas "
                f"({self.num_replicas}); got {self.rank}"
            )
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0
        share, left_over = divmod(len(dataset), self.num_replicas)
        self.num_samples = share + 1 if left_over and not drop_last else share
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle, which is seeded with `seed + epoch`."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        order = list(range(len(self.dataset)))
        if self.shuffle:
            generator = T.Generator().manual_seed(self.seed + self.epoch)
            order = T.randperm(len(order), generator=generator, device="cpu").tolist()
        deck = itertools.cycle(order)
        return itertools.islice(deck, self.rank, self.total_size, self.num_replicas)
