"""A module's state dict, and loading one: all of it, or none of it."""

import copy
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from tinygrad_cnn.engine import no_grad
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import describe
from tinygrad_cnn.nn.parameter import Uninitialized
from tinygrad_cnn.nn.registry import BUFFERS, Registering
from tinygrad_cnn.tensors import Tensor


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict(..., strict=False)` left out."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


class Saving(Registering):
    """Each module saves and loads its own entries, through the methods that PyTorch calls."""

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Any]:
        """Parameters and persistent buffers by dotted path. They share memory with the module.

        To save other values too, define `get_extra_state()` and `set_extra_state(state)`.
        """
        if destination is None:
            self._refuse_unregistered()
            destination = OrderedDict()
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._members("module"):
            child.state_dict(
                destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
            )
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy saved values in. On any mismatch, list them all and change nothing.

        With `strict=False`, missing and unexpected keys are returned and are no error.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict takes a dict of tensors, not {describe(state_dict)}")
        self._refuse_unregistered()
        modules = [module for _, module in self.named_modules()]
        if not any(map(_loads_in_its_own_way, modules)):
            _load(self, state_dict, strict, check_only=True)  # so a mismatch writes nothing at all
        with _undone_on_error(modules), no_grad():
            return _load(self, state_dict, strict, check_only=False)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """Add this module's own entries, without its children's."""
        for name, tensor in self._members("parameter") + self._members("buffer"):
            as_it_is = keep_vars or isinstance(tensor, Uninitialized)
            destination[prefix + name] = tensor if as_it_is else tensor.detach()
        if hasattr(type(self), "get_extra_state"):
            destination[prefix + "_extra_state"] = self.get_extra_state()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Take this module's own entries, and add what does not fit to the three lists."""
        tensors = self._members("parameter") + self._members("buffer")
        own = {prefix + name: tensor for name, tensor in tensors}
        if hasattr(type(self), "set_extra_state"):
            own[prefix + "_extra_state"] = None
        for key, target in own.items():
            if key not in state_dict:
                # Older checkpoints have no batch counters, and PyTorch loads them all the same.
                if strict and not key.endswith("num_batches_tracked"):
                    missing_keys.append(key)
            elif target is None:
                self.set_extra_state(state_dict[key])
            elif problem := _value_problem(key, target, state_dict[key]):
                error_msgs.append(problem)
            elif not (
                local_metadata.get("check_only") or isinstance(state_dict[key], Uninitialized)
            ):
                if isinstance(target, Uninitialized):
                    target.materialize(state_dict[key].shape)
                target.copy_(state_dict[key].to(target))
        children = {f"{prefix}{name}." for name, _ in self._members("module")}
        for key in state_dict if strict else ():
            if key.startswith(prefix) and key not in own and _branch(key, prefix) not in children:
                unexpected_keys.append(key)


def _loads_in_its_own_way(module: Saving) -> bool:
    overridden = type(module)._load_from_state_dict is not Saving._load_from_state_dict
    return overridden or hasattr(type(module), "set_extra_state")


def _branch(key: str, prefix: str) -> str:
    """The prefix of the child that `key` is for: "a.b." for the key "a.b.c.d" below "a."."""
    return key[: key.find(".", len(prefix)) + 1]


def _load(root: Any, saved: Mapping[str, Any], strict: bool, check_only: bool) -> IncompatibleKeys:
    keys = IncompatibleKeys([], [])
    problems: list[str] = []

    def visit(module: Saving, entries: dict[str, Any], prefix: str) -> None:
        options = {"check_only": check_only}
        module._load_from_state_dict(entries, prefix, options, True, *keys, problems)
        branches: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in entries.items():
            branches[_branch(key, prefix)][key] = value
        for name, child in module._members("module"):
            visit(child, branches[f"{prefix}{name}."], f"{prefix}{name}.")

    visit(root, {str(key): value for key, value in saved.items()}, "")
    if problems := (_key_problems(keys, saved) if strict else []) + problems:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}, which is unchanged:"
        raise InputError("\n\t".join([heading, *problems]))
    return keys


@contextmanager
def _undone_on_error(modules: list[Saving]) -> Iterator[None]:
    """If the block fails, put back the modules' extra states, tensors and attributes."""
    with ExitStack() as undo:  # it calls back in reverse order
        for module in modules:
            for held in (vars(module), *vars(module).values()):
                if type(held) in (dict, OrderedDict, defaultdict, list, set):
                    undo.callback(_refill, held, held.copy())
            for _, tensor in module._members("parameter", *BUFFERS):
                undo.callback(_refill, vars(tensor), vars(tensor).copy())
                undo.callback(_restore, tensor, type(tensor), tensor.data, tensor.data.clone())
        for module in modules:
            with suppress(Exception):  # there may be no extra state before the first load
                undo.callback(module.set_extra_state, copy.deepcopy(module.get_extra_state()))
        yield
        undo.pop_all()


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(contents)


def _restore(tensor: Tensor, kind: type[Tensor], data: Tensor, values: Tensor) -> None:
    tensor.__class__, tensor.data = kind, data  # a lazy layer's tensor may have changed both
    if not data.equal(values):
        data.copy_(values)


def _key_problems(keys: IncompatibleKeys, saved: Mapping[str, Any]) -> list[str]:
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in listed) + "."
        for kind, listed in zip(("Missing", "Unexpected"), keys, strict=True)
        if listed
    ]
    for key, value in saved.items():
        if isinstance(value, Mapping) and any(missing in value for missing in keys.missing_keys):
            problems.append(f"This is a whole checkpoint: pass checkpoint[{key!r}].")
    if any(f"module.{key}" in saved for key in keys.missing_keys):
        problems.append('It was saved from a parallel wrapper: remove "module." from each key.')
    return problems


def _value_problem(key: str, target: Tensor, value: Any) -> str | None:
    if not isinstance(value, Tensor):
        return f'"{key}" must be a Tensor, not {describe(value)}.'
    if isinstance(value, Uninitialized):
        lazy = isinstance(target, Uninitialized)
        return None if lazy else f'"{key}" was saved before its lazy layer had seen an input.'
    if isinstance(target, Uninitialized):
        shape, fits = target.pattern, target.accepts(value.shape)
    else:
        shape, fits = tuple(target.shape), target.shape == value.shape
    if fits:
        return None
    return (
        f"size mismatch for {key}: its shape is {tuple(value.shape)} in the checkpoint "
        f"and {shape} in the model."
    )
