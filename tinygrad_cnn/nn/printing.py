"""What `print(module)` shows."""

import textwrap
from typing import ClassVar

from tinygrad_cnn.nn.registry import Registering


class Printing(Registering):
    """The class's name, then its settings and its children in brackets."""

    _shown: ClassVar[tuple[str, ...]] = ()  # the attributes that `extra_repr` lists

    def extra_repr(self) -> str:
        """The settings to print, such as "in_features=4, out_features=2"."""
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._shown)

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        body, children = self.extra_repr(), self._child_lines()
        if children or "\n" in body:
            body = "\n" + textwrap.indent("\n".join(filter(None, [body, *children])), "  ") + "\n"
        return f"{self._get_name()}({body})"
