import collections
import types
import warnings

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils import data
from tinygrad_cnn.utils.data import DataLoader, Subset, TensorDataset, default_collate

Point = collections.namedtuple("Point", "x y")


def plain(value):
    """A batch from either library, as values that compare with ==."""
    if hasattr(value, "requires_grad"):
        return str(value.dtype), value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [plain(item) for item in value]
    return value


def pairs(lib, count=23):
    return lib.utils.data.TensorDataset(lib.arange(count * 2.0).view(-1, 2), lib.arange(count))


def seeded(lib):
    return lib.Generator().manual_seed(7)


def stream(lib):
    class Stream(lib.utils.data.IterableDataset):
        def __iter__(self):
            return iter(np.arange(14.0).reshape(7, 2))

    return Stream()


LOADERS = {
    "in order": lambda lib, d: d.DataLoader(pairs(lib), 5),
    "shuffled": lambda lib, d: d.DataLoader(pairs(lib), 5, shuffle=True),
    "drop_last": lambda lib, d: d.DataLoader(pairs(lib), 5, True, drop_last=True),
    "own generator": lambda lib, d: d.DataLoader(pairs(lib), 5, True, generator=seeded(lib)),
    "unbatched": lambda lib, d: d.DataLoader([(np.ones(2), 1, "a")] * 3, None, shuffle=True),
    "collate_fn": lambda lib, d: d.DataLoader(pairs(lib), 5, True, collate_fn=lambda b: b[-1]),
    "batch_sampler": lambda lib, d: d.DataLoader(pairs(lib), batch_sampler=[[3, -1], [0]]),
    "stream": lambda lib, d: d.DataLoader(stream(lib), 3),
    "concatenated": lambda lib, d: d.DataLoader(pairs(lib, 3) + pairs(lib, 6), 4, True),
    "split": lambda lib, d: d.DataLoader(d.random_split(pairs(lib), [20, 3])[0], 5, True),
    "fractions": lambda lib, d: d.DataLoader(
        d.random_split(pairs(lib), [0.3, 0.3, 0.4], seeded(lib))[1], 5
    ),
    "tensor of indices": lambda lib, d: d.DataLoader(d.Subset(pairs(lib), lib.randperm(9)), 4),
    "subset sampler": lambda lib, d: d.DataLoader(
        pairs(lib), 2, sampler=d.SubsetRandomSampler([9, 4, 2, 7, 1])
    ),
    "with replacement": lambda lib, d: d.DataLoader(
        pairs(lib), 9, sampler=d.RandomSampler(range(23), True, 70)
    ),
    "more than the set": lambda lib, d: d.DataLoader(
        pairs(lib), 9, sampler=d.RandomSampler(range(23), num_samples=50)
    ),
    "weighted": lambda lib, d: d.DataLoader(
        pairs(lib), 4, sampler=d.WeightedRandomSampler([1, 0, 5, 2], 12)
    ),
    "mixed fields": lambda lib, d: d.DataLoader(
        [(1, 2.5, "a", True, np.float32(1), np.ones(2, "u1"), {"k": [1, 2]}, Point(1, 2))] * 3, 2
    ),
}


@pytest.mark.parametrize("case", LOADERS)
def test_one_seed_gives_pytorchs_batches_and_later_draws(torch, case):
    def run(lib):
        lib.manual_seed(3)
        loader = LOADERS[case](lib, lib.utils.data)
        epochs = [list(loader), next(iter(loader)), list(loader)]
        return plain([epochs, lib.rand(1), None if case == "stream" else len(loader)])

    assert run(tg) == run(torch)


def test_epochs_differ_and_runs_repeat_whatever_the_worker_options():
    def run(**options):
        tg.manual_seed(1)
        loader = DataLoader(range(20), 20, shuffle=True, **options)
        return [batch.tolist() for _ in range(2) for batch in loader]

    first, second = run()
    assert first != second and sorted(first) == sorted(second) == list(range(20))
    assert run(num_workers=4, pin_memory=True, persistent_workers=True) == [first, second]


def test_an_overridden_getitem_is_called_also_through_a_subset():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index] * 2

    class Negated(Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)

    doubled = Doubled(tg.arange(4))
    assert next(iter(DataLoader(Subset(doubled, [3, 1]), 2))).tolist() == [6, 2]
    assert next(iter(DataLoader(Negated(doubled, [3, 1]), 2))).tolist() == [-6, -2]


def test_getitems_fetches_a_batch():
    class Table(data.Dataset):
        def __len__(self):
            return 3

        def __getitems__(self, indices):
            return [10 * index for index in indices]

    assert [batch.tolist() for batch in DataLoader(Table(), 2)] == [[0, 10], [20]]


