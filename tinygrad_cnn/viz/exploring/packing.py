"""Chooses which numbers go into the page, and packs them into one compressed block."""

import base64
import hashlib
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz.recording.records import Value

Box = list[tuple[int, int]]  # the start and the end of what is kept, along each axis

FEWEST_CHANNELS = 3  # so that a photo stays whole


class Choice:
    """The part of each tensor that fits in `most` numbers, counting its gradient too.

    Samples go first. If one sample is still too much, the largest tensors lose channels.
    """

    def __init__(
        self, values: Sequence[Value], batched: set[Value], sample: int, most: int
    ) -> None:
        self.batched = batched
        self.batch = max((len(value.array) for value in batched), default=1)
        fixed = sum(value.array.size for value in values if value not in batched)
        each = sum(value.array.size for value in batched) // self.batch
        count = min(self.batch, max(1, (most // 2 - fixed) // max(each, 1)))
        first = min(sample, self.batch - count) if sample >= count else 0
        self.samples = first, first + count
        limit = most
        self.boxes = {value: self._box(value, limit) for value in values}
        while limit > 1 and self._count() > most:
            limit = limit * 3 // 4
            self.boxes = {value: self._box(value, limit) for value in values}

    def _count(self) -> int:
        return sum(_size(box) * (2 if value.node else 1) for value, box in self.boxes.items())

    def _box(self, value: Value, limit: int) -> Box:
        box = [(0, size) for size in value.array.shape]
        is_batch = value in self.batched
        box[:is_batch] = [self.samples] * is_batch
        for axis in range(is_batch, len(box)):
            if axis == 1 and is_batch and len(box) == 4:
                rest = _size(box) // max(box[1][1], 1)
                box[1] = 0, min(box[1][1], max(FEWEST_CHANNELS, limit // max(rest, 1)))
                # An image is cut only if it is far too large, and the input is cut last.
                limit *= 16 if value.node else 256
            elif _size(box) > limit:
                fewest = min(box[0][1], FEWEST_CHANNELS) if axis == 0 else 1  # a filter for each
                box[axis] = 0, max(fewest, limit * box[axis][1] // _size(box))
        return box

    def left_out(self) -> list[str]:
        """What the page lacks, in words."""
        (first, end), notes = self.samples, []
        if end - first < self.batch:
            which = f"samples {first} to {end - 1}" if end - first > 1 else f"sample {first}"
            notes.append(f"only {which} of a batch of {self.batch:,}")
        cut = [
            value
            for value, box in self.boxes.items()
            if any(box[a][1] < value.array.shape[a] for a in range(value in self.batched, len(box)))
        ]
        if cut:
            notes.append(f"only the first channels or rows of {len(cut):,} large tensors")
        cure = "A larger max_numbers keeps more."
        return [f"To stay small, this page holds {', and '.join(notes)}. {cure}"] if notes else []


def _size(box: Box) -> int:
    return math.prod(end - start for start, end in box)


class Pack:
    """The page's arrays. Equal ones are stored once."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.data = bytearray()
        self._offsets: dict[bytes, int] = {}

    def add(self, array: Array, like: Value | None) -> dict[str, Any]:
        """Store as much of `array` as is kept of the tensor `like`, and say where it is."""
        box = [(0, size) for size in array.shape]
        for axis, size in enumerate(like.array.shape[: array.ndim] if like else ()):
            if like in self.choice.boxes and size == array.shape[axis]:
                box[axis] = self.choice.boxes[like][axis]
        kind = _stored_as(array, like)
        kept = np.ascontiguousarray(array[tuple(slice(*ends) for ends in box)], f"<{kind}")
        # All the first bytes, then all the second ones, and so on: this compresses far better.
        raw = kept.reshape(-1, 1).view(np.uint8).T.tobytes()
        offset = self._offsets.setdefault(hashlib.sha256(raw).digest(), len(self.data))
        if offset == len(self.data):
            self.data += raw
        return {"type": kind, "shape": array.shape, "box": box, "offset": offset}

    def text(self) -> str:
        """All the arrays, deflated and in base64."""
        return base64.b64encode(zlib.compress(self.data, 4)).decode()


def _stored_as(array: Array, like: Value | None) -> str:
    if array.dtype.kind != "f":
        return {"bool": "u1", "uint8": "u1", "int32": "i4"}.get(array.dtype.name, "f8")
    is_single = like is not None and like.array.dtype in (np.float16, np.float32)
    return "f4" if is_single else "f8"
