"""An optimizer's state dict, in PyTorch's layout: a number stands for each parameter."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor

# Settings that checkpoints from older versions of PyTorch lack.
_NEWER = {"foreach", "fused", "maximize", "capturable", "differentiable", "decoupled_weight_decay"}


def pack(state: Mapping[Any, Any], groups: list[dict[str, Any]]) -> dict[str, Any]:
    """The state dict. It shares its tensors with `state`."""
    numbers = {p: number for number, p in enumerate(p for group in groups for p in group["params"])}
    return {
        "state": {numbers.get(key, key): values for key, values in state.items()},
        "param_groups": [g | {"params": [numbers[p] for p in g["params"]]} for g in groups],
    }


def unpack(state_dict: Mapping[str, Any], groups: list[dict[str, Any]]) -> dict[str, Any]:
    """A copy of a state dict, with the parameters of `groups` in place of their numbers."""
    if not {"state", "param_groups"} <= state_dict.keys():
        raise InputError(f"this is no optimizer's state dict: its keys are {list(state_dict)}")
    saved = deepcopy(list(state_dict["param_groups"]))
    theirs, ours = ([len(group["params"]) for group in each] for each in (saved, groups))
    if theirs != ours:
        raise InputError(
            f"the saved groups hold {theirs} parameters but this optimizer's hold {ours}"
        )
    parameters: dict[int, Tensor] = {}
    for group, own in zip(saved, groups, strict=True):
        parameters.update(zip(group["params"], own["params"], strict=True))
        group["params"] = own["params"]
        if "param_names" in own:
            group.setdefault("param_names", own["param_names"])

    state: dict[Any, Any] = defaultdict(dict)
    for key, values in state_dict["state"].items():
        if key in parameters:
            state[parameters[key]] = _restored(values, parameters[key])
        else:
            state[key] = deepcopy(values)
    return {"state": state, "param_groups": saved}


def _restored(saved: Mapping[str, Any], parameter: Tensor) -> dict[str, Any]:
    """A copy of one parameter's saved state, on its device and in its dtype."""
    state = deepcopy(dict(saved))
    for name, value in state.items():
        if isinstance(value, Tensor) and name != "step":
            dtype = parameter.dtype if value.is_floating_point() else value.dtype
            state[name] = value.to(parameter.device, dtype)
    return state


def complete(name: str, group: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Give a loaded group the newer settings. If it lacks others, it is not this optimizer's."""
    if missing := defaults.keys() - group.keys() - _NEWER:
        raise InputError(
            f"the saved state has no {sorted(missing)}; it comes from another optimizer than {name}"
        )
    group.update(defaults | group)
