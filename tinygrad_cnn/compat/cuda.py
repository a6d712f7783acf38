"""`cuda`: questions about the GPU. One card is used, the first that CUDA shows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad_cnn.compat.legacy import TensorType
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import devices, dtypes

FloatTensor = TensorType(dtypes.float32, "cuda")
LongTensor = TensorType(dtypes.int64, "cuda")


def is_available() -> bool:
    """Whether CuPy is installed and finds an NVIDIA GPU."""
    return devices.gpu_problem() is None


def device_count() -> int:
    """1 with a GPU, else 0."""
    return int(is_available())


def _cupy(device: devices.DeviceLike | None = None) -> Any:
    return devices.library("cuda" if device is None else device)


def current_device() -> int:
    """The number of the card in use."""
    return _cupy().cuda.Device().id


def set_device(device: devices.DeviceLike) -> None:
    """Check that `device` is the card in use."""
    _cupy(device)


@contextmanager
def device(device: devices.DeviceLike | None) -> Iterator[None]:
    """`with device(0):` checks that this is the card in use. None and −1 choose no card."""
    if device not in (None, -1):
        set_device(device)
    yield


def get_device_capability(device: devices.DeviceLike | None = None) -> tuple[int, int]:
    """The card's generation, as (major, minor)."""
    card = _cupy(device).cuda.runtime.getDeviceProperties(0)
    return card["major"], card["minor"]


def mem_get_info(device: devices.DeviceLike | None = None) -> tuple[int, int]:
    """The card's free and total memory, in bytes."""
    return _cupy(device).cuda.runtime.memGetInfo()


def get_device_name(device: devices.DeviceLike | None = None) -> str:
    """The card's name."""
    return _cupy(device).cuda.runtime.getDeviceProperties(0)["name"].decode()


def synchronize(device: devices.DeviceLike | None = None) -> None:
    """Wait until the GPU has done all that it was given."""
    _cupy(device).cuda.Device().synchronize()


class Event:
    """A moment in the GPU's work, for timing it."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self.seconds: float | None = None

    def record(self) -> None:
        """Wait until the GPU has done all that it was given, and note the time."""
        synchronize()
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        """Nothing to do: `record` has waited."""

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this event to `end_event`."""
        if self.seconds is None or end_event.seconds is None:
            raise InputError("elapsed_time needs two events on which record() was called")
        return 1000 * (end_event.seconds - self.seconds)


def memory_allocated(device: devices.DeviceLike | None = None) -> int:
    """The bytes that tensors hold on the GPU."""
    return _cupy(device).get_default_memory_pool().used_bytes() if is_available() else 0


def empty_cache() -> None:
    """Give unused GPU memory back to the system."""
    if is_available():
        _cupy().get_default_memory_pool().free_all_blocks()


def manual_seed(seed: int) -> None:
    """Nothing to do: every device draws from the stream that `tinygrad_cnn.manual_seed` seeds."""


manual_seed_all = manual_seed
