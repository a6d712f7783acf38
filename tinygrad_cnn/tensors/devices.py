"""Where a tensor lives: in NumPy on the CPU, or in CuPy on one NVIDIA GPU."""

from __future__ import annotations

import importlib
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array


class device:
    """A device's name, such as "cpu" or "cuda:0". Naming one does not need it to be there."""

    def __init__(self, type: DeviceLike, index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        kind, colon, number = name.partition(":")
        if kind not in ("cpu", "cuda", "mps", "xpu") or (colon and not number.isdecimal()):
            raise InputError(f'expected a device such as "cpu" or "cuda", but got {type!r}')
        self.type = kind
        self.index: int | None = int(number) if colon else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


DeviceLike: TypeAlias = device | str | int

CPU = device("cpu")
GPU = device("cuda:0")

_default = CPU


@cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        return "CuPy is not installed; run pip install cupy-cuda13x, or cupy-cuda12x for CUDA 12"
    return None if cupy.is_available() else "CuPy finds no NVIDIA GPU and driver"


def resolve(name: DeviceLike | None) -> device:
    """`CPU` or `GPU` for a `device=` argument, or an error if that device is absent."""
    if name is None or name is CPU or name is GPU:
        return name or _default
    wanted = device(name)
    if wanted.type == "cpu":
        return CPU
    problem = gpu_problem() if wanted.type == "cuda" else 'only "cpu" and "cuda" are supported'
    if problem is None and wanted.index:
        problem = "only cuda:0 is used; choose the card with CUDA_VISIBLE_DEVICES"
    if problem:
        raise InputError(f"device {wanted} is not available: {problem}")
    return GPU


def library(name: DeviceLike | None) -> ModuleType:
    """The array library of a device."""
    return np if resolve(name) is CPU else importlib.import_module("cupy")


def on_host(array: Any) -> Array:
    """`array` itself if NumPy holds it, else a copy from the GPU."""
    return array if isinstance(array, np.ndarray) else array.get()


def get_default_device() -> device:
    """Where new tensors go when no `device=` is given."""
    return _default


def set_default_device(name: DeviceLike | None) -> None:
    """Choose where new tensors go when no `device=` is given."""
    global _default
    _default = resolve(CPU if name is None else name)
