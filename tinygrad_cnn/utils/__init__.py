"""Helpers around a training loop, under PyTorch's names. `tensorboard` is imported on request."""

from tinygrad_cnn.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]
