import weakref

import numpy as np
import pytest

from tinygrad_cnn.kernels.fused.runtime import buffers


@pytest.fixture(autouse=True)
def store(monkeypatch):
    monkeypatch.setattr(buffers, "store", buffers.Store())
    return buffers.store


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (7, 9), (300, 1001)])
def test_arrays_are_aligned_and_contiguous(shape):
    array = buffers.empty(shape)
    assert (array.shape, array.dtype, array.flags.carray) == (shape, np.float32, True)
    assert array.ctypes.data % 64 == 0


def test_memory_that_nobody_holds_is_reused(store):
    addresses = {buffers.empty((1000, 100)).ctypes.data for _ in range(10)}
    assert len(addresses) == 1
    assert 400_000 <= store.kept_bytes() <= 500_000


@pytest.mark.parametrize(
    "holder",
    [
        lambda a: a,
        lambda a: a.T[1:].view(np.int32),
        lambda a: a.base,
        lambda a: np.broadcast_to(a, (2, *a.shape)),
        lambda a: np.lib.stride_tricks.as_strided(a),
        lambda a: a.flat,
        lambda a: a.ctypes,
        lambda a: a.__dlpack__(),
        memoryview,
    ],
)
def test_memory_that_can_be_reached_is_left_alone(holder):
    array = buffers.empty((100, 100))
    address, held = array.ctypes.data, holder(array)
    del array
    assert buffers.empty((100, 100)).ctypes.data != address
    del held
    assert buffers.empty((100, 100)).ctypes.data == address


def test_changing_sizes_keep_at_most_twice_what_was_in_use(store):
    for size in np.random.default_rng(0).integers(1, 4 << 20, 500).tolist():
        pair = buffers.empty((size,)), buffers.empty((size,))
        del pair
    assert store.kept_bytes() <= 2 * 2 * (16 << 20)


def test_a_huge_array_is_not_kept_and_frees_the_idle_blocks(store):
    buffers.empty((1 << 20,))
    buffers.empty((buffers.LARGEST_KEPT + 1,), np.uint8)
    assert store.kept_bytes() == 0


def test_reuse_goes_on_while_many_results_are_held(store):
    held = [buffers.empty((256,)) for _ in range(500)]
    assert len({array.ctypes.data for array in held}) == 500
    assert store.kept_bytes() == 1024 * buffers.MOST_OF_A_SIZE
    block = weakref.ref(buffers.empty((256,)).base)
    assert buffers.empty((256,)).base is block()
