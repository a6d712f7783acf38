"""Dropout layers. They act in `train()` mode, and pass their input on in `eval()` mode."""

from tinygrad_cnn.errors import within
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.tensors import Tensor


class _DropoutNd(Module):
    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = within("dropout probability", p, 0, 1), inplace


class Dropout(_DropoutNd):
    """Zero each element with probability `p`, and divide the others by 1 − p."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*)."""
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """Zero each channel of (N, C, L) with probability `p`, and divide the others by 1 − p."""

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, L) or (C, L) → the same shape."""
        return F.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """Zero each channel of (N, C, H, W) with probability `p`, and divide the others by 1 − p."""

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → the same shape."""
        return F.dropout2d(input, self.p, self.training, self.inplace)
