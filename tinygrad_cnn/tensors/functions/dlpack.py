"""DLPack, by which array libraries share memory. `Tensor.__dlpack__` is the way out."""

from types import SimpleNamespace
from typing import Any

from tinygrad_cnn.tensors import devices
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.core import Tensor, wrap

_CPU, _CUDA = 1, 2  # DLPack's numbers for them


def from_dlpack(
    ext_tensor: Any, *, device: devices.DeviceLike | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor that shares the memory of another library's, or of a capsule from `to_dlpack`."""
    source = ext_tensor
    if type(source).__name__ == "PyCapsule":  # NumPy takes only objects that hand out a capsule.
        source = SimpleNamespace(
            __dlpack__=lambda **options: ext_tensor, __dlpack_device__=lambda: (_CPU, 0)
        )
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"from_dlpack takes a tensor or an array, not a {type(source).__name__}")
    library = devices.library("cuda" if source.__dlpack_device__()[0] == _CUDA else "cpu")
    return layout.imported(wrap(library.from_dlpack(source))).to(device, copy=bool(copy))


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule with the tensor's memory, which one `from_dlpack` can take."""
    return tensor.detach().__dlpack__()
