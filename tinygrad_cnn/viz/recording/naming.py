"""Finds out what the user calls each tensor: from the model, a dict, or plain variables."""

import inspect
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import fields, is_dataclass
from types import FrameType
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.recording.records import Call, Value

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LONGEST_CONTAINER = 200  # a longer list holds data, not things with names
_MOST_MEMBERS = 10_000  # looked at in one scope


def tensors_in(output: Any) -> Iterator[Tensor]:
    """The tensors in lists, tuples, dicts and dataclasses, however deeply they are nested."""
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, Mapping):
        yield from tensors_in(output.values())
    elif is_dataclass(output):
        yield from tensors_in([getattr(output, field.name) for field in fields(output)])
    elif isinstance(output, list | tuple | set | ValuesView):
        for item in output:
            yield from tensors_in(item)


def named_tensors(source: Any) -> dict[str, Tensor]:
    """The parameters of a Module, or the tensors of a dict or of (name, tensor) pairs."""
    if isinstance(source, Module):
        source = Module.named_parameters(source)
    pairs = source.items() if isinstance(source, Mapping) else () if source is None else source
    pairs = list(pairs) if isinstance(pairs, Iterable) and not hasattr(pairs, "ndim") else [pairs]
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], Tensor)):
            got = pair[-1] if isinstance(pair, tuple) and pair else pair
            raise InputError(
                f"expected a Module or a dict of name -> tensor, but found a {type(got).__name__}"
                '; pass the model itself, or a dict such as {"w": w}'
            )
    return {str(name): tensor for name, tensor in pairs}


class Namer:
    """Collects names while a trace runs. `home` is the frame that holds the `with` block."""

    def __init__(self, source: Any) -> None:
        self.home: FrameType | None = None
        self.parameters = named_tensors(source)  # each is expected to get a gradient
        self._known = {id(t): (name, t) for name, t in reversed(self.parameters.items())}
        self._paths: dict[int, tuple[str, Any]] = {}  # by id(module); holding it keeps the id
        self._given: dict[Value, str] = {}
        self._outputs: dict[Value, str] = {}
        self._variables: dict[Value, tuple[int, str]] = {}  # rank 0 is the `with` block's own
        self._user_modules: set[str] = set()  # those whose code has run in the trace
        if isinstance(source, Module):
            self._adopt(source, "")

    def _adopt(self, model: Module, prefix: str) -> None:
        for path, module in Module.named_modules(model, prefix=prefix):
            self._paths.setdefault(id(module), (path, module))
        parameters = dict(Module.named_parameters(model, prefix))
        for name, tensor in (*parameters.items(), *Module.named_buffers(model, prefix)):
            if id(tensor) not in self._known:
                self._known[id(tensor)] = name, tensor
                if name in parameters:
                    self.parameters[name] = tensor

    def path_of(self, module: Any) -> str:
        """A Module's name. One from outside the model goes by its variable, or else its class."""
        if id(module) not in self._paths:
            names = (name for _, name, held in self._in_scope(True) if held is module)
            self._adopt(module, next(names, type(module).__name__))
        return self._paths[id(module)][0]

    def met(self, value: Value, tensor: Tensor) -> None:
        """Note the name that the model or the dict gives to a new input."""
        if id(tensor) in self._known:
            self._given[value] = self._known[id(tensor)][0]

    def returned(self, value: Value, call: Call) -> None:
        """Name a value after the first Module that returns it, as in conv1.out."""
        if call.path:
            self._outputs.setdefault(value, f"{call.path}.out")

    def read_variables(self, find: Callable[[Tensor], Value | None], in_containers: bool) -> None:
        """Note which variables hold recorded tensors now. The outermost, then first, name wins."""
        for rank, name, held in self._in_scope(in_containers):
            value = find(held) if isinstance(held, Tensor) else None
            if value and (value not in self._variables or rank < self._variables[value][0]):
                self._variables[value] = rank, name

    def _in_scope(self, in_containers: bool) -> Iterator[tuple[int, str, Any]]:
        """(rank, name, object) for the user's variables, from the `with` block inwards."""
        scopes = []
        frame = inspect.currentframe()
        while frame:
            module = frame.f_globals.get("__name__", "")
            if not module.startswith("tinygrad_cnn."):
                scopes.append(frame.f_locals)
                self._user_modules.add(module)
            frame = None if frame is self.home else frame.f_back
        scopes.reverse()
        if self.home and self.home.f_globals is not scopes[0]:
            scopes.append(self.home.f_globals)
        for level, scope in enumerate(scopes):
            variables = [pair for pair in list(scope.items()) if not _is_hidden(pair[0])]
            yield from ((2 * level, name, held) for name, held in variables)
            if in_containers:
                members = itertools.islice(self._members(variables), _MOST_MEMBERS)
                yield from ((2 * level + 1, name, held) for name, held in members)

    def _members(self, variables: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        """What lists, dicts and the user's own objects hold, such as layer[0].w, nearest first."""
        queue, seen = deque(variables), set()
        while queue:
            name, held = queue.popleft()
            if id(held) in seen:
                continue
            seen.add(id(held))
            members = []
            if type(held) in (list, tuple, dict) and len(held) <= _LONGEST_CONTAINER:
                pairs = held.items() if type(held) is dict else enumerate(held)
                members = [(f"{name}[{key!r}]", v) for key, v in pairs if type(key) in (str, int)]
            elif type(held).__module__ in self._user_modules:
                pairs = getattr(held, "__dict__", {}).items()
                members = [(f"{name}.{key}", v) for key, v in pairs if not _is_hidden(key)]
            yield from members
            queue += members

    def is_named(self, value: Value) -> bool:
        """Whether the user has a name for `value`."""
        return value in self._given or value in self._variables

    def names(self, values: Sequence[Value], fallback: Callable[[Value], str]) -> dict[Value, str]:
        """A different name for each of `values`. A name that comes again gets a subscript."""
        uses = Counter(self._variables[value][1] for value in values if value in self._variables)
        wanted = {}
        for value in values:
            rank, variable = self._variables.get(value, (0, ""))
            telling = variable if rank == 0 and uses[variable] == 1 else ""
            wanted[value] = self._given.get(value) or telling or self._outputs.get(value, variable)
        names: dict[Value, str] = {}
        counts: Counter[str] = Counter()
        # In the rules for tensors g is the upstream gradient, so the user's g becomes g₂.
        taken = set() if all(value.is_scalar for value in values) else {"g"}
        for value in sorted(values, key=lambda v: (v not in self._given, not wanted[v])):
            base = wanted[value] or fallback(value)
            while value not in names:
                counts[base] += 1
                plain = counts[base] == 1 and (wanted[value] or base != "t")
                name = base if plain else base + str(counts[base]).translate(_SUBSCRIPTS)
                if name not in taken:
                    taken.add(name)
                    names[value] = name
        return names


def _is_hidden(name: str) -> bool:
    """Whether a variable is private, a notebook's history, or one of Python's own temporaries."""
    return name.startswith(("_", ".", "@")) or name in ("self", "Out")
