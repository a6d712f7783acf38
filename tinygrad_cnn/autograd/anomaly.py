"""Stops the backward pass at the first NaN, and says which line's op made it."""

import sys
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tinygrad_cnn.engine import Node, Observer, Op, mode
from tinygrad_cnn.engine.sums import whole
from tinygrad_cnn.errors import GradientError

_OURS = tuple(
    str(folder / "_")[:-1] for folder in (Path(__file__).parents[1], Path(np.__path__[0]))
)


def user_frame() -> FrameType:
    """The innermost call that is outside this package and NumPy, or else the outermost."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return frame


def source_line() -> tuple[str, int]:
    """The user's file and line that led to the current call."""
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


class _Detector(Observer):
    def __init__(self) -> None:
        self.origins: WeakKeyDictionary[Node, tuple[str, int]] = WeakKeyDictionary()

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        if result.node:
            self.origins[result.node] = source_line()

    def flowed(self, node: Node, position: int, gradient: Any) -> None:
        gradient = whole(gradient)
        if np.isnan(getattr(gradient, "array", gradient)).any():
            origin = self.origins.get(node)
            where = f' (its forward ran in "{origin[0]}", line {origin[1]})' if origin else ""
            raise GradientError(f"the gradient of {node.name} returned nan values{where}")


def _switch(detectors: tuple[Observer, ...]) -> tuple[Observer, ...]:
    """Put `detectors` in place of this thread's current ones, and return those."""
    before = tuple(other for other in mode.observers if isinstance(other, _Detector))
    mode.observers = tuple(other for other in mode.observers if other not in before) + detectors
    return before


class set_detect_anomaly:
    """Switch detection on or off at once; as a `with` block, switch it back afterwards."""

    def __init__(self, mode: bool) -> None:
        self.before = _switch((_Detector(),) if mode else ())

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(self.before)


class detect_anomaly(set_detect_anomaly):
    """Inside this `with` block, a backward pass that makes a NaN raises."""

    def __init__(self) -> None:
        pass

    def __enter__(self) -> None:
        super().__init__(True)
