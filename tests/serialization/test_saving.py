import io
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile
from argparse import Namespace
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization import files, flat, storage
from tinygrad_cnn.utils.data import DataLoader, TensorDataset
from tinygrad_cnn.vision.utils import save_image

FIRST_VERSION = Path(__file__).with_name("version_1.safetensors")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and modes")


@pytest.fixture
def library():
    """The safetensors library, whose compiled part does not load everywhere."""
    return pytest.importorskip("safetensors.numpy", exc_type=ImportError)


def every_kind():
    tied = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
    return {
        "model": OrderedDict(a=tied, b=tied, flipped=tied.t()),
        "parameter": nn.Parameter(tg.tensor([0.5])),
        "tensors": [tg.tensor(3), tg.tensor([True]), tg.zeros(0, 2), tg.tensor([1.5]).half()],
        "plain": [None, True, 2**70, 0.1, float("inf"), "重み", b"\xff", {"tensor": "a"}, {}],
        0: {(1, 2): {3}, "0": frozenset({4}), "milestones": Counter([5, 5])},
        "0": (tg.Size([2, 3]), tg.float64, tg.device("cpu"), Path("runs")),
        "numpy": [np.float64(0.25), np.arange(6, dtype=np.uint16).reshape(2, 3).T],
        "__metadata__": tg.ones(1, dtype=tg.float64, requires_grad=True),
    }


both_formats = pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])


def round_trip(value, name="a.pt", **options):
    file = io.BytesIO()
    file.name = name
    tg.save(value, file)
    file.seek(0)
    return tg.load(file, **options)


def more_kinds():
    numbers = [np.float32(0.1), np.float16("nan"), np.uint64(2**64 - 1), np.bool(True)]
    keys = {frozenset({1}): b"", Path("a"): bytearray(b"a"), np.int8(1): 0.1 - 2j}
    return [numbers, keys, Namespace(lr=0.1, out=Path("b")), np.array(1.5), "\ud800", [[], ()]]


@both_formats
def test_every_kind_of_value_comes_back(name):
    for value in every_kind(), more_kinds():
        assert repr(round_trip(value, name)) == repr(value)


def test_the_name_chooses_the_format(tmp_path):
    for name in "a.pth", "a", "a.safetensors.tar", "b.safetensors", "c.SafeTensors":
        tg.save(1, tmp_path / name)
        assert zipfile.is_zipfile(tmp_path / name) == name.startswith("a")
        with open(tmp_path / name, "wb") as file:
            tg.save(1, file)
        assert zipfile.is_zipfile(tmp_path / name) == name.startswith("a")


def test_pytorch_opens_every_kind_with_its_safe_default(torch, tmp_path):
    tg.save([every_kind(), more_kinds()], tmp_path / "a.pth")
    tied = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    expected = every_kind() | {
        "model": OrderedDict(a=tied, b=tied, flipped=tied.t()),
        0: {(1, 2): {3}, "0": (4,), "milestones": Counter([5, 5])},
        "0": (torch.Size([2, 3]), torch.float64, torch.device("cpu"), "runs"),
        "numpy": [0.25, torch.tensor([[0, 3], [1, 4], [2, 5]], dtype=torch.uint16)],
    }
    numbers = [float(np.float32(0.1)), float("nan"), 2**64 - 1, True]
    keys = {(1,): b"", "a": bytearray(b"a"), 1: 0.1 - 2j}
    more = [numbers, keys, {"lr": 0.1, "out": "b"}, torch.tensor(1.5).double(), "\ud800", [[], ()]]
    for options in {}, {"mmap": True}, {"weights_only": False}:
        loaded = torch.load(tmp_path / "a.pth", **options)
        assert repr(loaded) == repr([expected, more])
        a, b, _ = loaded[0]["model"].values()
        assert a.data_ptr() == b.data_ptr() and a.data_ptr() % 64 == 0


def test_a_flipped_bit_in_a_weight_is_noticed(tmp_path):
    tg.save(tg.ones(100), path := tmp_path / "a.pt")
    path.write_bytes(path.read_bytes().replace(b"\0\0\x80?", b"\0\0\x81?", 1))
    with pytest.raises(InputError, match="damaged.*CRC"):
        tg.load(path)


