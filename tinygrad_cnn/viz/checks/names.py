"""Names for layers and parameters, and notes on objects, none of which keeps its object alive."""

import sys
import weakref
from typing import Any, Generic, NamedTuple, TypeVar

from tinygrad_cnn.autograd.anomaly import user_frame
from tinygrad_cnn.nn import Module

Note = TypeVar("Note")


class Notes(Generic[Note]):
    """A dict by identity, whose entries go when their objects do. Tensors can be its keys."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, Note]] = {}

    def __setitem__(self, thing: Any, note: Note) -> None:
        key, entries = id(thing), self._entries
        entries[key] = weakref.ref(thing, lambda _: entries.pop(key, None)), note

    def get(self, thing: Any) -> Note | None:
        """The note on `thing`, if there is one."""
        entry = self._entries.get(id(thing))
        return entry and entry[1]


class Name(NamedTuple):
    """Where a layer or a parameter belongs."""

    model: str
    path: str  # such as "fc1.weight"

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class Names(Notes[Name]):
    """The names of all in the models that have run. `model` is one to begin with."""

    def __init__(self, model: Any = None) -> None:
        super().__init__()
        self.running: list[Module] = []  # the modules inside their `forward`, outermost first
        if isinstance(model, Module):
            self._adopt(model)

    def enter(self, module: Module) -> bool:
        """Note the start of a module's call, and return whether it is new."""
        self.running.append(module)
        if self.get(module):
            return False
        owner = self.running[0] if len(self.running) > 1 else caller()
        self._adopt(module if owner is None else owner)
        if not self.get(module):  # it is no attribute of the model that calls it
            self._adopt(module)
        return True

    def leave(self) -> None:
        """Note the end of a module's call."""
        del self.running[-1:]

    def of(self, tensor: Any) -> str:
        """A parameter's name, or else its shape."""
        return str(self.get(tensor) or f"the tensor of shape {tensor.array.shape}")

    def _adopt(self, model: Module) -> None:
        variables = (name for name, held in user_frame().f_globals.items() if held is model)
        title = next((name for name in variables if name[0] != "_"), type(model).__name__)
        for path, module in Module.named_modules(model):
            self[module] = Name(title, path)
            for name, parameter in Module.named_parameters(module, path, recurse=False):
                self[parameter] = Name(title, name)


def caller(method: str | None = None) -> Module | None:
    """The model whose method, such as `encode`, is calling the module that is about to run."""
    frame: Any = sys._getframe()
    while frame and frame.f_code is not Module.__call__.__code__:
        frame = frame.f_back
    frame = frame and frame.f_back
    # To read a function's variables keeps their values alive until it returns, so be sparing.
    is_method = frame and frame.f_code.co_varnames[:1] == ("self",)
    if is_method and method in (None, frame.f_code.co_name):
        return model if isinstance(model := frame.f_locals.get("self"), Module) else None
    return None
