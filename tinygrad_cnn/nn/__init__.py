"""Neural networks: `Module`, layers and losses, with PyTorch's names and arguments.

`modules/` holds the layers, which own their weights and settings. They compute by calling
`functional/`, which checks arguments and calls the ops.
"""

# ruff: noqa: RUF022
# fmt: off
# isort: off
import importlib
from typing import TYPE_CHECKING

from tinygrad_cnn.nn import functional, init, utils
from tinygrad_cnn.nn.parameter import Parameter, UninitializedBuffer, UninitializedParameter
from tinygrad_cnn.nn.modules.activation import (
    ELU, GELU, Hardsigmoid, Hardswish, Hardtanh, LeakyReLU, LogSigmoid, LogSoftmax, Mish, PReLU,
    ReLU, ReLU6, SELU, SiLU, Sigmoid, Softmax, Softplus, Tanh,
)
from tinygrad_cnn.nn.modules.batchnorm import (
    BatchNorm1d, BatchNorm2d, InstanceNorm1d, InstanceNorm2d,
)
from tinygrad_cnn.nn.modules.container import (
    DataParallel, ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential,
)
from tinygrad_cnn.nn.modules.conv import Conv1d, Conv2d, ConvTranspose2d, Fold, Unfold
from tinygrad_cnn.nn.modules.distance import CosineSimilarity, PairwiseDistance
from tinygrad_cnn.nn.modules.dropout import Dropout, Dropout1d, Dropout2d
from tinygrad_cnn.nn.modules.lazy import (
    LazyBatchNorm1d, LazyBatchNorm2d, LazyConv1d, LazyConv2d, LazyConvTranspose2d, LazyLinear,
)
from tinygrad_cnn.nn.modules.linear import Embedding, Linear
from tinygrad_cnn.nn.modules.loss import (
    BCELoss, BCEWithLogitsLoss, CosineEmbeddingLoss, CrossEntropyLoss, HuberLoss, KLDivLoss, L1Loss,
    MSELoss, NLLLoss, SmoothL1Loss, TripletMarginLoss,
)
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.modules.normalization import GroupNorm, LayerNorm, LocalResponseNorm
from tinygrad_cnn.nn.modules.pooling import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveMaxPool1d, AdaptiveMaxPool2d, AvgPool1d,
    AvgPool2d, MaxPool1d, MaxPool2d, MaxUnpool2d, Pool2d,
)
from tinygrad_cnn.nn.modules.shapes import (
    CircularPad2d, ConstantPad2d, Flatten, Identity, PixelShuffle, PixelUnshuffle, ReflectionPad2d,
    ReplicationPad2d, Unflatten, Upsample, UpsamplingBilinear2d, UpsamplingNearest2d, ZeroPad2d,
)

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d", "AvgPool1d",
    "AvgPool2d", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "CircularPad2d",
    "ConstantPad2d", "Conv1d", "Conv2d", "ConvTranspose2d", "CosineEmbeddingLoss",
    "CosineSimilarity", "CrossEntropyLoss", "DataParallel", "Dropout", "Dropout1d", "Dropout2d",
    "ELU", "Embedding", "Flatten", "Fold", "GELU", "GroupNorm", "Hardsigmoid", "Hardswish",
    "Hardtanh", "HuberLoss", "Identity", "InstanceNorm1d", "InstanceNorm2d", "KLDivLoss", "L1Loss",
    "LayerNorm", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv1d", "LazyConv2d",
    "LazyConvTranspose2d", "LazyLinear", "LeakyReLU", "Linear", "LocalResponseNorm", "LogSigmoid",
    "LogSoftmax", "MSELoss", "MaxPool1d", "MaxPool2d", "MaxUnpool2d", "Mish", "Module",
    "ModuleDict", "ModuleList", "NLLLoss", "PReLU", "PairwiseDistance", "Parameter",
    "ParameterDict", "ParameterList", "PixelShuffle", "PixelUnshuffle", "Pool2d", "ReLU", "ReLU6",
    "ReflectionPad2d", "ReplicationPad2d", "SELU", "Sequential", "SiLU", "Sigmoid", "SmoothL1Loss",
    "Softmax", "Softplus", "Tanh", "TripletMarginLoss", "Unflatten", "Unfold",
    "UninitializedBuffer", "UninitializedParameter", "Upsample", "UpsamplingBilinear2d",
    "UpsamplingNearest2d", "ZeroPad2d", "functional", "init", "utils",
]

if TYPE_CHECKING:  # A type checker must not see `__getattr__`, or it would accept any name.
    from tinygrad_cnn.nn import parallel as parallel
else:
    def __getattr__(name: str) -> object:
        """`parallel` loads on first use: under mpiexec, that ties this process to the job."""
        if name == "parallel":
            return importlib.import_module(f"{__name__}.parallel")
        raise AttributeError(f"tinygrad_cnn.nn has no {name!r}; docs/api/ lists what is supported")
