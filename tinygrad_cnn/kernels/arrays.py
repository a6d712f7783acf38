"""What an array is: NumPy's on the CPU, or CuPy's on a GPU.

Most NumPy functions hand a CuPy argument over to CuPy by themselves. Code that makes an array
from nothing asks `array_module` which library to make it with.
"""

import ctypes
import functools
import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Shape: TypeAlias = tuple[int, ...]


def array_module(array: Array) -> ModuleType:
    """Return `numpy` or `cupy`, whichever holds `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["cupy"]


def may_overlap(a: Array, b: Array) -> bool:
    """Whether two arrays lie in the same stretch of memory."""
    return a is b or (type(a) is type(b) and np.may_share_memory(a, b))


@functools.cache
def reuse_freed_memory() -> None:
    """Spare large arrays their page faults, which can cost more than the arithmetic.

    glibc gives large freed blocks back to the system. After one block of this size, it keeps up to
    twice that for reuse (mallopt(3), M_MMAP_THRESHOLD). The block itself is never touched.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(31 << 20)))
