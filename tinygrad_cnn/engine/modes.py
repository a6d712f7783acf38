"""Each thread's switches: whether ops are recorded, and who is watching them."""

import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any

import numpy as np


class Mode(threading.local):
    """The switches. Each thread sees its own."""

    def __init__(self) -> None:
        self.grad_enabled = True
        self.observers: tuple[Any, ...] = ()  # see `observers.py`
        # Calls that hooks have asked for, to be made once this backward has filled in `.grad`.
        self.after_backward: list[Callable[[], None]] = []
        # log(0) is -inf with no warning, as in PyTorch. Running each forward in this prepared
        # context costs a tenth of what `with np.errstate(...)` would.
        self.quietly = contextvars.Context()
        self.quietly.run(np.seterr, all="ignore")


mode = Mode()


def is_grad_enabled() -> bool:
    """Whether ops are being recorded: False inside `no_grad`."""
    return mode.grad_enabled


class GradMode(threading.local):
    """Turns recording on or off, in a `with` block or around a decorated function or generator."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.before: list[bool] = []

    def __enter__(self) -> None:
        self.before.append(mode.grad_enabled)
        mode.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = self.before.pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its caller does.
            generator = function(*args, **kwargs)
            resume, value = generator.send, None
            while True:
                try:
                    with self:
                        item = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = generator.send, (yield item)
                except BaseException as error:
                    resume, value = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return functools.wraps(function)(wrapper)


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record nothing: `with no_grad():`, `@no_grad()` or `@no_grad`."""
    return GradMode(False)(function) if function else GradMode(False)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record again, inside `no_grad`."""
    return GradMode(True)(function) if function else GradMode(True)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """`no_grad` by another name; `inference_mode(False)` records."""
    return no_grad(mode) if callable(mode) else GradMode(not mode)


class set_grad_enabled:
    """Switch recording at once. As a `with` block or a decorator, switch it back afterwards."""

    def __init__(self, mode: bool) -> None:
        self.enabled, self.before = bool(mode), is_grad_enabled()
        self.__enter__()

    def __enter__(self) -> None:
        mode.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = self.before

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        mode.grad_enabled = self.before
        return GradMode(self.enabled)(function)
