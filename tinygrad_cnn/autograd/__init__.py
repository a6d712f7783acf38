"""Gradients on request, custom functions and checks, under PyTorch's names.

The machinery behind them is in `tinygrad_cnn.engine`.
"""

from tinygrad_cnn.autograd import functional
from tinygrad_cnn.autograd.anomaly import detect_anomaly, set_detect_anomaly
from tinygrad_cnn.autograd.checks import GradcheckError, gradcheck, gradgradcheck
from tinygrad_cnn.autograd.function import Function
from tinygrad_cnn.autograd.functional import grad
from tinygrad_cnn.compat.legacy import Variable
from tinygrad_cnn.engine import enable_grad, inference_mode, no_grad, set_grad_enabled
from tinygrad_cnn.tensors.core import backward

__all__ = [
    "Function", "GradcheckError", "Variable", "backward", "detect_anomaly", "enable_grad",
    "functional", "grad", "gradcheck", "gradgradcheck", "inference_mode", "no_grad",
    "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip
