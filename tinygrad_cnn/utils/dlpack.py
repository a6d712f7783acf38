"""PyTorch's place for the two DLPack functions."""

from tinygrad_cnn.tensors.functions.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
