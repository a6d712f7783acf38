"""Schedules that follow a fixed curve: rate = first rate · curve(step)."""

import math
from collections import Counter
from collections.abc import Iterable

from tinygrad_cnn.errors import positive, within
from tinygrad_cnn.optim.lr_scheduler.base import LRScheduler
from tinygrad_cnn.optim.optimizer import Optimizer


class _Curve(LRScheduler):
    """Each step scales the current rate by the curve's change.

    So two schedules can be stacked on one optimizer, and a rate that is set by hand carries on.
    """

    eta_min = 0.0  # the rate where the curve is 0

    def _curve(self, step: float) -> float:
        raise NotImplementedError

    def _scaled(self, rates: list[float], factor: float) -> list[float]:
        return [self.eta_min + (rate - self.eta_min) * factor for rate in rates]

    def _get_closed_form_lr(self) -> list[float]:
        return self._scaled(self.base_lrs, self._curve(self.last_epoch))

    def get_lr(self) -> list[float]:
        """The current rates, times curve(step) / curve(step − 1)."""
        step = self.last_epoch
        if step and self._step_count == 1:
            return self._resumed()
        before = self._curve(step - 1) if step else 1
        if before == 0:
            return self._get_closed_form_lr()
        return self._scaled(self._rates(), self._curve(step) / before)

    def _resumed(self) -> list[float]:
        """The first rates of a run that `last_epoch` resumes.

        A rate that is still the first one, or that of the step before, goes to its place on the
        curve. Any other was saved at this very step, so it stays.
        """
        before = self._scaled(self.base_lrs, self._curve(self.last_epoch - 1))
        rows = zip(self._rates(), self.base_lrs, before, self._get_closed_form_lr(), strict=False)
        return [now if r == first or math.isclose(r, old) else r for r, first, old, now in rows]


class StepLR(_Curve):
    """rate = first rate · gamma ** (step // step_size): one drop every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return self.gamma ** (step // self.step_size)


class MultiStepLR(_Curve):
    """rate = first rate · gamma ** (the number of `milestones` reached)."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return self.gamma ** sum(m <= step for m in Counter(self.milestones).elements())


class ExponentialLR(_Curve):
    """rate = first rate · gamma ** step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return self.gamma**step


class ConstantLR(_Curve):
    """Hold the rate at `factor` of itself for the first `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor, self.total_iters = within("ConstantLR's factor", factor, 0, 1), total_iters
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return self.factor if step < self.total_iters else 1


class LinearLR(_Curve):
    """Go in a line from `start_factor` to `end_factor` of the rate, over `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = within("start_factor", positive("start_factor", start_factor), 0, 1)
        self.end_factor = within("end_factor", end_factor, 0, 1)
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        done = _progress(step, self.total_iters)
        return self.start_factor + (self.end_factor - self.start_factor) * done


class PolynomialLR(_Curve):
    """rate = first rate · (1 − step / total_iters) ** power, and 0 after `total_iters`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return (1 - _progress(step, self.total_iters)) ** self.power


class CosineAnnealingLR(_Curve):
    """rate = eta_min + (first rate − eta_min) · (1 + cos(π · step / T_max)) / 2."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = positive("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch)

    def _curve(self, step: float) -> float:
        return cosine_fall(step / self.T_max)


def cosine_fall(progress: float) -> float:
    """Go smoothly from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def _progress(step: float, total: float) -> float:
    return min(step, total) / total if total else 0
