"""A tensor as text, in PyTorch's form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn.errors import one_of
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.methods.tracking import Tracking
from tinygrad_cnn.tensors.state import TensorT

PREFIX = "tensor("


@dataclass
class PrintOptions:
    precision: int = 4
    threshold: float = 1000  # with more elements than this, only the edges are shown
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None  # None: decided by the values


_PROFILES = {
    "default": PrintOptions(),
    "short": PrintOptions(precision=2, edgeitems=2),
    "full": PrintOptions(threshold=math.inf),
}
_options = PrintOptions()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. `profile` is "default", "short" or "full"."""
    if profile is not None:
        vars(_options).update(vars(_PROFILES[one_of("profile", profile, _PROFILES)]))
    given = zip(vars(_options), (precision, threshold, edgeitems, linewidth), strict=False)
    vars(_options).update({name: value for name, value in given if value is not None})
    _options.sci_mode = sci_mode


def _number_format(shown: Array) -> tuple[Callable[[Any], str], int]:
    """One way of writing all the numbers, and the width to pad them to."""
    if shown.dtype.kind != "f":
        return str, max(len(str(value)) for value in shown.ravel().tolist())
    values = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
    whole = bool((values == np.ceil(values)).all())
    scientific = _options.sci_mode
    if scientific is None and values.size:
        low, high = float(np.abs(values).min()), float(np.abs(values).max())
        scientific = high / low > 1000 or high > 1e8 or low < 1e-4

    def write(value: float) -> str:
        if whole and not scientific:
            return f"{value:.0f}" + "." * math.isfinite(value)
        return f"{value:.{_options.precision}{'e' if scientific else 'f'}}"

    return write, max(map(len, map(write, values.tolist())), default=1)


def _nested(shown: Any, cut: list[bool], indent: int, write: Any, width: int) -> str:
    """Nested lists in brackets, with `...` in the middle of each axis that was `cut`."""
    if not cut:
        return write(shown).rjust(width)
    items = [_nested(item, cut[1:], indent + 1, write, width) for item in shown]
    if cut[0]:
        items.insert(_options.edgeitems, " ..." if len(cut) == 1 else "...")
    if len(cut) == 1:
        per_line = max(1, (_options.linewidth - indent) // (width + 2))
        items = [", ".join(items[i : i + per_line]) for i in range(0, len(items), per_line)]
    return "[" + ("," + "\n" * max(len(cut) - 1, 1) + " " * (indent + 1)).join(items) + "]"


def _values(array: Array) -> str:
    edge = _options.edgeitems
    cut = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for axis, size in enumerate(array.shape):
        if cut[axis]:
            array = array[(slice(None),) * axis + ([*range(edge), *range(size - edge, size)],)]
    shown = devices.on_host(array)
    return _nested(shown.tolist(), cut, len(PREFIX), *_number_format(shown))


class Printing(Tracking[TensorT]):
    """`print(x)` and `f"{x:.2f}"`."""

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if not self.ndim else object.__format__(self, spec)

    def __repr__(self) -> str:
        array, notes = self.array, []
        if self.device is not devices.get_default_device():
            notes.append(f"device='{self.device}'")
        if not array.size and array.ndim != 1:
            notes.append(f"size={array.shape}")
        evident = [dtypes.get_default_dtype(), *([dtypes.int64, dtypes.bool] if array.size else [])]
        if self.dtype not in evident:
            notes.append(f"dtype={self.dtype}")
        if self.grad_fn:
            notes.append(f"grad_fn=<{self.grad_fn.name()}>")
        elif self.requires_grad:
            notes.append("requires_grad=True")

        text = PREFIX + (_values(array) if array.size else "[]")
        used = len(text) - text.rfind("\n") + 1
        for note in notes:
            if used + len(note) + 2 > _options.linewidth:
                text, used = f"{text},\n{' ' * len(PREFIX)}{note}", len(PREFIX) + len(note)
            else:
                text, used = f"{text}, {note}", used + len(note) + 2
        return text + ")"
