"""`num_workers` changes when photos are decoded, and nothing else."""

import os
import random
import threading

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils import data
from tinygrad_cnn.utils.data import DataLoader, Subset, default_collate, workers
from tinygrad_cnn.vision import datasets, io, transforms

COUNT = 14
STEPS = [transforms.Resize(20), transforms.RandomResizedCrop(12), transforms.RandomCrop(8, 1)]
STEPS += [transforms.RandomHorizontalFlip(), transforms.ColorJitter(0.5), transforms.ToTensor()]
AUGMENT = transforms.Compose(STEPS)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A folder of photos, which count as large enough for workers."""
    monkeypatch.setattr(workers, "LEAST_PIXELS", 1)
    rng = np.random.default_rng(0)
    for number in range(COUNT):
        (tmp_path / str(number // 7)).mkdir(exist_ok=True)
        pixels = rng.integers(0, 256, (*rng.integers(20, 40, 2), 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / str(number // 7) / f"{number:02}.png")
    yield tmp_path
    assert not worker_threads()


def worker_threads():
    return [thread for thread in threading.enumerate() if thread.name == "DataLoader worker"]


def let_workers_finish():
    for thread in worker_threads():
        thread.join()


@pytest.fixture
def opened(monkeypatch):
    """(number, whether on a worker) for each photo, as it is opened."""
    log, open_image = [], io.open_image

    def logged(path, upright):
        log.append((int(path[-6:-4]), threading.current_thread() is not threading.main_thread()))
        return open_image(path, upright)

    monkeypatch.setattr(io, "open_image", logged)
    return log


class Moody(datasets.ImageFolder):
    """Keeps state, draws from three generators, edits its photos, and asks for other ones."""

    calls = 0

    def __getitem__(self, index):
        assert threading.current_thread() is threading.main_thread()
        self.calls += 1
        self.loader(self.samples[index][0]).paste(0, (0, 0, 15, 15))
        image, _ = super().__getitem__(random.choice([index, 0]))
        return image + tg.rand(()) + np.random.rand(), self.calls


class Drawn(data.Sampler):
    def __iter__(self):
        return (int(tg.randint(COUNT, ())) for _ in range(COUNT))


SETS = {
    "folder": lambda root: datasets.ImageFolder(root, AUGMENT, lambda y: y + tg.rand(())),
    "own step": lambda root: datasets.ImageFolder(root, lambda x: AUGMENT(x) + tg.rand(())),
    "subclass": lambda root: Moody(root, AUGMENT),
    "joined": lambda root: Subset(SETS["folder"](root) + SETS["folder"](root), range(7, 21)),
}
OPTIONS = {
    "shuffled": {"batch_size": 4, "shuffle": True},
    "shared generator": {"batch_size": 4, "shuffle": True, "generator": tg.default_generator},
    "replacement": {
        "batch_size": 8,
        "sampler": data.RandomSampler(range(COUNT), True, 50, tg.default_generator),
    },
    "own sampler": {"batch_size": 3, "sampler": Drawn(), "drop_last": True},
    "one by one": {"batch_size": None, "shuffle": True},
}


def training(dataset, **options):
    """Every value of a cut epoch and of a whole one, and the dropout between the batches."""
    for seed in (tg.manual_seed, random.seed, np.random.seed):
        seed(0)
    loader, seen = DataLoader(dataset, **options), []
    for last in (1, None):
        for step, (x, y) in enumerate(loader):
            seen += [tg.nn.functional.dropout(x).tolist(), np.asarray(y).tolist()]
            let_workers_finish()
            if step == last:
                break
    return seen


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", SETS)
def test_workers_give_the_values_of_plain_indexing(root, name, options):
    plainly = {"collate_fn": lambda x: x if options == "one by one" else default_collate(x)}
    expected = training(SETS[name](root), **OPTIONS[options], **plainly)
    for count in (0, 3):
        assert training(SETS[name](root), **OPTIONS[options], num_workers=count) == expected


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: Subset(x + x, range(COUNT))])
def test_workers_decode_the_next_batches_once(root, opened, wrap):
    epoch = iter(DataLoader(wrap(SETS["folder"](root)), 2, num_workers=2, prefetch_factor=3))
    next(epoch), let_workers_finish(), next(epoch), let_workers_finish()
    assert {(number, True) for number in range(2, 4)} <= set(opened)
    assert max(opened)[0] in range(7, 10)
    assert len(list(epoch)) == 5 and sorted(number for number, _ in opened) == [*range(COUNT)]


def test_large_photos_are_not_decoded_far_ahead(root, opened, monkeypatch):
    monkeypatch.setattr(workers, "PIXELS_AHEAD", 20 * 20 - 1)
    epoch = iter(DataLoader(SETS["folder"](root), 4, num_workers=1))
    next(epoch), let_workers_finish()
    assert len(opened) <= 5 and len(list(epoch)) == 3


def test_a_damaged_photo_raises_in_its_own_batch_and_the_epoch_goes_on(root):
    (root / "0" / "05.png").write_bytes(b"no picture")

    def run(count):
        tg.manual_seed(0)
        epoch = iter(DataLoader(SETS["folder"](root), 4, num_workers=count))
        first, _ = next(epoch), let_workers_finish()
        with pytest.raises(InputError, match="05.png"):
            next(epoch)
        assert not worker_threads()
        return [x.tolist() for x, _ in [first, *epoch]]

    assert run(2) == run(0)


@pytest.mark.parametrize("where", ["loop", "data set"])
def test_ctrl_c_leaves_no_thread(root, where):
    def interrupt(label):
        raise KeyboardInterrupt

    photos = datasets.ImageFolder(root, AUGMENT, interrupt if where == "data set" else None)
    with pytest.raises(KeyboardInterrupt):
        for _, labels in DataLoader(photos, 2, num_workers=os.cpu_count()):
            interrupt(labels)
    assert not worker_threads()


def test_a_python_without_threads_does_the_work_itself(root, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    photos = SETS["folder"](root)
    assert training(photos, batch_size=4, num_workers=2) == training(photos, batch_size=4)


def test_a_stream_runs_whole_as_in_the_main_process():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(range(3) if data.get_worker_info() is None else [])

    assert [batch.tolist() for batch in DataLoader(Stream(), 2, num_workers=2)] == [[0, 1], [2]]
