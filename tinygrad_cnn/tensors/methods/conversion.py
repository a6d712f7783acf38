"""A tensor in another dtype, on another device, or as a NumPy array."""

import builtins
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.engine import mode
from tinygrad_cnn.engine.sums import cast
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.ops.transfer import to_cpu, to_gpu
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.arguments import NUMBERS, checked_tensor, result_type
from tinygrad_cnn.tensors.methods.facts import Facts
from tinygrad_cnn.tensors.state import State, TensorT


class MemoryFormat(NamedTuple):
    """A wish about the order in memory. It changes no value, and the kernels choose their own."""

    name: str


channels_last = MemoryFormat("channels_last")
contiguous_format = MemoryFormat("contiguous_format")
preserve_format = MemoryFormat("preserve_format")


class Conversion(Facts[TensorT]):
    """Conversions, and the ones that other methods make before they call an op."""

    def _promoted(self, other: Any, floating: builtins.bool = False) -> tuple[Any, Any]:
        """This tensor and an operand in their common dtype; with `floating`, a floating one."""
        dtype = self.array.dtype
        same = other.array.dtype is dtype if isinstance(other, State) else type(other) in NUMBERS
        if same and dtype.kind == "f":
            return self, other
        if floating and type(other) in NUMBERS:  # such as pixels / 255
            return self._floating(), other
        common = result_type(self, other)
        if floating and not common.is_floating_point:
            common = dtypes.get_default_dtype()
        other = self._operand(other)
        if not isinstance(other, Conversion):
            return self._as(common), other
        return self._beside(common), other._beside(common)

    def _beside(self, common: dtypes.dtype) -> Any:
        """In `common`. One wide number keeps its range beside float16, as a Python number does."""
        wide = common is dtypes.float16 and not self.ndim and self.dtype is not common
        return self._as(dtypes.float32 if wide else common)

    def _operand(self, value: Any) -> Any:
        """A Tensor or a Python number. An ndarray is copied, as its owner may change it later."""
        result_type(value)  # which refuses anything else
        if isinstance(value, np.ndarray):
            return self._wrap(np.array(value, order="C"))
        return value.item() if isinstance(value, np.generic) else value

    def _tensor(self, name: str, value: Any) -> TensorT:
        """A Tensor, for an argument of the function `name` that may also be an ndarray."""
        is_array = isinstance(value, np.ndarray)
        return self._operand(value) if is_array else checked_tensor(name, value)

    def _as(self, dtype: Any) -> Any:
        """This tensor in `dtype`, unless that is None."""
        if dtype is None or self.array.dtype == (dtype := dtypes.checked(dtype)).numpy:
            return self
        return cast(self if dtype.is_floating_point else self.detach(), dtype.numpy)

    def _floating(self) -> Any:
        """This tensor, in the default dtype if it holds integers."""
        return self if self.array.dtype.kind == "f" else self._as(dtypes.get_default_dtype())

    def to(
        self,
        *targets: Any,
        device: devices.DeviceLike | None = None,
        dtype: dtypes.dtype | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        memory_format: MemoryFormat | None = None,
    ) -> TensorT:
        """Convert to a device, a dtype, both, or those of another tensor. No change, no copy."""
        switches = []  # `non_blocking`, then `copy`
        for target in targets:
            if isinstance(target, Facts):
                device, dtype = target.device, target.dtype
            elif isinstance(target, builtins.bool):
                switches.append(target)
            elif isinstance(target, (dtypes.dtype, builtins.type)):
                dtype = dtypes.checked(target)
            elif target is not None:
                device = target
        result = self._as(dtype)
        if device is not None and (place := devices.resolve(device)) is not self.device:
            result = to_gpu(result) if place is devices.GPU else to_cpu(result)
        return self.clone() if (copy or any(switches[1:])) and result is self else result

    def type(self, dtype: Any = None) -> Any:
        """Convert to a dtype or to a class such as `LongTensor`; alone, name that class."""
        if dtype is None:
            return f"torch.{'cuda.' * self.is_cuda}{self.dtype.legacy_name}Tensor"
        name = dtype if isinstance(dtype, str) else getattr(dtype, "type_name", "")
        for known in dtypes.BY_NUMPY.values():
            if name.endswith(f".{known.legacy_name}Tensor"):
                return self.to("cuda" if ".cuda." in name else "cpu", known)
        if isinstance(dtype, builtins.type) and issubclass(dtype, State):
            return self.to("cpu", dtypes.get_default_dtype())
        return self._as(dtype)

    def type_as(self, other: TensorT) -> TensorT:
        """Convert to the dtype and the device of `other`."""
        return self.to(other)

    def clone(self, *, memory_format: MemoryFormat | None = None) -> TensorT:
        """A copy with memory of its own. Gradients flow back through it."""
        return pointwise.clone(self)

    def detach(self) -> TensorT:
        """The same memory, off the tape."""
        result = self._wrap(self.array)
        layout.share(result, self)
        return result

    def numpy(self, *, force: builtins.bool = False) -> Array:
        """The same memory, as an ndarray. `force` detaches it and moves it to the CPU first."""
        if self.node and mode.grad_enabled and not force:
            raise GradientError(
                "Can't call numpy() on Tensor that requires grad, as NumPy would lose its graph. "
                "Use tensor.detach().numpy() instead."
            )
        if self.is_cuda and not force:
            raise TypeError("can't convert a cuda:0 tensor to NumPy; use tensor.cpu() first")
        self._read()
        return layout.export(self.detach().cpu() if self.is_cuda else self)

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        """The same memory, for another library's `from_dlpack`."""
        if self.node:
            raise BufferError("Can't export a tensor that requires grad; use tensor.detach()")
        array = layout.export(self)
        if min(array.strides, default=0) < 0:  # PyTorch has no such tensors, and would crash
            if options.get("copy") is False:
                raise BufferError("Can't share a tensor that runs backwards; use tensor.clone()")
            array = array.copy()
        return array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]:
        return self.array.__dlpack_device__()

    def cpu(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to("cpu")`."""
        return self.to(devices.CPU)

    def cuda(self, device: Any = None, non_blocking: builtins.bool = False) -> TensorT:
        """`to("cuda")`."""
        return self.to("cuda" if device is None else device)

    def pin_memory(self) -> TensorT:
        """The tensor itself. Pinning never changes a result."""
        return self._as(None)

    def half(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(float16)`."""
        return self._as(dtypes.float16)

    def float(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(float32)`."""
        return self._as(dtypes.float32)

    def double(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(float64)`."""
        return self._as(dtypes.float64)

    def byte(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(uint8)`."""
        return self._as(dtypes.uint8)

    def short(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(int16)`."""
        return self._as(dtypes.int16)

    def int(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(int32)`. Fractions are cut off."""
        return self._as(dtypes.int32)

    def long(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(int64)`, the dtype of labels and indices. Fractions are cut off."""
        return self._as(dtypes.int64)

    def bool(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """`to(bool)`: True where an element is not zero."""
        return self._as(dtypes.bool)
