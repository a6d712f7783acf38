"""Tensors that cross to another library, and back."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.utils import dlpack


def test_numpy_shares_the_memory_both_ways():
    x = tg.zeros(2, 3)
    turned = np.from_dlpack(x.t())  # NumPy 2.1 makes this read-only, so the tensor writes
    x[0, 2] = 1
    assert turned.tolist() == [[0, 0], [0, 0], [1, 0]]
    array = np.zeros(3, "i2")
    shared, copy = tg.from_dlpack(array), tg.from_dlpack(array, copy=True)
    array += 1
    assert (shared.dtype, shared.tolist(), copy.tolist()) == (tg.int16, [1, 1, 1], [0, 0, 0])


def test_what_cannot_cross_is_named():
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(tg.ones(1, requires_grad=True))
    with pytest.raises(TypeError, match="not a list"):
        tg.from_dlpack([1])
    with pytest.raises(TypeError, match="complex"):
        tg.from_dlpack(np.ones(1, complex))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
def test_pytorch_shares_the_memory_both_ways(torch, dtype):
    for source, target in (tg, torch), (torch, tg):
        x = source.zeros(3, 4, dtype=getattr(source, dtype))
        for row, given in enumerate([x.t()[1:], source.utils.dlpack.to_dlpack(x.t()[1:])]):
            y = target.from_dlpack(given)
            assert (str(y.dtype), y.stride()) == (str(x.dtype), (1, 4))
            x[row, 1] = 1
            assert y[0, row] == 1
        target.from_dlpack(x)[2] = 1
        assert x[2].all()


def test_pytorch_gets_the_claimed_order_of_any_tensor(torch):
    with tg.no_grad():
        fused = tg.nn.Conv2d(3, 16, 3)(tg.randn(8, 3, 34, 34))
    backwards = tg.from_numpy(np.arange(3)[::-1])
    for x in fused, backwards, tg.arange(3).flip(0), tg.ones(1).expand(2), tg.ones(()), tg.ones(0):
        assert torch.from_dlpack(x).tolist() == x.tolist()
    assert torch.from_dlpack(fused).is_contiguous()
    assert dlpack.from_dlpack(dlpack.to_dlpack(backwards)).tolist() == [2, 1, 0]


def test_tensor_copies_one_of_pytorchs(torch):
    theirs = torch.nn.Parameter(torch.tensor([[1.5, 2]], dtype=torch.float64))
    ours = tg.tensor(theirs)
    theirs.data.zero_()
    assert (ours.dtype, ours.tolist(), ours.requires_grad) == (tg.float64, [[1.5, 2]], False)
    assert tg.tensor([theirs.sum(), theirs.sum() + 1]).tolist() == [0, 1]
    assert tg.as_tensor(torch.tensor([1.5]).bfloat16()).equal(tg.tensor([1.5]))
