"""Checks anything that runs on Tensors: a Function's `apply`, an op, a layer or a function."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd.verifying.slopes import random_upstream
from tinygrad_cnn.autograd.verifying.subject import Subject, argument_names, on_tape
from tinygrad_cnn.autograd.verifying.verdicts import Verdict, judge, not_checked
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor


def is_float(value: Any) -> bool:
    """Whether `value` is a tensor that could have a gradient."""
    return isinstance(value, Tensor) and value.is_floating_point()


def check_tensors(function: Any, inputs: Sequence[Any]) -> list[Verdict]:
    """A verdict for each floating-point input, and for each parameter of a layer."""
    values = [T.tensor(value) if isinstance(value, np.ndarray) else value for value in inputs]
    # Numbers and integer tensors are settings, unless there is nothing else to differentiate.
    for kind in () if isinstance(function, Module) else (float, Tensor):
        if not any(map(is_float, values)):
            values = [T.as_tensor(v, dtype=T.float64) if isinstance(v, kind) else v for v in values]
    given = dict(zip(argument_names(function, len(inputs)), values, strict=True))
    floats = [name for name, value in given.items() if is_float(value)]
    asked = [name for name in floats if given[name].requires_grad]
    if not floats and not isinstance(function, Module):
        raise InputError("check needs a floating-point input: pass tensors or NumPy arrays")
    subject = subject_of(function, given, asked or floats)

    upstream = random_upstream(subject.forward(subject.point).shape)
    skipped = {}
    for name in subject.point:
        if name not in asked and subject.backward(subject.point, upstream, name) is None:
            unwanted = asked and name in given
            reason = "requires_grad is False" if unwanted else "the backward gives it no gradient"
            skipped[name] = not_checked(name, reason)
    judged = {v.name: v for v in judge(subject, [n for n in subject.point if n not in skipped])}
    return [(judged | skipped)[name] for name in subject.point]


def subject_of(function: Any, given: dict[str, Any], wanted: list[str]) -> Subject:
    """The call on copies of the `given` arguments, in float64 if `function` can take that."""
    subject = _on_copies(function, given, wanted, T.float64)
    try:
        output = subject.forward(subject.point)
        for name in wanted:
            subject.backward(subject.point, random_upstream(output.shape), name)
    except Exception:  # such as from a float32 weight of its own. Any other fault will come again
        return _on_copies(function, given, wanted, T.float32)
    return subject


def _on_copies(function: Any, given: dict[str, Any], wanted: list[str], dtype: Any) -> Subject:
    leaves = {
        name: value.detach().to(dtype, copy=True).requires_grad_(name in wanted)
        for name, value in given.items()
        if is_float(value)
    }
    if isinstance(function, Module):
        function = copy.deepcopy(function).to(dtype)
        leaves |= {name: p for name, p in function.named_parameters() if name not in given}

    def run() -> Any:
        args = [leaves[name] if name in leaves else fresh(value) for name, value in given.items()]
        if isinstance(function, Module):  # it may start with ReLU(inplace=True)
            args = [arg.clone() if is_float(arg) else arg for arg in args]
        return function(*args)

    return on_tape(run, leaves)


def fresh(setting: Any) -> Any:
    """A copy of a setting that a call may change, such as batch norm's dict of running means."""
    generator = np.random.Generator | np.random.RandomState | T.Generator
    changeable = dict | list | np.ndarray | Tensor | Module | generator
    return copy.deepcopy(setting) if isinstance(setting, changeable) else setting
