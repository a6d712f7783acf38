"""What the optimizers and schedules refuse, and what they say."""

from collections.abc import Iterable, Mapping
from typing import Any

from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.nn.arguments import unsupported
from tinygrad_cnn.tensors import Tensor

_NEVER_NEGATIVE = {
    "lr", "lr_decay", "eps", "weight_decay", "momentum", "alpha", "rho", "initial_accumulator_value"
}  # fmt: skip


def as_groups(params: Iterable[Any]) -> list[dict[str, Any]]:
    """An optimizer's first argument as a list of groups. Plain tensors make one group."""
    if isinstance(params, Tensor) or not isinstance(params, Iterable):
        raise TypeError(
            f"an optimizer takes an iterable of tensors, not a {type(params).__name__}; "
            "pass model.parameters(), or a list such as [w, b]"
        )
    entries = _ordered(params)
    if not entries:
        raise InputError(
            "optimizer got an empty parameter list; assign the model's layers as attributes, "
            "and call model.parameters() anew for each optimizer"
        )
    return entries if isinstance(entries[0], dict) else [{"params": entries}]


def members(group: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """A group's "params", each only once, and their "param_names" if they came with names."""
    given, names = group["params"], {}
    for entry in [given] if isinstance(given, Tensor) else _ordered(given):
        name, parameter = entry if isinstance(entry, tuple) else (None, entry)
        if not isinstance(parameter, Tensor):
            raise TypeError(f"an optimizer takes tensors, not a {type(parameter).__name__}")
        if not parameter.is_leaf:
            raise InputError(
                "can't optimize a non-leaf Tensor, one computed from others; "
                "use x.detach().requires_grad_()"
            )
        names[parameter] = name
    named = {name is not None or "param_names" in group for name in names.values()}
    if len(named | {"param_names" in other for other in others[:1] if other["params"]}) > 1:
        raise InputError("give an optimizer all of its parameters with names, or all without")
    found = {"param_names": list(names.values())} if any(names.values()) else {}
    return {"params": list(names)} | found


def _ordered(params: Iterable[Any]) -> list[Any]:
    if isinstance(params, set):
        raise TypeError("pass parameters in a list: a set's order changes from run to run")
    return list(params)


def no_repeats(parameters: list[Tensor]) -> None:
    """Refuse a parameter that would be stepped twice."""
    if len(set(map(id, parameters))) < len(parameters):
        raise InputError("some parameters appear in more than one parameter group")


def only_group(name: str, group: dict[str, Any], groups: list[dict[str, Any]]) -> None:
    """Refuse a second group, for an optimizer that takes all its parameters as one vector."""
    if any(other is not group for other in groups):
        raise InputError(f"{name} moves all parameters together; pass one list, not groups")


def possible_settings(name: str, group: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """Refuse settings that make no sense for the optimizer called `name`."""
    unsupported(name, capturable=group.get("capturable"), differentiable=group["differentiable"])
    for setting in _NEVER_NEGATIVE & defaults.keys():
        within(f"{name}'s {setting}", group[setting], 0)


def state_fits(parameters: list[Tensor], state: Mapping[Tensor, Mapping[str, Any]]) -> None:
    """Refuse running averages that do not have their parameter's shape."""
    for parameter in parameters:
        for name, value in state.get(parameter, {}).items():
            if name != "step" and isinstance(value, Tensor) and value.shape != parameter.shape:
                raise InputError(
                    f"the saved {name} has shape {tuple(value.shape)} but its parameter has "
                    f"{tuple(parameter.shape)}; it comes from another model"
                )
