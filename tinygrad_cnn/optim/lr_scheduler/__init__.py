"""Learning-rate schedules. Call `scheduler.step()` after `optimizer.step()`."""

# fmt: off
# isort: off
from tinygrad_cnn.optim.lr_scheduler.base import LambdaLR, LRScheduler, SequentialLR
from tinygrad_cnn.optim.lr_scheduler.curves import (
    ConstantLR, CosineAnnealingLR, ExponentialLR, LinearLR, MultiStepLR, PolynomialLR, StepLR,
)
from tinygrad_cnn.optim.lr_scheduler.cycles import CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from tinygrad_cnn.optim.lr_scheduler.plateau import ReduceLROnPlateau

_LRScheduler = LRScheduler  # the older name, which many scripts subclass

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "OneCycleLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]
