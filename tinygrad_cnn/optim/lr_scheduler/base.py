"""What every schedule shares, and the two that are built from others."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from tinygrad_cnn.errors import InputError, refuse_overrides
from tinygrad_cnn.optim.optimizer import Optimizer


class LRScheduler:
    """Base class. A subclass defines `get_lr` from `last_epoch`, the number of steps so far."""

    _unsaved: tuple[str, ...] = ("optimizer",)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_overrides(cls, "_annealing_cos", "_annealing_linear", cure="override _anneal_func")
        refuse_overrides(cls, "_init_is_better", "recursive_undo", cure="override __init__")

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group in optimizer.param_groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a run, but the optimizer has no "
                    "'initial_lr'; load the optimizer's state dict first"
                )
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch: float = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self.step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule needs an Optimizer, not a {type(optimizer).__name__}")
        self.optimizer = optimizer
        # Making a schedule changes the rates. If the optimizer has just loaded them, keep a copy
        # for `load_state_dict` to put back. The list is [] after a load, and None after a step.
        if optimizer._loaded_groups == []:
            optimizer._loaded_groups = [dict(group) for group in optimizer.param_groups]

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """One value for each parameter group, from a single value or a list."""
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            raise InputError(f"{name} has {len(values)} values for {count} parameter groups")
        return values

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        # A group added after the schedule began has no base rate, and keeps its own.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = rate
        self._last_lr = self._rates()

    def get_lr(self) -> list[float]:
        """Compute the rate of each parameter group at step `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def get_last_lr(self) -> list[float]:
        """The rates that the latest `step` set."""
        return self._last_lr

    def _get_closed_form_lr(self) -> list[float]:
        """The rates at step `last_epoch`, whatever they were before."""
        return self.get_lr()

    def step(self, epoch: float | None = None) -> None:
        """Move on by one step, or jump to step `epoch`."""
        if self._step_count:
            self.optimizer._loaded_groups = None
        self._step_count += 1
        self._update_lr(epoch)

    def _update_lr(self, epoch: float | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def state_dict(self) -> dict[str, Any]:
        """Plain values only. Save the optimizer too: it holds the current rates."""
        return self._savable(vars(self))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue a saved schedule. The optimizer's state may be loaded before or after."""
        if "last_epoch" not in state_dict:
            raise InputError(f"this is no schedule's state dict: its keys are {list(state_dict)}")
        vars(self).update(self._savable(state_dict))
        saved = self.optimizer._loaded_groups
        if saved is None:  # the optimizer has not been loaded, or not yet
            saved = [{"lr": rate} for rate in state_dict.get("_last_lr", [])]
        for group, settings in zip(self.optimizer.param_groups, saved, strict=False):
            group.update(settings)

    def _savable(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {key: deepcopy(value) for key, value in state.items() if key not in self._unsaved}


class LambdaLR(LRScheduler):
    """rate = first rate · lr_lambda(step).

    The state dict never holds the function. Of a callable object, it holds the numbers.
    """

    _unsaved = ("optimizer", "lr_lambdas")

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[Any], float] | Sequence[Callable[[Any], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._per_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's first rate, times its function of `last_epoch`."""
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """The schedule's state, and the numbers that each callable object holds."""
        held = (getattr(factor, "__dict__", {}).items() for factor in self.lr_lambdas)
        numbers = [{k: v for k, v in items if isinstance(v, int | float)} for items in held]
        return super().state_dict() | {"lr_lambdas": numbers}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue a saved schedule, with this one's functions."""
        super().load_state_dict(state_dict)
        for factor, held in zip(self.lr_lambdas, state_dict.get("lr_lambdas", []), strict=False):
            getattr(factor, "__dict__", {}).update(held or {})


class SequentialLR(LRScheduler):
    """Follow `schedulers` in turn, starting the next one at each of `milestones`."""

    _unsaved = ("optimizer", "_schedulers")

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise InputError(
                f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones between "
                f"them; got {list(milestones)}"
            )
        if any(s.optimizer is not optimizer or not hasattr(s, "base_lrs") for s in schedulers):
            raise InputError("SequentialLR takes step-counting schedules of its own optimizer")
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        super().__init__(optimizer, last_epoch)

    def _initial_step(self) -> None:
        """Each schedule set the rates when it was made. So start again, and repeat the steps."""
        self._set_rates(self.base_lrs)
        taken, self.last_epoch = int(self.last_epoch) + 1, -1
        self._schedulers[0].last_epoch, self._schedulers[0]._step_count = -1, 0
        super()._initial_step()
        for _ in range(taken):
            self._update_lr()

    def get_lr(self) -> list[float]:
        """Bring the schedule whose turn it is to this step, and return its rates."""
        stage = bisect_right(self._milestones, self.last_epoch)
        scheduler = self._schedulers[stage]
        steps = self.last_epoch - [0, *self._milestones][stage]
        if steps == scheduler.last_epoch + 1 and (steps or not stage):
            scheduler.step()
        else:
            scheduler._update_lr(steps)
        return scheduler.get_last_lr()

    def state_dict(self) -> dict[str, Any]:
        """The state of this schedule and of each of its parts."""
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue a saved sequence, which must have as many parts as this one."""
        parts = state_dict.get("_schedulers", [])
        if len(parts) != len(self._schedulers):
            raise InputError(
                f"the saved state has {len(parts)} schedules, not {len(self._schedulers)}"
            )
        for scheduler, state in zip(self._schedulers, parts, strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict)  # last, so that its rates are the ones that stay
