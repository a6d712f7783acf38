"""Normalization layers that can keep running statistics for use in `eval()` mode."""

from typing import Any, ClassVar

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn import init
from tinygrad_cnn.nn.arguments import require_tensor
from tinygrad_cnn.nn.modules.normalization import _Norm
from tinygrad_cnn.tensors import Tensor


class _TrackingNorm(_Norm):
    ranks: ClassVar[tuple[int, ...]]  # how many axes an input may have

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), eps, affine, bias, device, dtype)
        self.num_features, self.momentum = num_features, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        statistics = {
            "running_mean": T.zeros(num_features, device=device, dtype=dtype),
            "running_var": T.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": T.tensor(0, device=device),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches so far: mean 0 and variance 1."""
        if self.track_running_stats:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0, and forget the running statistics."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        name = type(self).__name__
        require_tensor(name, input)
        if input.array.ndim not in self.ranks:
            raise InputError(
                f"{name} expects {' or '.join(map(str, self.ranks))} axes but got shape "
                f"{input.array.shape}; the 1d layers take (N, C) or (N, C, L), the 2d (N, C, H, W)"
            )

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_TrackingNorm):
    def forward(self, input: Tensor) -> Tensor:
        """(N, C, ...) → the same shape. In training it also updates the running statistics."""
        self._check_input_dim(input)
        mean, var, batches = self.running_mean, self.running_var, self.num_batches_tracked
        if not self.training and mean is not None:
            return F.batch_norm(input, mean, var, self.weight, self.bias, eps=self.eps)
        if not (self.training and self.track_running_stats and batches is not None):
            return F.batch_norm(input, None, None, self.weight, self.bias, True, eps=self.eps)
        # With no momentum, the running statistics are the plain average of all batches so far.
        momentum = 1 / (int(batches) + 1) if self.momentum is None else self.momentum
        output = F.batch_norm(input, mean, var, self.weight, self.bias, True, momentum, self.eps)
        batches.writable_array()[...] += 1
        return output


class BatchNorm1d(_BatchNorm):
    """(x − mean) / √(var + eps) · weight + bias, for each feature of (N, C) or (N, C, L).

    Training uses the batch's mean and variance and keeps a running average; `eval()` uses that.
    """

    ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """(x − mean) / √(var + eps) · weight + bias, for each channel of (N, C, H, W).

    Training takes the mean and variance over the batch and the pixels, and keeps a running
    average: running = (1 − momentum) · running + momentum · batch. `eval()` uses that average.
    """

    ranks = (4,)


class _InstanceNorm(_TrackingNorm):
    _never_used = {
        "_apply_instance_norm _handle_no_batch_input _get_no_batch_dim": "override forward"
    }

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, ...), or one sample without N → the same shape."""
        self._check_input_dim(input)
        batch = input.unsqueeze(0) if input.ndim == self.ranks[0] else input
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        own_statistics = self.training or not self.track_running_stats
        output = F.instance_norm(batch, *tensors, own_statistics, self.momentum or 0.0, self.eps)
        return output if batch is input else output.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """(x − mean) / √(var + eps), for each channel of each sample of (N, C, L) by itself."""

    ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """(x − mean) / √(var + eps), for each channel of each sample of (N, C, H, W) by itself."""

    ranks = (3, 4)
