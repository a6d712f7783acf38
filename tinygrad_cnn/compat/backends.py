"""`backends`: libraries that PyTorch may use and this package never does."""

import warnings
from types import SimpleNamespace
from typing import Any

from tinygrad_cnn.tensors import devices


class Absent:
    """Says that it is not there. Its tuning switches can be set, and have nothing to tune."""

    benchmark = deterministic = enabled = False

    def is_available(self) -> bool:
        """Always False."""
        return False

    is_built = is_available


cudnn, mps, xpu = Absent(), Absent(), Absent()
cuda = SimpleNamespace(matmul=SimpleNamespace(allow_tf32=False))  # products stay in float32


def compile(model: Any = None, **options: Any) -> Any:
    """The model or function itself. It runs as before, with the kernels that it always uses."""
    return compile if model is None else model


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Nothing to switch: on a CPU, one seed always gives the same run."""
    if mode and devices.gpu_problem() is None:
        warnings.warn(
            "on a GPU, a repeated index's gradient is summed in no fixed order", stacklevel=2
        )
