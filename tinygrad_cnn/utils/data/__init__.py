"""Data sets, the order in which to visit them, and the loader that makes batches."""

# isort: off
from tinygrad_cnn.utils.data.collate import default_collate
from tinygrad_cnn.utils.data.dataloader import DataLoader
from tinygrad_cnn.utils.data.dataset import (
    ConcatDataset, Dataset, IterableDataset, Subset, TensorDataset, random_split,
)  # fmt: skip
from tinygrad_cnn.utils.data.distributed import DistributedSampler
from tinygrad_cnn.utils.data.sampler import (
    BatchSampler, RandomSampler, Sampler, SequentialSampler, SubsetRandomSampler,
    WeightedRandomSampler,
)  # fmt: skip
from tinygrad_cnn.utils.data.workers import get_worker_info

__all__ = [
    "BatchSampler", "ConcatDataset", "DataLoader", "Dataset", "DistributedSampler",
    "IterableDataset", "RandomSampler", "Sampler", "SequentialSampler", "Subset",
    "SubsetRandomSampler", "TensorDataset", "WeightedRandomSampler", "default_collate",
    "get_worker_info", "random_split",
]  # fmt: skip
