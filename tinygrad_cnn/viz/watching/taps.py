"""Events that the engine does not report. They are tapped only while a watch is open."""

import contextvars
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from tinygrad_cnn.engine import Observer, mode
from tinygrad_cnn.optim import Optimizer
from tinygrad_cnn.tensors import Tensor

Method = TypeVar("Method", bound=Callable[..., None])


class Listener(Observer):
    """An observer that also hears of optimizers, and of values that leave the tape."""

    sees_assignments = False

    def __init__(self) -> None:
        self.failure = ""  # the error that stopped it
        self.busy = False
        self.quietly = contextvars.Context()  # NaN is an ordinary subject here
        self.quietly.run(np.seterr, all="ignore")

    def consulted(self, optimizer: Optimizer, stepping: bool) -> None:
        """An optimizer is in use. With `stepping`, its `step` is about to be called."""

    def taken(self, tensor: Tensor, result: Any) -> None:
        """`result` has the values of `tensor`, without their history."""


def guarded(method: Method) -> Method:
    """An error in this method of a `Listener` stops the listener, and never the user's program."""

    @functools.wraps(method)
    def call(self: Listener, *args: Any) -> None:
        if self.failure or self.busy:
            return
        try:
            self.busy = True
            self.quietly.run(method, self, *args)
        except Exception as error:
            self.failure = f"{type(error).__name__} in {method.__name__}: {error}"
        finally:
            self.busy = False

    return cast(Method, call)


def _listeners() -> list[Listener]:
    return [observer for observer in mode.observers if isinstance(observer, Listener)]


def _getattribute(optimizer: Optimizer, name: str) -> Any:
    """Every subclass inherits this, even one that is defined later and has its own `step`."""
    value = object.__getattribute__(optimizer, name)
    if name in ("step", "param_groups"):
        for listener in _listeners():
            listener.consulted(optimizer, name == "step")
    return value


def _tapped(name: str, position: int = 0) -> Callable[..., Any]:
    """A method of Tensor that also reports its argument at `position`."""
    method = getattr(Tensor, name)

    @functools.wraps(method)
    def tapped(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        if position < len(args) and isinstance(args[position], Tensor):
            for listener in _listeners():
                listener.taken(args[position], result)
        return result

    return tapped


# Each of these hides an inherited method, so deleting it brings that one back.
_TAPS: dict[tuple[type, str], Callable[..., Any]] = {
    (Optimizer, "__getattribute__"): _getattribute,
    (Tensor, "new_tensor"): _tapped("new_tensor", 1),
    **{(Tensor, name): _tapped(name) for name in ("detach", "item", "numpy", "tolist")},
}
_lock, _open = threading.Lock(), 0


@contextmanager
def tapping() -> Iterator[None]:
    """Keep the taps in place until the last such block, in any thread, has ended."""
    global _open
    with _lock:
        _open += 1
        for (owner, name), tap in _TAPS.items():
            setattr(owner, name, tap)
    try:
        yield
    finally:
        with _lock:
            _open -= 1
            for owner, name in () if _open else _TAPS:
                delattr(owner, name)
