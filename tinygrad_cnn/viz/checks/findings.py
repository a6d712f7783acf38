"""What a check reports, and the words for a place in the user's program."""

import linecache
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tinygrad_cnn.engine.formulas.text import legible

Line = tuple[str, int]  # a file, and a line of it


class Finding(NamedTuple):
    """One reason why a network does not learn. The docs list each `kind`."""

    kind: str
    brief: str  # for a card in a picture, or to mention it in another finding
    message: str
    value: Any = None  # the step of a trace that it is about

    def __str__(self) -> str:
        return legible(self.message)

    def __repr__(self) -> str:
        return f"Finding({self.kind!r}, {str(self)!r})"


def place(line: Line) -> str:
    """train.py, line 12: loss.backward(). In a notebook, the cell stands for the file."""
    file, number = line
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and shell.compile.format_code_name(file)
    code = linecache.getline(file, number).strip()
    return f"{' '.join(cell or [Path(file).name])}, line {number}" + f": {code}" * bool(code)


def listing(names: Sequence[str], most: int = 4) -> str:
    """a, b, c, d and 3 more."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
