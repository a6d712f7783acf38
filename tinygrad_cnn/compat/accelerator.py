"""`accelerator`: the newer way to ask for whichever GPU there is."""

from tinygrad_cnn.compat.cuda import device_count, is_available, synchronize
from tinygrad_cnn.tensors import device

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]


def current_accelerator(check_available: bool = False) -> device | None:
    """The GPU as a device, or None if there is none."""
    return device("cuda") if is_available() else None