def test_getitems_is_reached_through_a_subset_with_any_collate_fn():
    class Table(list):
        def __getitems__(self, indices):
            return [10 * index for index in indices]

    class Negated(Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)

    class Without(Table):
        __getitems__ = None

    assert list(DataLoader(Subset(Table("abc"), [2, 1]), 2, collate_fn=list)) == [[20, 10]]
    assert list(DataLoader(Negated(Table([4, 5]), [1, 0]), 2, collate_fn=list)) == [[-5, -4]]
    assert list(DataLoader(Without("ab"), 2)) == [["a", "b"]]


def test_cumsum_decides_where_each_data_set_ends():
    class Firsts(data.ConcatDataset):
        cumsum = staticmethod(lambda sequence: [1, 2])

    assert list(Firsts(["ab", "cd"])) == ["a", "c"]


def test_worker_init_fn_is_never_called_and_a_warning_says_so_if_pytorch_would():
    with warnings.catch_warnings(action="error"):
        assert len(list(DataLoader([1], num_workers=2, worker_init_fn=None, timeout=5))) == 1
        assert len(list(DataLoader([1], worker_init_fn=pytest.fail))) == 1
    with pytest.warns(UserWarning, match="worker_init_fn is not called"):
        assert len(list(DataLoader([1], num_workers=2, worker_init_fn=pytest.fail))) == 1


@pytest.mark.parametrize(
    "sample",
    [
        collections.OrderedDict(x=1),
        collections.UserDict(x=1),
        collections.defaultdict(list, x=1),
        collections.Counter(x=1),
        types.MappingProxyType({"x": 1}),
        collections.UserList([1]),
        collections.deque([1]),
    ],
    ids=type,
)
def test_a_batch_keeps_its_samples_class(sample):
    key = "x" if "x" in sample else 0
    batch, [unbatched] = default_collate([sample, sample]), DataLoader([sample], None)
    assert type(batch) is type(unbatched) is type(sample)
    assert batch[key].tolist() == [1, 1] and type(sample[key]) is int


def test_a_batch_is_a_copy_that_gradients_pass_through():
    x = tg.ones(3, 2, requires_grad=True)
    labels = tg.zeros(3)
    rows, batch_labels = next(iter(DataLoader(TensorDataset(x, labels), 2)))
    batch_labels += 1
    rows.sum().backward()
    assert labels.tolist() == [0, 0, 0]
    assert x.grad.tolist() == [[1, 1], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DataLoader([1], 0), InputError, "batch_size .* 0"),
        (lambda: DataLoader([1], 2.5), InputError, "batch_size .* 2.5"),
        (lambda: DataLoader([], shuffle=True), InputError, "empty"),
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), InputError, "only one"),
        (lambda: DataLoader([1], 2, batch_sampler=[[0]]), InputError, "batch_sampler"),
        (lambda: DataLoader([1], None, drop_last=True), InputError, "drop_last"),
        (lambda: DataLoader([1], num_workers=-1), InputError, "num_workers"),
        (lambda: DataLoader(stream(tg), shuffle=True), InputError, "IterableDataset"),
        (lambda: setattr(DataLoader([1]), "batch_size", 2), AttributeError, "batch_size"),
        (lambda: TensorDataset(tg.ones(2), tg.ones(3)), InputError, r"\[2, 3\]"),
        (lambda: TensorDataset(np.ones(2)), TypeError, "as_tensor"),
        (lambda: data.random_split(range(5), [2, 2]), InputError, "sum to the data set's 5"),
        (lambda: data.random_split(range(5), [1.5, -0.5]), InputError, "fractions"),
        (lambda: data.ConcatDataset([[1], [2]])[2], IndexError, "out of range"),
        (lambda: default_collate([tg.ones(2), tg.ones(3)]), InputError, "Resize"),
        (lambda: default_collate([[1], [1, 2]]), InputError, "collate_fn"),
        (lambda: default_collate([object()]), TypeError, "ToTensor"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_batch_is_a_copy_that_keeps_gradients_and_promotes_types():
    rows = tg.arange(6.0).view(2, 3)
    batch = default_collate(list(rows.t()))
    batch += 1
    assert batch.tolist() == [[1, 4], [2, 5], [3, 6]] and rows[0, 0] == 0
    assert default_collate([tg.tensor(1), tg.tensor(2.5)]).dtype == tg.float32
    leaf = tg.ones(2, requires_grad=True)
    default_collate([tg.zeros(2), leaf]).sum().backward()
    assert leaf.grad.tolist() == [1, 1]


def test_an_unbatched_sample_keeps_its_arrays_of_text_and_objects():
    kept = [np.array(["cat"]), np.array([b"cat"]), np.array([None])]
    [(numbers, *others)] = data.DataLoader([(np.ones(1), *kept)], batch_size=None)
    assert isinstance(numbers, tg.Tensor) and list(map(id, others)) == list(map(id, kept))
