"""What the user can set for the whole process: which kernels run, and on how many threads."""

import functools
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.loading import uninterrupted


@dataclass(slots=True)
class Settings:
    """What the user has asked for."""

    kernels: str
    threads: int | None = None


def _checked_mode(mode: str) -> str:
    if mode not in ("auto", "numpy", "fused"):
        raise InputError(
            f"the kernels (TINYGRAD_CNN_KERNELS) must be 'auto', 'numpy' or 'fused', not {mode!r}"
        )
    return mode


settings = Settings(_checked_mode(os.environ.get("TINYGRAD_CNN_KERNELS") or "auto"))


@contextmanager
def use_kernels(mode: str) -> Iterator[None]:
    """Within the block, run the definitions ("numpy") or the fused forms at any size ("fused")."""
    previous, settings.kernels = settings.kernels, _checked_mode(mode)
    try:
        yield
    finally:
        settings.kernels = previous


def get_num_threads() -> int:
    """Return a fused kernel's threads: as set, else OMP_NUM_THREADS, else one for each core."""
    if settings.threads is not None:
        return settings.threads
    asked, cpus = os.environ.get("OMP_NUM_THREADS", ""), len(usable_cpus())
    return min(int(asked) if asked.isdecimal() and int(asked) > 0 else _cores(cpus), cpus)


def set_num_threads(count: int) -> None:
    """Set the threads that a fused kernel uses, the calling one included."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"set_num_threads expects a positive integer but got {count!r}")
    settings.threads = int(count)


def usable_cpus() -> set[int]:
    """Return the logical processors on which the calling thread may run."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


@functools.cache
def _cores(cpus: int) -> int:
    """Count the physical cores within the CPU quota, leaving out Apple's slow ones.

    Without joblib, take all the `cpus`.
    """
    if sys.platform == "darwin":
        fast = subprocess.getoutput("/usr/sbin/sysctl -n hw.perflevel0.physicalcpu")
        if fast.isdecimal():
            return int(fast)
    with uninterrupted(), suppress(ImportError):
        import joblib

        # Arm's cores run one thread each, and joblib would warn where it cannot count them.
        arm = platform.machine().lower() in ("aarch64", "arm64")
        return int(joblib.cpu_count(only_physical_cores=not arm))
    return cpus
