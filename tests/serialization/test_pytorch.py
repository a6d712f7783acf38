import argparse
import io
import os
import pickle
import random
import tracemalloc
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError


def saved_by(library, value, name="a.pt", **options):
    file = io.BytesIO()
    file.name = name
    library.save(value, file, **options)
    return io.BytesIO(file.getvalue())


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return io.BytesIO(file.getvalue())


def members_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_views_offsets_and_ties(torch):
    base = torch.arange(24.0).reshape(2, 3, 4)
    views = [base, base[1], base.permute(2, 0, 1), base[:, ::2, 1:], base[1, 2, 3], base[:0]]
    views += [base[0, 0].expand(2, 4), base.detach()]
    loaded = tg.load(saved_by(torch, views))
    assert [(t.shape, t.tolist()) for t in loaded] == [(t.shape, t.tolist()) for t in views]
    assert loaded[0] is loaded[-1]
    loaded[1][0, 0] = -1
    assert loaded[0][1, 0, 0] == -1


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
    ],
)
def test_dtypes_with_half_precision_widened(torch, name):
    original = torch.tensor([0, 1.3, 100]).to(getattr(torch, name))
    loaded = tg.load(saved_by(torch, original))
    assert loaded.dtype.name == ("float32" if "float16" in name else name)
    assert loaded.tolist() == original.tolist()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_values(torch, protocol):
    def values(lib):
        return [
            {1: (None, "é", b"", b"\xff"), "set": {2}, "count": Counter([3])},
            [lib.Size([2]), lib.float64, lib.device("cpu"), lib.nn.Parameter(lib.ones(2))],
            [np.float32(0.5), np.arange(6.0).reshape(2, 3).T, np.dtype("int16")],
        ]

    loaded = tg.load(saved_by(torch, values(torch), pickle_protocol=protocol))
    assert repr(loaded) == repr(values(tg))


@pytest.mark.parametrize("protocol", [2, 4])
def test_what_training_scripts_put_beside_the_weights(torch, protocol):
    extras = {
        "args": argparse.Namespace(lr=0.1, out=Path("runs/a"), weights=np.ones(1)),
        "history": defaultdict(list, loss=[0.5]),
        "counts": defaultdict(int, cat=2),
        "version": torch.__version__,
        "best": np.str_("кот"),
    }
    assert tg.load(saved_by(tg, extras)) == extras
    extras["classes"] = np.array(["dog", "кот"])
    loaded = tg.load(saved_by(torch, extras, pickle_protocol=protocol))
    assert loaded.pop("classes").tolist() == extras.pop("classes").tolist()
    assert loaded == extras and type(loaded["version"]) is str


@pytest.mark.parametrize("to_pytorch", [False, True])
def test_training_continues_in_the_other_library(torch, to_pytorch):
    def start(lib):
        nn = lib.nn
        model = nn.Sequential(nn.Conv2d(1, 2, 2, bias=False), nn.BatchNorm2d(2))
        optimizer = lib.optim.Adam(model.parameters(), lr=0.1)
        return model, optimizer, lib.optim.lr_scheduler.MultiStepLR(optimizer, [3])

    def train(lib, model, optimizer, schedule):
        for _ in range(2):
            optimizer.zero_grad()
            model(lib.arange(18.0).view(2, 1, 3, 3).sin()).exp().mean().backward()
            optimizer.step()
            schedule.step()
        return np.concatenate([value.numpy().ravel() for value in model.state_dict().values()])

    torch.manual_seed(0)
    source, target = (tg, torch) if to_pytorch else (torch, tg)
    first, second = start(source), start(target)
    train(source, *first)
    states = target.load(saved_by(source, [part.state_dict() for part in first]))
    for part, state in zip(second, states, strict=True):
        part.load_state_dict(state)
    np.testing.assert_allclose(train(target, *second), train(source, *first), atol=1e-5)


def test_a_checkpoint_from_a_gpu_loads_without_one(torch):
    members = members_of(saved_by(torch, torch.ones(2)))
    pickled = members["archive/data.pkl"].replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")
    assert b"cuda" in pickled
    assert tg.load(zipped({**members, "archive/data.pkl": pickled})).tolist() == [1, 1]


def test_buffers_attributes_unsigned_numbers_and_no_checksums():
    """The file was written by PyTorch 2.13, after `set_crc32_options(False)`."""
    loaded = tg.load(Path(__file__).with_name("unusual.pt"))
    buffer, parameter = loaded["buffer"], loaded["parameter"]
    assert (buffer.tolist(), buffer.persistent) == ([1, 2], False)
    assert isinstance(parameter, tg.nn.Parameter) and parameter.tolist() == [3]
    assert parameter.no_decay and parameter.mask[0].tolist() == [1]
    assert (loaded["uint16"].dtype, loaded["uint16"].tolist()) == (tg.int32, [1, 65535])
    assert (loaded["uint32"].dtype, loaded["uint32"].tolist()) == (tg.int64, [2**32 - 1])
    loaded["uint16"][1] = 7
    assert loaded["view"].tolist() == [7]
    assert repr(loaded["plain"]) == "[bytearray(b'ab'), bytearray(b''), 1j]"


