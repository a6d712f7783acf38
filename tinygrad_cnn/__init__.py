"""A small autograd framework for learning CNNs. Use it as `import tinygrad_cnn as torch`."""

# ruff: noqa: F403
import importlib
import sys
from math import e, inf, nan, pi
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tinygrad_cnn import autograd, linalg, tensors
from tinygrad_cnn.columns import col2im, im2col
from tinygrad_cnn.compat import accelerator, backends, cuda
from tinygrad_cnn.compat.backends import compile as compile
from tinygrad_cnn.compat.backends import mps, use_deterministic_algorithms, xpu
from tinygrad_cnn.compat.legacy import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
)
from tinygrad_cnn.compat.legacy import range as range
from tinygrad_cnn.engine import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from tinygrad_cnn.kernels.options import get_num_threads, set_num_threads
from tinygrad_cnn.linalg import older_svd as svd
from tinygrad_cnn.tensors import *
from tinygrad_cnn.tensors import generator as random

if TYPE_CHECKING:  # at run time these load on first use, below
    from tinygrad_cnn import (
        distributed,
        distributions,
        hub,
        nn,
        onnx,
        optim,
        testing,
        utils,
        vision,
        viz,
    )
    from tinygrad_cnn.launcher.imports import use_as_torch
    from tinygrad_cnn.serialization import load, save

__version__ = "0.1.0"
version = SimpleNamespace(__version__=__version__, cuda=None, hip=None)  # built for no GPU

# `compile` and `range` are left out, so that `import *` does not hide Python's own.
__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor",
    "accelerator", "autograd", "backends", "col2im", "cuda", "distributed", "distributions", "e",
    "enable_grad", "get_num_threads", "hub", "im2col", "inf", "inference_mode", "is_grad_enabled",
    "linalg", "load", "mps", "nan", "nn", "no_grad", "onnx", "optim", "pi", "random", "save",
    "set_grad_enabled", "set_num_threads", "svd", "testing", "use_as_torch",
    "use_deterministic_algorithms", "utils", "version", "vision", "viz", "xpu",
]  # fmt: skip
__all__ += tensors.__all__
_SUBPACKAGES = (
    "distributed", "distributions", "hub", "nn", "onnx", "optim", "testing", "utils", "vision",
    "viz",
)  # fmt: skip

# So that `import tinygrad_cnn.backends.cudnn as cudnn` and the like find their way to `compat`.
for _name, _shim in {
    "cuda": cuda,
    "accelerator": accelerator,
    "backends": backends,
    "backends.cudnn": backends.cudnn,
    "backends.mps": mps,
}.items():
    sys.modules[f"{__name__}.{_name}"] = _shim  # type: ignore[assignment]


def _loaded(name: str) -> Any:
    """Load a subpackage on first use."""
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("save", "load"):
        return getattr(importlib.import_module(f"{__name__}.serialization"), name)
    if name == "use_as_torch":
        return importlib.import_module(f"{__name__}.launcher.imports").use_as_torch
    raise AttributeError(f"tinygrad_cnn has no {name!r}; docs/api/ lists what is supported")


if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = _loaded
