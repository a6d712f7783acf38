"""What every optimizer shares: groups of parameters, `zero_grad`, `step`, and a state for each.

`checks.py` refuses bad arguments, and `saving.py` makes and reads state dicts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.errors import InputError, refuse_overrides
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.steps import Settings
from tinygrad_cnn.nn.parameter import clear_gradients
from tinygrad_cnn.optim import checks, saving
from tinygrad_cnn.tensors import Tensor

Group: TypeAlias = dict[str, Any]  # "params", and the settings that apply to them
State: TypeAlias = dict[str, Any]  # what is remembered about one parameter
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
Closure: TypeAlias = Callable[[], Any]  # computes the loss


class Optimizer:
    """Base class. A subclass passes its default settings in, and defines `step`.

    `params` is an iterable of tensors, or of groups such as `{"params": [...], "lr": 0.1}`.
    Each step reads the settings from `param_groups`, so they can be changed at any time.
    """

    _building = False  # true within `__init__`, which looks for repeats once, not for each group
    _loaded_groups: list[Group] | None = None  # see `LRScheduler._attach`

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        self.defaults = dict(defaults)
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, State] = defaultdict(dict)
        self._building = True
        for group in checks.as_groups(params):
            self.add_param_group(group)
        self._building = False
        checks.no_repeats(self._parameters())

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which `backward` would otherwise add to."""
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Closure | None = None) -> Any:
        """Change the parameters, to lower the loss. `sgd.py` has the simplest example."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters. Settings that the group leaves out take their defaults."""
        group = self.defaults | param_group | checks.members(param_group, self.param_groups)
        self._check(group)
        if not self._building:
            checks.no_repeats(self._parameters() + group["params"])
        param_group.update(group)
        self.param_groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, with each parameter replaced by its number."""
        return saving.pack(self.state, self.param_groups)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a copy of a saved state and its settings. Nothing changes if it fails."""
        before = dict(vars(self))
        try:
            self.__setstate__(saving.unpack(state_dict, self.param_groups))
            for group in self.param_groups:
                saving.complete(type(self).__name__, group, self.defaults)
                self._check(group)
        except Exception:
            vars(self).update(before)
            raise
        self._loaded_groups = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = []
        for number, group in enumerate(self.param_groups):
            lines += ["", f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return f"{type(self).__name__} (" + "\n".join(lines) + "\n)"

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _check(self, group: Group) -> None:
        """Refuse a group with impossible settings."""


class GradientOptimizer(Optimizer):
    """An optimizer that updates each parameter from its own gradient, by a formula.

    `foreach` and `fused` choose among PyTorch's implementations, and never change a result.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_overrides(cls, "_init_group", cure="override step instead")

    def _check(self, group: Group) -> None:
        checks.possible_settings(type(self).__name__, group, self.defaults)
        checks.state_fits(group["params"], self.state)

    def _run_closure(self, closure: Closure | None) -> Any:
        """Let `closure`, if there is one, compute the gradients. Return the loss that it gives."""
        return None if closure is None else enable_grad(closure)()

    def _each_group(self, *names: str) -> Iterator[tuple[Group, Settings]]:
        """Each group, and its settings of these `names` as floats (a user may give a tensor)."""
        # This covers the caller's loop too: a run that diverges gives inf and NaN, and no warning.
        with np.errstate(all="ignore"):
            for group in self.param_groups:
                settings = Settings()
                for name in names:
                    setattr(settings, name, float(group[name]))
                yield group, settings

    def _each_parameter(self, group: Group) -> Iterator[tuple[Tensor, Array, Array]]:
        """Each parameter that has a gradient, its weights to edit in place, and that gradient."""
        for parameter in group["params"]:
            if (grad := parameter.grad) is not None:
                gradient = -grad.array if group["maximize"] else grad.array
                yield parameter, parameter.writable_array(), gradient

    def _remembered(self, parameter: Tensor, name: str, start: float = 0) -> Array:
        """The array in `parameter`'s state under `name`, to edit in place. It begins as `start`."""
        state, weights = self.state[parameter], parameter.array
        if (kept := state.get(name)) is None:
            kept = state[name] = T.wrap(np.full_like(weights, start))
        array = kept.writable_array()
        if array.shape != weights.shape or array.dtype != weights.dtype:
            raise InputError(
                f"the optimizer's {name} is {array.dtype} {array.shape} but its parameter is "
                f"{weights.dtype} {weights.shape}; make a new optimizer for a changed model"
            )
        return array

    def _count_step(self, parameter: Tensor) -> int:
        """Count one more step for this parameter, and return the count."""
        state = self.state[parameter]
        kept = state.get("step", 0)
        if not isinstance(kept, Tensor):  # the first step, or a checkpoint of an old PyTorch
            dtype = T.promote_types(T.get_default_dtype(), T.float32)  # float16 would stop at 2048
            kept = state["step"] = T.tensor(kept, dtype=dtype, device="cpu")
        counter = kept.writable_array()
        counter[()] = steps = int(counter) + 1
        return steps


def keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """An optimizer's default settings, from the `locals()` of its `__init__`."""
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}
