"""`save` and `load`: paths, file objects, and which reader a file goes to."""

import io
import os
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization import before_zip, flat, for_pytorch, pytorch, structure
from tinygrad_cnn.serialization.files import FilePath, reading, write_all
from tinygrad_cnn.serialization.storage import SAVE_AGAIN, Placer, check_size
from tinygrad_cnn.tensors import Tensor, devices

ZIP_MAGIC = b"PK\x03\x04"
PICKLE_MAGIC = b"\x80"


def save(obj: Any, f: FilePath | BinaryIO) -> None:
    """Save a tensor, a state dict, or containers of those and plain values.

    The format is PyTorch's, or safetensors if the file's name ends in `.safetensors`. An earlier
    file stays whole until the new one is complete. An open file is flushed.
    """
    is_file = hasattr(f, "write") and not isinstance(f, io.TextIOBase)
    if not (is_file or isinstance(f, str | os.PathLike)):
        raise TypeError(
            "save(obj, f) takes the object first, and then a path or a file opened with mode "
            f'"wb", but f is a {type(f).__name__}'
        )
    name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "")
    encode = flat.encode if str(name).lower().endswith(".safetensors") else for_pytorch.encode
    write_all(f, encode(*structure.take_apart(obj)))


def load(f: FilePath | BinaryIO, map_location: Any = None, *, weights_only: bool = True) -> Any:
    """Load what `save`, the safetensors library or PyTorch's `torch.save` wrote.

    `map_location` is a device for all tensors, a dict from saved to new devices, or a function of
    (tensor, saved device). Without it, a tensor goes back to the GPU only if there is one here.
    `weights_only=False` unlocks nothing: no file can run code.
    """
    place = _placer(map_location)
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as file, reading(f, SAVE_AGAIN):
            return _read(file, place)
    if not hasattr(f, "read"):
        raise TypeError(
            f"load takes a path or a binary file but got {type(f).__name__}; "
            "for a file's bytes, pass io.BytesIO(data)"
        )
    with reading(getattr(f, "name", "the checkpoint"), SAVE_AGAIN):
        return _read(f, place)


def _read(file: BinaryIO, place: Placer) -> Any:
    """Check the size and the first bytes, so that a large file of another kind is never read."""
    if isinstance(file, io.TextIOBase):
        raise InputError('it was opened as text; open it with mode "rb"')
    if not file.seekable():
        raise InputError("its file object cannot seek; read it into an io.BytesIO first")
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start
    check_size(size)
    file.seek(start)
    decode = _reader_for(file.read(flat.LENGTH_BYTES + 1))
    file.seek(start)
    return decode(file, size, place)


def _reader_for(start: bytes) -> Callable[[BinaryIO, int, Placer], Any]:
    if start[flat.LENGTH_BYTES :] == b"{":
        return _decode_safetensors
    if start.startswith(ZIP_MAGIC):
        return pytorch.decode
    if not start:
        raise InputError("there is nothing in it; for a buffer just written, call seek(0) first")
    if start.startswith(before_zip.MAGIC):
        return before_zip.decode
    if start.startswith(PICKLE_MAGIC):
        raise InputError("it is a bare pickle, not a checkpoint; use pickle.load if you trust it")
    raise InputError(
        f"it is neither safetensors nor a PyTorch checkpoint (it starts with {start!r}); "
        "check that it is the real file, and not a web page or a Git LFS pointer"
    )


def _decode_safetensors(file: BinaryIO, size: int, place: Placer) -> Any:
    entries, metadata = flat.read_header(file, size)
    arrays = flat.read_arrays(file, entries, widen=structure.VERSION_KEY not in metadata)
    return structure.put_together(arrays, metadata, place)


def _placer(map_location: Any) -> Placer:
    if not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        device = devices.resolve(map_location)
        return lambda tensor, saved_on: tensor.to(device)

    def place(tensor: Tensor, saved_on: str) -> Tensor:
        if callable(map_location) and (moved := map_location(tensor, saved_on)) is not None:
            return moved
        if isinstance(map_location, Mapping) and saved_on in map_location:
            return tensor.to(map_location[saved_on])
        on_gpu = saved_on.startswith("cuda") and devices.gpu_problem() is None
        return tensor.to(devices.GPU) if on_gpu else tensor

    return place
