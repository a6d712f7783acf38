"""Bookkeeping for `Module`: which of its attributes are parameters, buffers and child modules."""

from collections.abc import ItemsView, Iterable, Iterator, MutableMapping
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias
from weakref import WeakValueDictionary

from tinygrad_cnn.errors import InputError, refuse_overrides
from tinygrad_cnn.nn.arguments import describe
from tinygrad_cnn.nn.parameter import Parameter
from tinygrad_cnn.tensors import Tensor

Role: TypeAlias = Literal["parameter", "buffer", "unsaved buffer", "module"]
BUFFERS: tuple[Role, ...] = ("buffer", "unsaved buffer")

_CONTAINERS = (list, tuple, set, dict)
# A list of layers shows itself in its first entries; a long history of losses is not read through.
_ENTRIES_SEARCHED = 64
# The modules that have children, by id. A layer has no other way to find the network that it is in.
_PARENTS: WeakValueDictionary[int, "Registering"] = WeakValueDictionary()


class Registering:
    """Every attribute is an ordinary one, so reading it costs nothing extra.

    `_roles` notes which of them are parameters, buffers and child modules.
    """

    _roles: dict[str, Role]

    # Names that PyTorch's class uses and this one does not, with what to do instead of them.
    _never_used: ClassVar[dict[str, str]] = {
        "_call_impl _wrapped_call_impl": "override __call__",
        "_named_members": "override named_parameters or named_buffers",
        "_get_backward_hooks _get_backward_pre_hooks": "use register_full_backward_hook",
        "_version": "checkpoints hold no versions, so look at their keys",
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Refuse an override that would have no effect."""
        super().__init_subclass__(**kwargs)
        for base in cls.__mro__:
            for names, cure in vars(base).get("_never_used", {}).items():
                refuse_overrides(cls, *names.split(), cure=cure)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a tensor to train. None keeps its place, as for a layer with no bias."""
        self._add_member(name, param, "parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained but moves with `to` and, if persistent, is saved."""
        self._add_member(name, tensor, "buffer" if persistent else "unsaved buffer")

    def add_module(self, name: str, module: "Registering | None") -> None:
        """Add a child module, as assigning it to the attribute `name` would."""
        self._add_member(name, module, "module")

    def register_module(self, name: str, module: "Registering | None") -> None:
        """Another name for `add_module`."""
        self.add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path, such as "fc.weight"."""
        return self._find(target, "parameter")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path, such as "bn.running_mean"."""
        return self._find(target, *BUFFERS)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._roles.pop(name, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A shallow copy has attributes of its own, so it needs its own record of them.
        vars(self).update(state, _roles=dict(state["_roles"]))
        _PARENTS[id(self)] = self

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @property
    def _modules(self) -> "Registry":
        return Registry(self, "module")

    @property
    def _parameters(self) -> "Registry":
        return Registry(self, "parameter")

    @property
    def _buffers(self) -> "Registry":
        return Registry(self, *BUFFERS)

    def _add_member(self, name: str, value: Any, role: Role) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a {role}'s name must be a string, not {name!r}")
        if not name or "." in name:
            raise KeyError(f'a {role}\'s name cannot be empty or hold a ".": {name!r}')
        if hasattr(self, name) and name not in self._roles:
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        self._set_member(name, value, role)

    def _set_member(self, name: str, value: Any, role: Role) -> None:
        if "_roles" not in vars(self):
            raise AttributeError(f"call super().__init__() before assigning {name!r}")
        kind = {"parameter": Parameter, "module": Registering}.get(role, Tensor)
        if value is not None and not isinstance(value, kind):
            wanted = "Module" if role == "module" else kind.__name__
            raise TypeError(f"the {role} {name!r} must be a {wanted}, not {describe(value)}")
        self._roles[name] = role
        vars(self)[name] = value
        if role == "module":
            _PARENTS[id(self)] = self

    def _members(self, *roles: Role, prefix: str = "") -> list[tuple[str, Any]]:
        """This module's own attributes that have one of `roles`, without those set to None."""
        dot, values = prefix and prefix + ".", vars(self)
        return [
            (dot + name, values[name])
            for name, role in self._roles.items()
            if role in roles and values[name] is not None
        ]

    def _named_tensors(
        self, roles: tuple[Role, ...], prefix: str = "", recurse: bool = True, once: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """The members of every module in the tree that have one of `roles`."""
        owners = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=once)
        found = (item for path, owner in owners for item in owner._members(*roles, prefix=path))
        return unique(found) if once else found

    def _find(self, target: str, *roles: Role) -> Any:
        path, _, name = target.rpartition(".")
        member = Registry(self.get_submodule(path), *roles).get(name)
        if member is None:
            raise AttributeError(f"{type(self).__name__} has no {roles[0]} {target!r}")
        return member

    def _refuse_unregistered(self) -> None:
        """Raise if a plain list keeps a layer that its owner's network would never train."""
        listed = [
            (f"{path or type(self).__name__}.{name}", owner, value, held)
            for path, owner in self.named_modules()
            for name, value in vars(owner).items()
            if isinstance(value, _CONTAINERS) and name not in ("_roles", "_hook_table")
            for held in _search(value, depth=2)
        ]
        known = _parameters_in(self) if listed else set()
        for place, owner, container, held in listed:
            if not _parameters_in(held) <= known:  # look further: this may be a part of a network
                known.update(*map(_parameters_in, _networks_with(owner)))
            if not _parameters_in(held) <= known:
                kind = "Parameter" if isinstance(held, Parameter) else "Module"
                raise InputError(
                    f"{place} keeps a {type(held).__name__} in a plain {type(container).__name__}, "
                    f"where it would never be trained or saved; use nn.{kind}List or nn.{kind}Dict"
                )


class Registry(MutableMapping[str, Any]):
    """A live, dict-like view of the attributes of `owner` that have one of `roles`."""

    def __init__(self, owner: Any, *roles: Role) -> None:
        self.owner, self.roles = owner, roles

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, role in self.owner._roles.items() if role in self.roles])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, name: str) -> Any:
        if self.owner._roles.get(name) not in self.roles:
            raise KeyError(name)
        return vars(self.owner)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        role = self.owner._roles[name] if name in self else self.roles[0]
        self.owner._add_member(name, value, role)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self.owner, name)

    def items(self) -> ItemsView[str, Any]:
        """The (name, member) pairs as they are now. Like a dict's, they can be reversed."""
        return dict(self).items()

    def __repr__(self) -> str:
        return repr(dict(self))


def unique(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Yield each object once, under its first name."""
    seen = set()
    for name, member in named:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member


def _parameters_in(held: Registering | Parameter) -> set[Parameter]:
    if isinstance(held, Parameter):
        return {held}
    return {parameter for _, parameter in held._named_tensors(("parameter",))}


def _networks_with(layer: Registering) -> Iterator[Registering]:
    for parent in list(_PARENTS.values()):
        if any(module is layer for _, module in parent.named_modules()):
            yield parent


def _search(container: Any, depth: int) -> Iterator[Registering | Parameter]:
    entries = container.values() if isinstance(container, dict) else container
    for entry in islice(entries, _ENTRIES_SEARCHED):
        if isinstance(entry, (Registering, Parameter)):
            yield entry
        elif depth and isinstance(entry, _CONTAINERS):
            yield from _search(entry, depth - 1)
