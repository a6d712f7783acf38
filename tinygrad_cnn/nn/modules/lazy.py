"""Layers that read their input size from the first batch, and then become the plain layer."""

from typing import Any, ClassVar

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import require_tensor
from tinygrad_cnn.nn.functional.normalization import check_groups
from tinygrad_cnn.nn.hooks import Hook
from tinygrad_cnn.nn.modules.batchnorm import BatchNorm1d, BatchNorm2d
from tinygrad_cnn.nn.modules.conv import Conv1d, Conv2d, ConvTranspose2d
from tinygrad_cnn.nn.modules.linear import Linear
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.parameter import Uninitialized, UninitializedBuffer, UninitializedParameter
from tinygrad_cnn.tensors import Tensor


class _Lazy(Module):
    """Takes the plain layer's arguments without the first, which is the size to be found."""

    cls_to_become: ClassVar[type[Module] | None]
    size_name: ClassVar[str]  # the plain layer's first argument
    input_axis: ClassVar[int]  # where the input has that size
    weight_axis: ClassVar[int]  # where the weight has it

    _never_used = {
        "_infer_parameters _get_in_channels _get_num_spatial_dims": "use initialize_parameters",
        "_lazy_load_hook": "override _load_from_state_dict",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)  # type: ignore[call-arg]
        for name, parameter in self._members("parameter"):
            setattr(self, name, UninitializedParameter(parameter))
        for name, buffer in self._members("buffer"):
            if buffer.numel() == 0:
                setattr(self, name, UninitializedBuffer(buffer))
        self._hook_table["lazy"] = Hook("before", _Lazy._become_plain, with_kwargs=True)

    def has_uninitialized_params(self) -> bool:
        """Whether a parameter or a buffer still waits for its shape."""
        return any(isinstance(t, Uninitialized) for _, t in self._members("parameter", "buffer"))

    def reset_parameters(self) -> None:
        """As in the plain layer, once the input size is known."""
        if getattr(self, self.size_name) and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """As in the plain layer."""
        forward = super().forward
        if self.has_uninitialized_params():  # it was called directly, and so without the hook
            self._become_plain(args, kwargs)
        return forward(*args, **kwargs)

    def _become_plain(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.initialize_parameters(*args, **kwargs)
        self._hook_table.pop("lazy", None)
        # A subclass keeps its class, and so its methods, unless it names one to become.
        self.__class__ = vars(type(self)).get("cls_to_become") or type(self)

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        """Read the missing size from `input`, and make the weights. The first call does this."""
        name, groups = type(self).__name__, getattr(self, "groups", 1)
        require_tensor(name, input)
        if not -input.ndim <= self.input_axis < input.ndim:
            raise InputError(f"{name} finds no {self.size_name} in shape {tuple(input.shape)}")
        size = input.shape[self.input_axis]
        check_groups(groups, size)

        tensors = [tensor for _, tensor in self._members("parameter", "buffer")]
        waiting = [tensor for tensor in tensors if isinstance(tensor, Uninitialized)]
        loaded = {t: t.data.clone() for t in tensors if not isinstance(t, Uninitialized)}
        share = groups if self.weight_axis == 1 else 1  # a filter sees one group's channels
        if tensors and tensors[0] in loaded:
            size = tensors[0].shape[self.weight_axis] * share
        setattr(self, self.size_name, size)

        if waiting:
            for tensor in waiting:
                tensor.materialize([known or size // share for known in tensor.pattern])
            self.reset_parameters()
            for kept, values in loaded.items():  # what `load_state_dict` had filled in stays
                kept.data = values


class LazyLinear(_Lazy, Linear):
    """`Linear` without `in_features`."""

    cls_to_become, size_name, input_axis, weight_axis = Linear, "in_features", -1, 1


class LazyConv1d(_Lazy, Conv1d):
    """`Conv1d` without `in_channels`."""

    cls_to_become, size_name, input_axis, weight_axis = Conv1d, "in_channels", -2, 1


class LazyConv2d(_Lazy, Conv2d):
    """`Conv2d` without `in_channels`."""

    cls_to_become, size_name, input_axis, weight_axis = Conv2d, "in_channels", -3, 1


class LazyConvTranspose2d(_Lazy, ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`."""

    cls_to_become, size_name, input_axis, weight_axis = ConvTranspose2d, "in_channels", -3, 0


class LazyBatchNorm1d(_Lazy, BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""

    cls_to_become, size_name, input_axis, weight_axis = BatchNorm1d, "num_features", 1, 0


class LazyBatchNorm2d(_Lazy, BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""

    cls_to_become, size_name, input_axis, weight_axis = BatchNorm2d, "num_features", 1, 0
