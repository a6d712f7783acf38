"""`Tensor(...)`, and new tensors with the dtype and the device of an old one."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from tinygrad_cnn.errors import refuse_overrides
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.data import Options, checked_shape, copied, filled, finished, like
from tinygrad_cnn.tensors.methods.shaping import Shaping
from tinygrad_cnn.tensors.size import Size
from tinygrad_cnn.tensors.state import TensorT


class Making(Shaping[TensorT]):
    """The constructor, and the `new_…` methods."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_overrides(cls, "__torch_function__", "__torch_dispatch__", cure="use a Function")

    def __init__(self, *data: Any, requires_grad: bool = False) -> None:
        """`Tensor(data)` copies data as float32, and `Tensor(2, 3)` is zeros of that shape.

        `Tensor(tensor)` is a view of the tensor.
        """
        if len(data) == 1 and isinstance(data[0], Making):
            contents = data[0].view_as(data[0]) if data[0].node else data[0]
        else:
            contents = self._from_data_or_sizes(data, dtypes.get_default_dtype(), None)
        self._take_contents(contents)
        self._node = contents._node
        if self._node:
            self._view = contents._view
        if requires_grad:
            self.requires_grad_()

    @classmethod
    def _from_data_or_sizes(
        cls, given: Sequence[Any], dtype: dtypes.dtype, device: devices.DeviceLike | None
    ) -> TensorT:
        """What `Tensor(...)` and `FloatTensor(...)` make of their arguments: integers are sizes."""
        options: Options = {"dtype": dtype, "device": device}
        if len(given) == 1 and isinstance(given[0], Making):
            return given[0].view_as(given[0]).to(device, dtype)
        if len(given) == 1 and not isinstance(given[0], int | np.integer | Size):
            return finished(cls._wrap(copied(given[0], options)), options)
        return finished(cls._wrap(filled(checked_shape(given or [0]), 0, options)), options)

    def new(self, *data: Any) -> TensorT:
        """`Tensor(*data)`, with this tensor's dtype and device."""
        return self._from_data_or_sizes(data, self.dtype, self.device)

    def new_tensor(self, data: Any, **options: Unpack[Options]) -> TensorT:
        """A copy of `data`, with this tensor's dtype and device."""
        options = like(self, options)
        return finished(self._wrap(copied(data, options)), options)

    def new_full(self, size: Sequence[int], fill_value: Any, **options: Unpack[Options]) -> TensorT:
        """A tensor full of `fill_value`, with this tensor's dtype and device."""
        options = like(self, options)
        return finished(self._wrap(filled(checked_shape(size), fill_value, options)), options)

    def new_zeros(self, *shape: Any, size: Any = None, **options: Unpack[Options]) -> TensorT:
        """Zeros, with this tensor's dtype and device."""
        return self.new_full(checked_shape(shape, size), 0, **options)

    def new_ones(self, *shape: Any, size: Any = None, **options: Unpack[Options]) -> TensorT:
        """Ones, with this tensor's dtype and device."""
        return self.new_full(checked_shape(shape, size), 1, **options)

    new_empty = new_zeros
