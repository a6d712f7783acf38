"""Memory for the kernels' results: aligned for vector loads, and reused.

A fresh large array costs a page fault for every 4 kB, often more than the kernel that fills it.
So blocks are kept. Every array cut from a block, and every view of such an array, holds a
reference to the block: one that only this module refers to is out of everybody's reach.
"""

import math
from functools import lru_cache
from sys import getrefcount
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.spare import offer

FLOAT32 = np.dtype(np.float32)
ALIGNMENT = 64  # bytes: a cache line, and the widest vector
LARGEST_KEPT = 64 << 20  # bytes in one block
LEAST_ROOM, MOST_ROOM = 16 << 20, 512 << 20  # bytes in all blocks, in use or not
MOST_OF_A_SIZE = 64  # blocks; bounds the search for an idle one

Block = tuple[Array, int]  # bytes, and the offset of the first aligned one


def empty(shape: Shape, dtype: Any = FLOAT32) -> Array:
    """Return an uninitialised, aligned, C-contiguous array."""
    memory, offset = store.take(_block_size(shape, dtype))
    return np.ndarray(shape, dtype, memory, offset)


def is_spare(array: Array) -> bool:
    """Whether `array` was offered to this kernel, and no other array is cut from its block."""
    if array is not offer.array or type(array.base) is not np.ndarray:
        return False
    blocks = store.blocks.get(array.base.size - ALIGNMENT, [])
    return bool(_first_with(IDLE + 1, [block for block in blocks if block[0] is array.base]))


@lru_cache(maxsize=1024)
def _block_size(shape: Shape, dtype: Any) -> int:
    """There are four sizes to each doubling, so batches of nearly one size share their blocks."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return size + -size % max(1 << size.bit_length() >> 3, 1024)


class Store:
    """Blocks to reuse: at most twice the bytes that have been in use at once.

    It takes no lock. A race between threads can lose track of a block, but not give one out twice.
    """

    def __init__(self) -> None:
        self.blocks: dict[int, list[Block]] = {}  # by size, the size last asked for at the end
        self.room = LEAST_ROOM

    def take(self, size: int) -> Block:
        """Return a block of `size` bytes that nobody can reach."""
        blocks = self.blocks[size] = self.blocks.pop(size, [])
        if block := _first_with(IDLE, blocks):
            return block
        if size > LARGEST_KEPT:
            self._shrink_to(0)  # This may be the program's peak, so add no idle blocks to it.
            return _allocate(size)
        self.room = min(max(self.room, 2 * (self._bytes_in_use() + size)), MOST_ROOM)
        self._shrink_to(self.room - size)
        memory, offset = _allocate(size)
        blocks.append((memory, offset))
        del blocks[:-MOST_OF_A_SIZE]
        return memory, offset

    def kept_bytes(self) -> int:
        """Return the size of all blocks, in use or not."""
        return sum(size * len(blocks) for size, blocks in self.blocks.copy().items())

    def _bytes_in_use(self) -> int:
        sizes = self.blocks.copy().items()
        return sum(size for size, blocks in sizes for b in blocks if not _first_with(IDLE, [b]))

    def _shrink_to(self, limit: int) -> None:
        """Forget blocks of the sizes longest unused. One in use is freed with its last array."""
        excess = self.kept_bytes() - limit
        for size, blocks in self.blocks.copy().items():
            while excess > 0 and blocks:
                del blocks[-1:]
                excess -= size


def _allocate(size: int) -> Block:
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory, -memory.ctypes.data % ALIGNMENT


def _first_with(references: int, blocks: list[Block]) -> Block | None:
    """Take a reference first and count after, so that two threads never both find a block idle."""
    for block in blocks:
        memory = block[0]
        if getrefcount(memory) == references:
            return memory, block[1]
    return None


IDLE = next(count for count in range(9) if _first_with(count, [_allocate(0)]))
store = Store()
