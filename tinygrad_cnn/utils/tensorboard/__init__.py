"""Logs for TensorBoard. They need the extra `tensorboard`."""

from tinygrad_cnn.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
