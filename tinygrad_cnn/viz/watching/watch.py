"""`watch`: follow a training run, and then print it, draw it or ask what went wrong."""

import html
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tinygrad_cnn.engine import Observer, observing
from tinygrad_cnn.viz.rendering import FilePath, target, write
from tinygrad_cnn.viz.telling.diagnosis import Finding


class Watch(Observer):
    """All that was trained inside `with watch() as w:`."""

    def __init__(self, model: Any = None) -> None:
        self.reported = False
        self._passes = 0
        self._block = ExitStack()

    def __enter__(self) -> Self:
        self._block.enter_context(observing(self))
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._block.close()
        if kind:
            print(self, file=sys.stderr)
            self.reported = True

    def backward_started(self, seeds: Any) -> None:
        """Count a backward pass."""
        self._passes += 1

    def diagnose(self) -> list[Finding]:
        """The findings, with causes first."""
        return []

    def __str__(self) -> str:
        return f"Watched {self._passes} steps."

    def save(self, path: FilePath) -> Path:
        """Write the report as a page."""
        return write(target(path, ("html",))[0], f"<pre>{html.escape(str(self))}</pre>".encode())


def watch(model: Any = None) -> Watch:
    """Follow the training inside the `with` block."""
    return Watch(model)
