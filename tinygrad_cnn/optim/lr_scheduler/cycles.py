"""Schedules that also raise the rate."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from tinygrad_cnn.errors import InputError, one_of, positive, within
from tinygrad_cnn.optim.lr_scheduler.base import LRScheduler
from tinygrad_cnn.optim.lr_scheduler.curves import cosine_fall
from tinygrad_cnn.optim.optimizer import Group, Optimizer


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine falls that start again from the top. Each lasts `T_mult` times the one before."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        within("T_mult", T_mult, 1)
        self.T_0, self.T_mult, self.eta_min = positive("T_0", T_0), T_mult, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """eta_min + (first rate − eta_min) · (1 + cos(π · the share of this fall done)) / 2."""
        step, period = self.last_epoch, self.T_0
        while self.T_mult > 1 and step >= period:
            step, period = step - period, period * self.T_mult
        self.T_cur, self.T_i = step % period, period  # PyTorch continues a saved run from these
        height = cosine_fall(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]


class OneCycleLR(LRScheduler):
    """Rise to `max_lr`, then fall far below the start, with momentum moving the opposite way.

    Step it after every batch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise InputError("OneCycleLR needs total_steps, or epochs and steps_per_epoch")
            total_steps = positive("epochs", epochs) * steps_per_epoch
        within("pct_start", pct_start, 0, 1)
        one_of("anneal_strategy", anneal_strategy, ("cos", "linear"))
        if cycle_momentum:
            _require_momentum(optimizer)

        self.total_steps = positive("total_steps", total_steps)
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        # Each corner: its step, and the group's keys that hold the rate and momentum there.
        peak = pct_start * total_steps - 1
        self.corners = [
            (0, "initial_lr", "max_momentum"),
            (peak, "max_lr", "base_momentum"),
            *([(2 * peak, "initial_lr", "max_momentum")] if three_phase else []),
            (total_steps - 1, "min_lr", "max_momentum"),
        ]
        if last_epoch == -1:
            tops = self._per_group("max_lr", max_lr)
            highs = self._per_group("max_momentum", max_momentum)
            lows = self._per_group("base_momentum", base_momentum)
            rows = zip(optimizer.param_groups, tops, highs, lows, strict=True)
            for group, top, high, low in rows:
                first = top / div_factor
                group.update(initial_lr=first, max_lr=top, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(max_momentum=high, base_momentum=low)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rates between the two corners around this step. It also sets the momentum."""
        step = self.last_epoch
        if step > self.total_steps:
            raise InputError(
                f"OneCycleLR was stepped {step} times but total_steps is {self.total_steps}; "
                "it should be epochs * len(loader)"
            )
        last = len(self.corners) - 1
        phase = next((i for i in range(1, last) if step <= self.corners[i][0]), last)
        start, start_rate, start_momentum = self.corners[phase - 1]
        end, end_rate, end_momentum = self.corners[phase]
        progress = (step - start) / (end - start) if end != start else 1

        rates = []
        for group in self.optimizer.param_groups:
            rates.append(self._anneal_func(group[start_rate], group[end_rate], progress))
            if self.cycle_momentum:
                momentum = self._anneal_func(group[start_momentum], group[end_momentum], progress)
                _set_momentum(group, momentum)
        return rates

    def _anneal_func(self, start: float, end: float, progress: float) -> float:
        left = cosine_fall(progress) if self.anneal_strategy == "cos" else 1 - progress
        return end + (start - end) * left

    def state_dict(self) -> dict[str, Any]:
        """The schedule's state. It also holds the corners and the strategy in PyTorch's form."""
        names = "start_lr", "start_momentum", "end_step", "end_lr", "end_momentum"
        phases = [dict(zip(names, (*a[1:], *b), strict=True)) for a, b in pairwise(self.corners)]
        theirs = {"_schedule_phases": phases, "_anneal_func_type": self.anneal_strategy}
        return super().state_dict() | theirs

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue a schedule that was saved here or in PyTorch."""
        super().load_state_dict(state_dict)
        self.anneal_strategy = state_dict.get("_anneal_func_type", self.anneal_strategy)
        if phases := state_dict.get("_schedule_phases"):
            self.corners[1:] = [(p["end_step"], p["end_lr"], p["end_momentum"]) for p in phases]


class CyclicLR(LRScheduler):
    """Go up and down in straight lines between `base_lr` and `max_lr`. Momentum does the opposite.

    "triangular2" halves the height after each cycle, and "exp_range" scales it by gamma ** step.
    """

    _unsaved = ("optimizer", "_own_scale")

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if scale_fn is None:
            one_of("mode", mode, ("triangular", "triangular2", "exp_range"))
        if cycle_momentum:
            _require_momentum(optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = positive("step_size_up", step_size_up) + down
        self.step_ratio, self.cycle_momentum = step_size_up / self.total_size, cycle_momentum
        self.mode, self.gamma, self.scale_mode, self._own_scale = mode, gamma, scale_mode, scale_fn
        self._scale_fn_custom = None  # PyTorch looks for this key in a state dict
        self.max_lrs = self._per_group("max_lr", max_lr)
        self.base_momentums = self._per_group("base_momentum", base_momentum)
        self.max_momentums = self._per_group("max_momentum", max_momentum)
        rates = self._per_group("base_lr", base_lr)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["initial_lr"] = rate
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """base_lr + (max_lr − base_lr) · the height at this step. It also sets the momentum."""
        cycles, share = divmod(self.last_epoch / self.total_size, 1)
        peak = self.step_ratio
        height = share / peak if share <= peak else (1 - share) / (1 - peak)
        if self._own_scale:
            height *= self._own_scale(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**cycles if self.mode == "triangular2" else self.gamma**self.last_epoch
        if self.cycle_momentum:
            ranges = self.base_momentums, self.max_momentums
            for group, low, high in zip(self.optimizer.param_groups, *ranges, strict=False):
                _set_momentum(group, high - (high - low) * height)
        pairs = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]


def _require_momentum(optimizer: Optimizer) -> None:
    if not {"momentum", "betas"} & optimizer.defaults.keys():
        name = type(optimizer).__name__
        raise InputError(f"{name} has no momentum to cycle; pass cycle_momentum=False")


def _set_momentum(group: Group, momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, group["betas"][1])
    else:
        group["momentum"] = momentum
