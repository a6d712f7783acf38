"""A tensor's shape, dtype and device, and its elements as Python numbers."""

import operator
from typing import Any, overload

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.arguments import axis_of
from tinygrad_cnn.tensors.size import Size
from tinygrad_cnn.tensors.state import State, TensorT


class UntypedStorage:
    """The size of the memory that a tensor shares with its views. `sys.getsizeof` counts it."""

    def __init__(self, nbytes: int) -> None:
        self._nbytes = nbytes

    def nbytes(self) -> int:
        """The number of bytes."""
        return self._nbytes

    size = __sizeof__ = nbytes


class Facts(State[TensorT]):
    """Questions about a tensor. None of them is recorded."""

    is_mps = is_xpu = False

    @property
    def shape(self) -> Size:
        """The size of each axis, such as (N, C, H, W)."""
        return Size(self.array.shape)

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        """The shape, or the size of one axis."""
        shape = self.array.shape
        if dim is not None and not shape:
            raise IndexError(f"a 0-d tensor has no dimension {dim}; use unsqueeze(0) to add one")
        return Size(shape) if dim is None else shape[axis_of(dim, len(shape))]

    def dim(self) -> int:
        """The number of axes."""
        return self.array.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self.array.size

    ndimension, nelement = dim, numel

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.array.ndim

    def is_contiguous(self) -> bool:
        """Whether the elements lie in C order: the last axis innermost, and no gaps."""
        return self._layout is None or self._layout.flags.c_contiguous

    def stride(self, dim: int | None = None) -> Any:
        """The step in memory, in elements, along each axis or along `dim`."""
        held = np.empty(self.array.shape, bool) if self._layout is None else self._layout
        strides = tuple(step // held.itemsize for step in held.strides)
        return strides if dim is None else strides[axis_of(dim, self.ndim)]

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.BY_NUMPY[self.array.dtype]

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.array.itemsize

    def untyped_storage(self) -> UntypedStorage:
        """All the memory that this tensor lies in. For a view, that is its base's."""
        whole = self.memory.whole
        return UntypedStorage((self.array if whole is None else whole).nbytes)

    def is_floating_point(self) -> bool:
        """Whether the dtype is float16, float32 or float64."""
        return self.array.dtype.kind == "f"

    @property
    def device(self) -> devices.device:
        """Where the elements are: "cpu" or "cuda:0"."""
        return devices.CPU if isinstance(self.array, np.ndarray) else devices.GPU

    @property
    def is_cuda(self) -> bool:
        """Whether the elements are on the GPU."""
        return self.device is devices.GPU

    def get_device(self) -> int:
        """The number of the GPU that holds it, or −1 on the CPU."""
        return 0 if self.is_cuda else -1

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.array.size != 1:
            raise InputError(
                f"a Tensor with {self.array.size} elements (shape {self.array.shape}) cannot be "
                "used as one number or truth value; reduce it with sum(), mean(), any() or all()"
            )
        return self.array.item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self.array.tolist()

    def __len__(self) -> int:
        if not self.array.ndim:
            raise TypeError("a 0-d tensor has no length and cannot be iterated over; use .item()")
        return len(self.array)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.array.size != 1 or self.is_floating_point():
            raise TypeError("only an integer tensor of one element can be used as an index")
        return operator.index(int(self))
