"""Layers and losses as plain functions, which take their weights as arguments."""

# fmt: off
# isort: off
from tinygrad_cnn.nn.functional.activations import (
    elu, gelu, hardsigmoid, hardswish, hardtanh, leaky_relu, log_softmax, logsigmoid, mish, prelu,
    relu, relu6, relu_, selu, sigmoid, silu, softmax, softplus, tanh,
)
from tinygrad_cnn.nn.functional.classification import cross_entropy, nll_loss
from tinygrad_cnn.nn.functional.convolution import conv1d, conv2d
from tinygrad_cnn.nn.functional.folding import fold, unfold
from tinygrad_cnn.nn.functional.transposed import conv_transpose2d, max_unpool2d
from tinygrad_cnn.nn.functional.dense import embedding, linear, one_hot
from tinygrad_cnn.nn.functional.distances import (
    cosine_embedding_loss, cosine_similarity, pairwise_distance, triplet_margin_loss,
)
from tinygrad_cnn.nn.functional.dropouts import dropout, dropout1d, dropout2d
from tinygrad_cnn.nn.functional.losses import (
    binary_cross_entropy, binary_cross_entropy_with_logits, huber_loss, kl_div, l1_loss, mse_loss,
    smooth_l1_loss,
)
from tinygrad_cnn.nn.functional.normalization import (
    batch_norm, group_norm, instance_norm, layer_norm, local_response_norm, normalize,
)
from tinygrad_cnn.nn.functional.padding import pad
from tinygrad_cnn.nn.functional.pooling import (
    avg_pool1d, avg_pool2d, max_pool1d, max_pool2d, pool2d,
)
from tinygrad_cnn.nn.functional.adaptive import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_max_pool1d, adaptive_max_pool2d,
)
from tinygrad_cnn.nn.functional.resampling import (
    interpolate, pixel_shuffle, pixel_unshuffle, upsample,
)
from tinygrad_cnn.nn.functional.warping import affine_grid, grid_sample

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "affine_grid", "avg_pool1d", "avg_pool2d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv_transpose2d",
    "cosine_embedding_loss", "cosine_similarity", "cross_entropy", "dropout", "dropout1d",
    "dropout2d", "elu", "embedding", "fold", "gelu", "grid_sample", "group_norm", "hardsigmoid",
    "hardswish", "hardtanh", "huber_loss", "instance_norm", "interpolate", "kl_div", "l1_loss",
    "layer_norm", "leaky_relu", "linear", "local_response_norm", "log_softmax", "logsigmoid",
    "max_pool1d", "max_pool2d", "max_unpool2d", "mish", "mse_loss", "nll_loss", "normalize",
    "one_hot", "pad", "pairwise_distance", "pixel_shuffle", "pixel_unshuffle", "pool2d", "prelu",
    "relu", "relu6", "relu_", "selu", "sigmoid", "silu", "smooth_l1_loss", "softmax", "softplus",
    "tanh", "triplet_margin_loss", "unfold", "upsample",
]
