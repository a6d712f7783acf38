"""The schedule that watches a metric and not the clock."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from tinygrad_cnn.errors import InputError, one_of
from tinygrad_cnn.optim.lr_scheduler.base import LRScheduler
from tinygrad_cnn.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` once a metric has not improved for over `patience` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        if factor >= 1:
            raise InputError(f"factor must be below 1, to reduce the rate; got {factor}")
        one_of("mode", mode, ("min", "max"))
        one_of("threshold_mode", threshold_mode, ("rel", "abs"))
        self.mode, self.factor, self.patience, self.eps = mode, factor, patience, eps
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.min_lrs = self._per_group("min_lr", min_lr)
        self.last_epoch, self._last_lr = 0, self._rates()
        self._reset()

    def _reset(self) -> None:
        self.best = math.inf if self.mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take this epoch's metric, such as the validation loss."""
        metric, self.optimizer._loaded_groups = float(metrics), None
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._is_better(metric, self.best):
            self.best, self.num_bad_epochs = metric, 0
        else:
            self.num_bad_epochs += 1
        if self.in_cooldown:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether the rate was reduced within the last `cooldown` steps."""
        return self.cooldown_counter > 0

    def is_better(self, a: float, best: float) -> bool:
        """Whether the metric `a` beats `best` by more than `threshold`."""
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return a < bar if self.mode == "min" else a > bar

    def _is_better(self, a: float, best: float) -> bool:
        """PyTorch's newer name for `is_better`. A subclass may override either."""
        return self.is_better(a, best)

    def _reduce_lr(self, epoch: float) -> None:
        for i, group in enumerate(self.optimizer.param_groups):
            floor = self.min_lrs[min(i, len(self.min_lrs) - 1)]  # groups may have been added
            reduced = max(group["lr"] * self.factor, floor)
            if group["lr"] - reduced > self.eps:
                group["lr"] = reduced
