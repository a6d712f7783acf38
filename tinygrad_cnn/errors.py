"""The package's own exceptions, and the refusals that all its parts share."""

import math
from collections.abc import Iterable
from typing import Any


class InputError(ValueError, RuntimeError):
    """A bad shape, dtype, value or setting.

    PyTorch raises `RuntimeError` for some of these and `ValueError` for others; a program that
    catches either catches this.
    """


class GradientError(RuntimeError):
    """A gradient that cannot be computed, or an edit that would make one wrong."""


def one_of(name: str, value: Any, choices: Iterable[str]) -> Any:
    """Return `value`, if it is among `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def within(name: str, value: Any, least: float, most: float = math.inf) -> Any:
    """Return `value`, if it is from `least` to `most`. NaN never is."""
    if not least <= value <= most:
        span = f"at least {least}" if most == math.inf else f"between {least} and {most}"
        raise InputError(f"{name} must be {span}; got {value}")
    return value


def positive(name: str, value: Any) -> Any:
    """Return `value`, if it is above zero."""
    if value is None or not value > 0:
        raise InputError(f"{name} must be positive; got {value}")
    return value


def refuse_overrides(cls: type, *names: str, cure: str = "rename it or remove it") -> None:
    """Raise if `cls` defines one of `names`, which PyTorch would use and this package does not.

    Call it from `__init_subclass__`, so that the error points at the class's definition.
    """
    for name in names:
        if hasattr(cls, name):
            raise TypeError(f"{cls.__name__} defines {name}, which tinygrad_cnn never uses; {cure}")
