"""Modules that hold other modules, or parameters, in a list or a dict."""

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar, Self

from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.parameter import Parameter
from tinygrad_cnn.nn.registry import Registry, Role
from tinygrad_cnn.tensors import Tensor


class _Container(Module):
    _role: ClassVar[Role] = "module"
    _never_used = {"_get_item_by_idx _get_abs_string_index _key_to_attr": "override __getitem__"}

    @cached_property
    def _entry_names(self) -> list[str]:
        """Kept up to date below, so that `len`, `append` and indexing need no search."""
        return list(self._entries)

    def _set_member(self, name: str, value: Any, role: Role) -> None:
        listed = vars(self).get("_roles", {}).get(name) == self._role
        super()._set_member(name, value, role)
        if role == self._role and not listed and "_entry_names" in vars(self):
            self._entry_names.append(name)
        elif role != self._role:
            vars(self).pop("_entry_names", None)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        vars(self).pop("_entry_names", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_entry_names"}

    @property
    def _entries(self) -> Registry:
        return Registry(self, self._role)

    def _put(self, name: str, entry: Any) -> None:
        if self._role == "module":
            self.add_module(name, entry)
        else:
            plain = isinstance(entry, Tensor) and not isinstance(entry, Parameter)
            self.register_parameter(name, Parameter(entry) if plain else entry)

    def __len__(self) -> int:
        return len(self._entry_names)

    def _child_lines(self) -> list[str]:
        if self._role == "module":
            return super()._child_lines()
        return [
            f"({name}): Parameter containing: [{p.dtype} of size {'x'.join(map(str, p.shape))}]"
            for name, p in self._members("parameter")
        ]


class _List(_Container):
    """Entries in order, named "0", "1", ... unless they were given names."""

    def __iter__(self) -> Iterator[Any]:
        return iter([*map(vars(self).__getitem__, self._entry_names)])

    def _name_at(self, index: int) -> str:
        names = self._entry_names
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"index {index} is out of range for {len(names)} entries")
        return names[index]

    def _add(self, entries: Iterable[Any]) -> Self:
        number = len(self._entry_names)
        for entry in list(entries):
            while str(number) in self._roles:  # a slice keeps its names, so one may be taken
                number += 1
            self._put(str(number), entry)
        return self

    def _like(self, entries: Iterable[Any]) -> Self:
        return type(self)(entries)  # type: ignore[call-arg]

    def _renumber(self, entries: list[Any]) -> None:
        for name in self._entries:
            delattr(self, name)
        self._add(entries)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._like(list(self)[index])
        return vars(self)[self._name_at(index)]

    def __setitem__(self, index: int, entry: Any) -> None:
        self._put(self._name_at(index), entry)

    def __delitem__(self, index: int | slice) -> None:
        entries = list(self)
        del entries[index]
        self._renumber(entries)

    def __add__(self, other: Iterable[Any]) -> Self:
        return self._like([*self, *other])

    def __iadd__(self, other: Iterable[Any]) -> Self:
        return self.extend(other)

    def append(self, entry: Any) -> Self:
        """Add an entry at the end."""
        return self._add([entry])

    def extend(self, entries: Iterable[Any]) -> Self:
        """Add entries at the end."""
        return self._add(entries)

    def insert(self, index: int, entry: Any) -> Self:
        """Add an entry before `index`, and number them all again."""
        entries = list(self._add([entry]))
        entries.insert(index, entries.pop())
        self._renumber(entries)
        return self

    def pop(self, key: int | slice) -> Any:
        """Remove and return the entry at an index, or the entries in a slice."""
        entry = self[key]
        del self[key]
        return entry


class Sequential(_List):
    """Layers applied one after another. Pass them loose, or in a dict to name them."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, layer in args[0].items():
                self.add_module(name, layer)
        elif len(args) == 1 and isinstance(args[0], list | tuple):
            raise TypeError("Sequential takes its layers loose: write Sequential(*layers)")
        else:
            self._add(args)

    def _like(self, entries: Iterable[Any]) -> Any:
        return Sequential(*entries)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(self._entries.items())[index]))
        return super().__getitem__(index)

    def extend(self, entries: Iterable[Any]) -> Self:
        """`append` each of the layers."""
        for layer in list(entries):
            self.append(layer)
        return self

    def forward(self, input: Any) -> Tensor:
        """Give `input` to the first layer, and each layer's output to the next."""
        for layer in self:
            input = layer(input)
        return input


class DataParallel(Module):
    """Runs `module` as it is, which is what PyTorch's does with one device."""

    _never_used = {"scatter gather replicate parallel_apply": "it runs on one device only"}

    def __init__(self, module: Module, device_ids: Sequence[Any] | None = None) -> None:
        super().__init__()
        if device_ids is not None and len(device_ids) > 1:
            raise NotImplementedError(
                f"DataParallel runs on one device, not {list(device_ids)}; "
                "for more, use nn.parallel.DistributedDataParallel"
            )
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the wrapped module."""
        return self.module(*args, **kwargs)


class ModuleList(_List):
    """A list whose layers are registered, so that they are trained, moved and saved."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(modules or ())

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, run in groupby(map(repr, self)):
            count = len(list(run))
            label = f"({first}):" if count == 1 else f"({first}-{first + count - 1}): {count} x"
            lines.append(f"{label} {text}")
            first += count
        return lines


class ParameterList(_List):
    """A list of registered parameters. Plain tensors become `Parameter`s."""

    _role = "parameter"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)


class _Dict(_Container):
    """Entries by name, in the order in which they were added."""

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __setitem__(self, key: str, entry: Any) -> None:
        self._put(key, entry)

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._entries.keys()

    def values(self) -> ValuesView[Any]:
        """The entries."""
        return self._entries.values()

    def items(self) -> ItemsView[str, Any]:
        """The (name, entry) pairs."""
        return self._entries.items()

    def pop(self, key: str) -> Any:
        """Remove and return the entry called `key`."""
        return self._entries.pop(key)

    def clear(self) -> None:
        """Remove every entry."""
        for key in self._entries:
            delattr(self, key)

    def update(self, entries: Any) -> None:
        """Add or replace entries, from a dict or from (name, entry) pairs."""
        for key, entry in dict(entries).items():
            self[key] = entry


class ModuleDict(_Dict):
    """A dict whose layers are registered, so that they are trained, moved and saved."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        self.update(modules or {})


class ParameterDict(_Dict):
    """A dict of registered parameters. Plain tensors become `Parameter`s."""

    _role = "parameter"

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(parameters or {})

    def update(self, entries: Any) -> None:
        """Add or replace entries. A plain dict's keys are sorted first, as PyTorch sorts them."""
        super().update(sorted(entries.items()) if type(entries) is dict else entries)
