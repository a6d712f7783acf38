"""Moving a module to another device, or casting it to another dtype."""

from collections.abc import Callable
from typing import Any, Self

from tinygrad_cnn import tensors as T
from tinygrad_cnn.nn.registry import BUFFERS, Registering
from tinygrad_cnn.tensors import Tensor


class Casting(Registering):
    """Each method works in place and keeps the `Parameter` objects, so optimizers still fit."""

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move or cast, with `Tensor.to`'s arguments. Integer buffers stay integers."""
        return self._apply(_converter(*args, **kwargs))

    def type(self, dst_type: Any) -> Self:
        """Cast to a dtype, or to a type such as `DoubleTensor`."""
        return self._apply(_converter(T.empty(0).type(dst_type)))

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._apply(_converter("cpu"))

    def cuda(self, device: Any = None) -> Self:
        """Move to the GPU."""
        return self._apply(_converter(T.empty(0).cuda(device).device))

    def half(self) -> Self:
        """Cast to float16."""
        return self._apply(_converter(T.float16))

    def float(self) -> Self:
        """Cast to float32."""
        return self._apply(_converter(T.float32))

    def double(self) -> Self:
        """Cast to float64."""
        return self._apply(_converter(T.float64))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Pass each parameter, gradient and buffer through `fn`. A subclass may add its own."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, tensor in self._members("parameter", *BUFFERS):
            data, grad = tensor.data, tensor.grad
            if not tensor.is_leaf:  # a buffer that was computed from a parameter
                setattr(self, name, fn(tensor))
            elif (converted := fn(data)) is not data:
                tensor.data = converted
                tensor.grad = None if grad is None else fn(grad)
        return self


def _converter(*args: Any, memory_format: Any = None, **kwargs: Any) -> Callable[[Tensor], Tensor]:
    """`Tensor.to`, except that only floating-point tensors change their dtype."""
    dtype = T.empty(0).to(*args, **kwargs).dtype
    if not dtype.is_floating_point:
        raise TypeError(f"a module's dtype must be floating point; got {dtype}")

    def convert(tensor: Tensor) -> Tensor:
        moved = tensor.to(*args, **kwargs)
        return moved if tensor.is_floating_point() else tensor.to(moved.device)

    return convert