def test_two_checkpoints_in_one_file_are_not_taken_for_one():
    file = io.BytesIO()
    tg.save("first", file)
    second = file.tell()
    tg.save("second", file)
    file.seek(0)
    with pytest.raises(InputError, match="several archives"):
        tg.load(file)
    file.seek(second)
    assert tg.load(file) == "second"


def test_a_random_state_from_the_first_release_still_loads():
    key = np.random.RandomState(7).get_state()[1].tolist()
    words = np.array([*key, 624, 7, np.float64(1.5).view(np.uint64)], "<u8")
    tg.set_rng_state(tg.from_numpy(words.view(np.uint8)))
    assert (tg.initial_seed(), tg.randn(1).item()) == (7, 1.5)
    assert tg.rand(3).equal(tg.rand(3, generator=tg.Generator().manual_seed(7)))


@pytest.mark.parametrize("drawn", [0, 3, 624, 1000])
def test_the_random_state_crosses_both_ways(torch, drawn):
    for source, target in (tg, torch), (torch, tg):
        source.manual_seed(drawn)
        source.rand(drawn), source.randn(drawn % 2)
        target.set_rng_state(target.from_numpy(source.get_rng_state().numpy()))
        assert target.initial_seed() == drawn
        np.testing.assert_allclose(target.randn(3), source.randn(3), rtol=1e-6)
        assert target.rand(700).tolist() == source.rand(700).tolist()


def test_a_file_in_the_first_format_version_still_loads():
    loaded = tg.load(FIRST_VERSION)
    assert repr(loaded) == repr(every_kind())
    assert loaded["model"]["a"] is loaded["model"]["b"]


def test_a_lone_tensor_and_keys_that_would_share_a_name():
    assert round_trip(tg.tensor(2.5)).item() == 2.5
    loaded = round_trip({"a/b": tg.tensor(1), "a": {"b": tg.tensor(2)}})
    assert (loaded["a/b"].item(), loaded["a"]["b"].item()) == (1, 2)


def test_tied_weights_stay_tied_and_other_readers_find_both_names(tmp_path, library):
    layer = nn.Linear(2, 2)
    tg.save(nn.Sequential(layer, layer).state_dict(), tmp_path / "a.safetensors")
    loaded = tg.load(tmp_path / "a.safetensors")
    assert loaded["0.weight"] is loaded["1.weight"]
    theirs = library.load_file(tmp_path / "a.safetensors")
    assert sorted(theirs) == ["0.bias", "0.weight", "1.bias", "1.weight"]
    assert theirs["1.weight"].tolist() == layer.weight.tolist()


def test_the_safetensors_library_reads_our_files_and_we_read_its(tmp_path, library):
    grid = np.arange(15).reshape(3, 5)
    names = ["bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"]
    arrays = {name: grid.astype(name) for name in names}
    arrays |= {"empty": np.zeros((0, 2)), "also empty": np.zeros(0), "重み": np.array(2.5)}
    library.save_file(arrays, tmp_path / "theirs")
    ours = {name: tensor.numpy() for name, tensor in tg.load(tmp_path / "theirs").items()}
    awkward = {"transposed": grid.T, "stepped": grid[0, ::2], "big-endian": grid.astype(">i4")}
    tg.save(arrays | awkward, tmp_path / "ours.safetensors")
    theirs = library.load_file(tmp_path / "ours.safetensors")
    for name, array in arrays.items():
        np.testing.assert_array_equal(ours[name], array, strict=True)
        np.testing.assert_array_equal(theirs[name], array, strict=True)
    assert all(theirs[name].tolist() == array.tolist() for name, array in awkward.items())


@both_formats
def test_saving_copies_nothing_and_loading_holds_one_copy(tmp_path, name):
    tensor, path = tg.ones(2**23, dtype=tg.uint8), tmp_path / name
    for step, limit in [(lambda: tg.save(tensor, path), 0.09), (lambda: tg.load(path), 1.09)]:
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < limit * 2**23 + io.DEFAULT_BUFFER_SIZE  # 128 kB a file from Python 3.14 on


