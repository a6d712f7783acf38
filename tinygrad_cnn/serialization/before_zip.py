"""Reading PyTorch's format from before version 1.6, which many pretrained weights still have.

It is five pickles in a row: a magic number, a version, facts about the machine, the object, and
the keys of its storages. Then comes each storage: its number of elements in 8 bytes, and its data.
"""

import io
import pickletools
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization.pickles import unpickle
from tinygrad_cnn.serialization.pytorch import Checkpoint
from tinygrad_cnn.serialization.storage import Placer, item_size

MAGIC = b"\x80\x02\x8a\nl\xfc\x9cF\xf9"  # how the first pickle starts
MAX_PICKLE_BYTES = 2**26  # A state dict needs about 200 bytes of them for each tensor.


def decode(file: BinaryIO, size: int, place: Placer) -> Any:
    """Return the object in a checkpoint of at most `size` bytes."""
    start = file.tell()
    head = file.read(min(size, MAX_PICKLE_BYTES))
    stream, pickles = io.BytesIO(head), []
    for _ in range(5):
        positions = [position for *_, position in pickletools.genops(stream)]
        pickles.append(head[positions[0] : stream.tell()])
    if not unpickle(pickles[2])["little_endian"]:
        raise InputError("it comes from a big-endian machine; save it as safetensors there")

    members: dict[str, Any] = {"data.pkl": pickles[3]}
    survey = _Survey(members, members.get, place)
    survey.load()
    file.seek(start + stream.tell())
    for key in unpickle(pickles[4]):
        length = int.from_bytes(file.read(8), "little") * survey.item_sizes[key]
        if file.tell() + length > start + size:
            raise ValueError("the file ends too soon")
        members[f"data/{key}"] = np.empty(length, np.uint8).data
        file.readinto(members[f"data/{key}"])  # type: ignore[attr-defined]
    return Checkpoint(members, members.get, place).load()


class _Survey(Checkpoint):
    """A first reading, without the data. Only the object says how wide a storage's items are."""

    def load(self) -> None:
        """Fill in `item_sizes`."""
        self.item_sizes: dict[str, int] = {}
        super().load()

    def _storage(self, reference: tuple[Any, ...]) -> Any:
        _, dtype, key, _, _, part = reference
        if part is not None:
            raise InputError("it holds a part of a storage; load it in PyTorch and save it again")
        self.item_sizes[key] = item_size(dtype)

    def _tensor(self, *fields: Any, **named: Any) -> T.Tensor:
        return T.empty(0)

    _unsigned_tensor = _tensor
