"""What other packages expect of a module named `torch`, and this package has only in that role."""

import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any, NoReturn

from tinygrad_cnn import nn
from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.tensors import Tensor

# The releases whose behaviour this package follows.
TORCH_VERSION, TORCHVISION_VERSION = "2.13.0", "0.28.0"


def add(torch: Any, torchvision: Any) -> None:
    """Add the names to this package and its `vision`."""
    label = f"+tinygrad.cnn.{torch.__version__}"
    torch.__version__ = Version(TORCH_VERSION + label)
    torchvision.__version__ = TORCHVISION_VERSION + label
    _add_module("torch.version", __version__=str(torch.__version__), cuda=None, hip=None)

    torch.torch = torch  # some notebooks write `torch.torch.nn`, which PyTorch happens to allow
    vars(torch.nn.modules).update(
        {name: getattr(nn, name) for name in nn.__all__ if name[0].isupper()}
    )
    _add_module("torch.nn.modules.utils", _pair=_pair)

    # torchinfo names these three, but only to compare other things with them.
    _add_module("torch.jit", ScriptModule=_unsupported("ScriptModule"))
    torch.nn.MultiheadAttention = _unsupported("MultiheadAttention")
    torch.bfloat16 = _unsupported("bfloat16")

    # tensorboardX knows a tensor by the word "torch" in `str(type(x))`. This file has that word in
    # its name and holds both classes, so their pickles also load where there is no launcher.
    Tensor.__module__ = Parameter.__module__ = __name__


class Version(str):
    """Text that is ordered by its numbers, as PyTorch's version is: "2.13.0" > "2.9" > (1, 12)."""

    def __lt__(self, other: Any) -> bool:
        return _numbers(self) < _numbers(other)

    def __gt__(self, other: Any) -> bool:
        return _numbers(self) > _numbers(other)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other


def _numbers(version: Any) -> list[int]:
    """[major, minor, patch], from text or a tuple."""
    found = re.findall(r"\d+", re.split("[+a-z]", str(version))[0])
    return [*map(int, found), 0, 0, 0][:3]


def _pair(value: Any) -> tuple[Any, ...]:
    """(value, value), unless it is already several values."""
    return tuple(value) if isinstance(value, Iterable) else (value, value)


def _add_module(name: str, **contents: Any) -> None:
    def lacks(attribute: str) -> NoReturn:
        raise AttributeError(
            f"tinygrad_cnn has no {name}.{attribute}; docs/api/ lists what is supported"
        )

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __getattr__=lacks)
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, module)


def _unsupported(name: str) -> type:
    """A class that can be named, but has no instances."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"tinygrad_cnn does not support {name}; that needs PyTorch")

    return type(name, (), {"__new__": refuse})