def test_what_is_not_a_binary_file():
    with pytest.raises(TypeError, match="io.BytesIO"):
        tg.load(FIRST_VERSION.read_bytes())
    with open(FIRST_VERSION) as text, pytest.raises(InputError, match='version_1.*"rb"'):
        tg.load(text)


def test_equal_but_separate_tensors_are_not_tied():
    a, b = round_trip([tg.ones(2), tg.ones(2)])
    a += 1
    assert b.tolist() == [1, 1]


def test_a_run_that_is_saved_and_continued_equals_the_uninterrupted_one(tmp_path):
    loader = DataLoader(TensorDataset(tg.randn(12, 3), tg.randn(12, 2)), 4, shuffle=True)

    def start(seed):
        tg.manual_seed(seed)
        model = nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 2))
        optimizer = tg.optim.Adam(model.parameters())
        return model, optimizer, tg.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4])

    def epoch(model, optimizer, schedule):
        for x, y in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(x), y).backward()
            optimizer.step()
            schedule.step()
        return {key: value.tolist() for key, value in model.state_dict().items()}

    run = start(0)
    epoch(*run)
    tg.save(([part.state_dict() for part in run], tg.get_rng_state()), tmp_path / "run.tar")
    uninterrupted = epoch(*run)

    resumed = start(1)
    states, random_state = tg.load(tmp_path / "run.tar")
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    tg.set_rng_state(random_state)
    assert epoch(*resumed) == uninterrupted


@pytest.mark.parametrize("place", ["cpu", tg.device("cpu"), {"cuda:0": "cpu"}, lambda t, _: t])
def test_map_location(place):
    assert round_trip(tg.ones(1), map_location=place).tolist() == [1]


def test_what_cannot_be_saved_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Linear at \['net'\].*state_dict\(\)"):
        tg.save({"net": nn.Linear(1, 1)}, tmp_path / "a")
    with pytest.raises(InputError, match="mask"):
        tg.save(np.ma.array([1, 2], mask=[0, 1]), tmp_path / "a")
    loop = []
    loop.append(loop)
    with pytest.raises(InputError, match="holds itself"):
        tg.save(loop, tmp_path / "a")
    monkeypatch.setattr(flat, "MAX_HEADER_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit of 1,000"):
        tg.save(list(range(1000)), tmp_path / "a.safetensors")
    with pytest.raises(TypeError, match="the object first"):
        tg.save(tmp_path / "a", {"epoch": 1})
    with pytest.raises(FileNotFoundError, match="absent.+a.pt"):
        tg.save(1, tmp_path / "absent" / "a.pt")
    assert list(tmp_path.iterdir()) == []


def file_with(header, body=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + body


def entry(dtype, count, size):
    return {"w": {"dtype": dtype, "shape": [count], "data_offsets": [0, size]}}


@pytest.mark.parametrize(("dtype", "body"), [("F16", b"\x00\xbe"), ("BF16", b"\xc0\xbf")])
def test_half_precision_from_other_programs_is_widened(dtype, body):
    weight = tg.load(io.BytesIO(file_with(entry(dtype, 1, 2), body)))["w"]
    assert (weight.dtype, weight.tolist()) == (tg.float32, [-1.5])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "nothing in it"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\x80\x04]\x94.", "bare pickle"),
        (FIRST_VERSION.read_bytes()[:-1], "promises .* bytes, but it has"),
        (file_with(entry("F32", 2, 4), bytes(4)), "does not fit"),
        (file_with(entry("F32", -1, -4)), "has the shape"),
        (file_with(entry("U64", 1, 8), bytes(8)), "uint64"),
        (struct.pack("<Q", 2**40) + b"{}", "damaged"),
        (file_with(entry("F32", 2**40, 2**42)), "damaged"),
        (file_with(entry("F8_E5M2", 1, 1), b"\0"), "F8_E5M2"),
        (file_with({"__metadata__": {"tinygrad_cnn.version": "2"}}), "version 2.*upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, contents, message):
    (tmp_path / "model.pt").write_bytes(contents)
    with pytest.raises(InputError, match=f"model.pt.*{message}"):
        tg.load(tmp_path / "model.pt")


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="over the limit of 100"):
        tg.load(FIRST_VERSION)


