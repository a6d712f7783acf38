"""`cuda`: questions about the GPU. One card is used, the first that CUDA shows."""

from typing import Any

from tinygrad_cnn.compat.legacy import TensorType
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


def get_device_name(device: devices.DeviceLike | None = None) -> str:
    """The card's name."""
    return _cupy(device).cuda.runtime.getDeviceProperties(0)["name"].decode()


def synchronize(device: devices.DeviceLike | None = None) -> None:
    """Wait until the GPU has done all that it was given."""
    _cupy(device).cuda.Device().synchronize()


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
