"""PyTorch's format from before version 1.6, which torchvision's VGG and DenseNet files have."""

import io
import pickle
import struct

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError


def text(value):
    return b"U" + bytes([len(value)]) + value.encode()  # a string of Python 2


def tensor_of_2017(key, count, offset, shape, strides):
    def numbers(values):
        return b"(" + b"".join(b"K" + bytes([n]) for n in values) + b"t"

    storage = b"(%bctorch\nFloatStorage\n%b%bK%cNtQ" % (
        text("storage"), text(key), text("cuda:0"), count,
    )  # fmt: skip
    fields = storage + b"K%c" % offset + numbers(shape) + numbers(strides)
    return b"ctorch._utils\n_rebuild_tensor\n(" + fields + b"tR"


def file_of_2017():
    """An OrderedDict, made from a list of pairs, of a tensor and a parameter."""
    weight = tensor_of_2017("7", 6, 0, (3, 2), (1, 3))
    bias = b"ctorch.nn.parameter\nParameter\n)\x81(%bNN\x88\x89tb" % tensor_of_2017(
        "5", 3, 1, (2,), (1,)
    )
    pairs = b"](](%b%be](%b%bee" % (text("weight"), weight, text("bias"), bias)
    machine = {"protocol_version": 1001, "little_endian": True}
    return b"".join(
        [
            *(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, machine)),
            b"\x80\x02ccollections\nOrderedDict\n" + pairs + b"\x85R.",
            pickle.dumps(["5", "7"], 2),
            struct.pack("<q3f", 3, 9, 8, 7),
            struct.pack("<q6f", 6, 0, 1, 2, 3, 4, 5),
        ]
    )


EXPECTED = {"weight": [[0, 3], [1, 4], [2, 5]], "bias": [8, 7]}


def test_a_file_of_2017():
    state = tg.load(io.BytesIO(file_of_2017()), map_location="cpu")
    assert {key: value.tolist() for key, value in state.items()} == EXPECTED


def test_pytorch_reads_that_file_the_same_way(torch):
    state = torch.load(io.BytesIO(file_of_2017()), map_location="cpu")
    assert {key: value.tolist() for key, value in state.items()} == EXPECTED


def test_what_pytorch_writes_in_the_old_format(torch):
    layer, file = torch.nn.BatchNorm1d(3), io.BytesIO()
    saved = {**layer.state_dict(keep_vars=True), "half": torch.rand(2, 3).half().T}
    torch.save({"epoch": 3, "model": saved}, file, _use_new_zipfile_serialization=False)
    loaded = tg.load(io.BytesIO(file.getvalue()))
    assert loaded["epoch"] == 3 and list(loaded["model"]) == list(saved)
    for key, value in saved.items():
        np.testing.assert_array_equal(loaded["model"][key].detach().numpy(), value.detach().numpy())


def test_a_file_that_is_cut_anywhere_is_refused():
    whole = file_of_2017()
    for length in range(len(whole)):
        with pytest.raises(InputError):
            tg.load(io.BytesIO(whole[:length]))


def test_it_runs_no_code():
    harmful = file_of_2017().replace(b"collections\nOrderedDict", b"builtins\nprint")
    with pytest.raises(InputError, match="would run code"):
        tg.load(io.BytesIO(harmful))