@posix
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_in_mid_write_leaves_the_earlier_checkpoint(tmp_path, killed):
    """The kernel stops the write at a size limit: with an error or, by default, with a signal."""
    path = tmp_path / "model.pt"
    tg.save({"epoch": 1}, path)
    script = f"""
import resource, signal, sys, tinygrad_cnn as tg
save = tg.save
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
save(tg.zeros(100_000), sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-Bc", script, path], capture_output=True, text=True)
    assert tg.load(path) == {"epoch": 1}
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert "File too large" in done.stderr and str(path) in done.stderr.splitlines()[-1]
        assert list(tmp_path.iterdir()) == [path]


@posix
def test_saving_goes_through_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "private.pt", tmp_path / "latest.pt"
    target.touch(0o600)
    link.symlink_to(target)
    tg.save(5, link)
    assert link.is_symlink() and tg.load(target) == 5 and target.stat().st_mode & 0o777 == 0o600


class SmallDisk(io.RawIOBase):
    """An unbuffered file that takes a few bytes at a time, until it is full."""

    def __init__(self, room, when_full=0):
        self.data, self.room, self.when_full = bytearray(), room, when_full

    def write(self, chunk):
        taken = bytes(chunk[: min(7, self.room - len(self.data))])
        self.data += taken
        return len(taken) or self.when_full


@pytest.mark.parametrize("save", [tg.save, lambda x, f: save_image(x, f, "BMP")])
def test_every_byte_arrives_or_the_write_raises(save):
    x, whole = tg.rand(9, 9), io.BytesIO()
    save(x, whole)
    save(x, disk := SmallDisk(10_000))
    assert disk.data == whole.getvalue()
    for when_full in (0, None):
        with pytest.raises(OSError, match="incomplete"):
            save(x, SmallDisk(len(disk.data) - 1, when_full))


def test_an_open_file_is_flushed():
    with tempfile.NamedTemporaryFile() as file:
        tg.save(tg.ones(2), file)
        assert os.fstat(file.fileno()).st_size == file.tell() > 0


def test_a_writer_needs_only_a_write_method():
    parts = []
    tg.save(tg.ones(2), type("Writer", (), {"write": staticmethod(parts.append)})())
    assert tg.load(io.BytesIO(b"".join(parts))).tolist() == [1, 1]


def test_a_file_that_cannot_be_replaced_stays_and_so_does_the_new_data(tmp_path, monkeypatch):
    def as_on_windows(new, target):
        raise PermissionError(13, "Access is denied")

    path = tmp_path / "modèle 重み.pt"
    tg.save("old", path)
    monkeypatch.setattr(files, "RETRY_SECONDS", (0,))
    if os.name != "nt":
        monkeypatch.setattr(os, "replace", as_on_windows)
    with open(path, "rb"), pytest.raises(PermissionError) as error:
        tg.save("new", path)
    [kept] = set(tmp_path.glob("*.pt")) - {path}
    assert (tg.load(path), tg.load(kept)) == ("old", "new") and kept.name in str(error.value)


def test_files_hold_the_logical_order_whatever_the_memory_order(tmp_path, library):
    made = {
        "linear": nn.Linear(256, 128)(tg.randn(256, 256)),
        "pooled": nn.MaxPool2d(2)(nn.Conv2d(3, 16, 3)(tg.randn(8, 3, 34, 34))),
        "permuted": tg.randn(2, 3, 4).permute(2, 0, 1),
    }
    tg.save(made, tmp_path / "a.safetensors")
    for name, array in library.load_file(tmp_path / "a.safetensors").items():
        assert array.tolist() == made[name].tolist()
    tg.save(made, tmp_path / "a.pt")
    assert all(x.equal(made[name]) for name, x in tg.load(tmp_path / "a.pt").items())