@pytest.mark.parametrize("kind", ["complex64", "float8_e5m2", "uint64", "sparse"])
def test_a_kind_of_tensor_that_we_lack_is_named(torch, kind):
    x = torch.ones(2).to_sparse() if kind == "sparse" else torch.ones(2).to(getattr(torch, kind))
    with pytest.raises(InputError, match="kind of tensor"):
        tg.load(saved_by(torch, x))


def test_a_whole_model_asks_for_its_state_dict(torch):
    with pytest.raises(InputError, match=r"Linear.*state_dict\(\)"):
        tg.load(saved_by(torch, torch.nn.Linear(1, 1)))


def test_no_file_runs_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for value in (MakesAFolder(), np.array([MakesAFolder()])):
        with pytest.raises(InputError, match="would run code|numbers or text"):
            tg.load(zipped({"a/data.pkl": pickle.dumps(value)}), weights_only=False)
    assert list(tmp_path.iterdir()) == []


def test_a_pickle_cannot_alter_an_allowed_name():
    sets_attribute = b"ctorch\nfloat32\n}Vname\nVchanged\nsb."
    with pytest.raises(InputError, match="sets attributes"):
        tg.load(zipped({"a/data.pkl": sets_attribute}))
    assert tg.float32.name == "float32"


def tensor_pickle(count, offset, size, stride):
    return (
        "ctorch._utils\n_rebuild_tensor_v2\n(("
        f"Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI{count}\ntQ"
        f"I{offset}\n(I{size}\nt(I{stride}\ntI00\nNtR."
    ).encode()


@pytest.mark.parametrize(
    ("pickled", "message"),
    [
        (tensor_pickle(2**30, 0, 2**30, 1), "does not hold"),
        (tensor_pickle(2, 1, 2, 1), "reaches outside"),
        (tensor_pickle(2, 0, 2, -1), "reaches outside"),
        (tensor_pickle(2, 0, 2**40, 0), "over the limit"),
        (b"\x80\x04\x8e" + (2**31).to_bytes(8, "little") + b".", "damaged"),
        (b"\x80\x02Nr\xff\xff\xff\x0f.", "beyond the end"),
        (b"cbuiltins\nbytearray\n(I2000000000\ntR.", "damaged"),
    ],
    ids=["storage", "offset", "stride", "expanded", "bytes", "memo", "bytearray"],
)
def test_a_false_claim_is_refused_without_allocating_it(pickled, message):
    honest = zipped({"a/data.pkl": tensor_pickle(2, 0, 2, 1), "a/data/0": bytes(8)})
    assert tg.load(honest).tolist() == [0, 0]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            tg.load(zipped({"a/data.pkl": pickled, "a/data/0": bytes(8)}))
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "message"), [("a/constants.pkl", "TorchScript"), ("notes.txt", "unpack it first")]
)
def test_other_archives(name, message):
    with pytest.raises(InputError, match=message):
        tg.load(zipped({name: b""}))


@pytest.mark.parametrize("part", ["safetensors", "pt", "zip", "pickle"])
def test_seeded_damage_gives_only_clear_errors(torch, part):
    def saved(lib):
        value = {"m": lib.nn.BatchNorm1d(2).state_dict(), "n": np.ones(2), "e": (1,)}
        return saved_by(lib, value, f"a.{part}")

    members = members_of(saved(torch))
    whole = saved(tg if part in ("safetensors", "pt") else torch).getvalue()
    rng, refused = random.Random(0), 0
    for _ in range(600):
        data = bytearray(members["archive/data.pkl"] if part == "pickle" else whole)
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 4, len(data)])] = rng.randbytes(rng.choice([1, 1, 4]))
        file = (
            zipped({**members, "archive/data.pkl": data}) if part == "pickle" else io.BytesIO(data)
        )
        try:
            tg.load(file)
        except InputError as error:
            assert str(error).startswith("Cannot read the checkpoint: it") and "\n" not in str(
                error
            )
            refused += 1
    assert refused > 200


def test_an_array_of_names_is_refused_with_its_cure():
    with pytest.raises(InputError, match=r"numpy.ndarray at \['classes'\].*tolist"):
        tg.save({"classes": np.array(["cat", "dog"])}, io.BytesIO())
