"""An op is a forward on arrays and one gradient rule for each input.

    @op(a=lambda g, b: g * b, b=lambda g, a: g * a)
    def mul(a, b):
        return a * b

A rule turns `g`, the gradient at the op's output, into the gradient at one input. It is written
with operators and other ops, so it has three readings: on arrays it is the backward pass, on
Tensors it is itself recorded (derivatives of any order), and on symbols it is a formula.

After `g`, a rule's parameter names say what the forward pass must save for it:

    any forward parameter    its value
    <parameter>_shape        that parameter's shape alone
    out                      the forward's result
    the op's `extra`         a constant that the forward returns after its result
    position                 for a `*parameter`, which of its members the rule is asked about
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from operator import itemgetter
from typing import Any

import numpy as np
from numpy import ndarray  # quicker to reach than `np.ndarray`

from tinygrad_cnn.engine.modes import mode
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import may_overlap


class Operand:
    """Something other than an array that ops accept: a Tensor or a Symbol."""

    __slots__ = ()

    @staticmethod
    def _record(op: Op, args: tuple[Any, ...]) -> Any:
        raise NotImplementedError


class Op:
    """A differentiable function. `@op` makes one."""

    def __init__(
        self,
        forward: Callable[..., Any],
        rules: dict[str, Callable[..., Any]],
        notation: str | None = None,
        extra: str | None = None,
        view: bool = False,
    ) -> None:
        update_wrapper(self, forward, updated=())  # an untouched `__dict__` is quicker to read
        self.name: str = forward.__name__
        self.forward, self.notation, self.extra, self.view = forward, notation, extra, view
        signature = inspect.getfullargspec(forward)
        self.variadic = signature.varargs
        self.parameters = signature.args + ([self.variadic] if self.variadic else [])
        # A user's forward may return its input, as a gradient reversal does.
        self.may_alias = not (view or str(forward.__module__).startswith("tinygrad_cnn."))
        self.defaults = signature.defaults or ()
        # All that a rule may ask for. `values` lists them in this order.
        shapes = [f"{name}_shape" for name in self.parameters]
        self.names = ["g", "out", extra, self.variadic and "position", *self.parameters, *shapes]
        self.rules = {name: Rule(self, name, formula) for name, formula in rules.items()}
        self.rule_at: list[Any] = [self.rules.get(name) for name in self.parameters]
        self.reads_shapes = any(rule.reads.intersection(shapes) for rule in self.rules.values())

    def __call__(self, *args: Any) -> Any:
        """On Tensors, run and record. On arrays, only run. On Symbols, write the formula."""
        for arg in args:
            if isinstance(arg, Operand):
                return arg._record(self, args)
        return self.forward(*args)[0] if self.extra else self.forward(*args)

    def run(self, arrays: Sequence[Any]) -> tuple[Any, Any]:
        """The forward's result, as an array, and its extra. Errors name the op and its inputs."""
        try:
            out = mode.quietly.run(self.forward, *arrays)  # forward(*arrays), with no warnings
        except InputError:
            raise
        except (ValueError, TypeError, OverflowError) as error:
            given = [f"{a.dtype} of shape {a.shape}" for a in arrays if hasattr(a, "strides")]
            raise InputError(f"{self.name} cannot take {' and '.join(given)}: {error}") from None
        extra = None
        if self.extra:
            out, extra = out
        if type(out) is not ndarray and isinstance(out, np.generic):
            out = np.asarray(out)
        if self.may_alias and any(map(partial(may_overlap, out), arrays)):
            out = out.copy()
        return out, extra

    def values(self, g: Any, out: Any, extra: Any, args: Sequence[Any], shapes: Any) -> list[Any]:
        """What the rules read, lined up with `names`."""
        if self.variadic or self.defaults:
            args, shapes = self._one_for_each_parameter(args), self._one_for_each_parameter(shapes)
        return [g, out, extra, None, *args, *shapes]

    def gradient(self, position: int, values: list[Any]) -> Any:
        """Apply the rule for argument number `position` to the `values` that it asks for."""
        if self.variadic and position >= (last := len(self.parameters) - 1):
            values[self.names.index("position")] = position - last
            position = last
        rule = self.rule_at[position]
        formula, pick = rule.formula, rule.pick
        return formula(pick(values)) if rule.reads_one else formula(*pick(values))

    def _one_for_each_parameter(self, given: Sequence[Any]) -> list[Any]:
        count = len(self.parameters) - bool(self.variadic)
        left_out = self.defaults[len(given) - count :] if len(given) < count else ()
        return [*given[:count], *left_out, *([given[count:]] if self.variadic else [])]

    def parameter(self, position: int) -> str:
        """The name of the forward parameter that receives argument number `position`."""
        return self.parameters[position if position < len(self.parameters) else -1]

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class Rule:
    """The chain rule for one input of an op. The formula's parameter names say what it reads."""

    def __init__(self, op: Op, name: str, formula: Callable[..., Any]) -> None:
        if name not in op.parameters:
            raise TypeError(f"{op.name} has a rule for `{name}` but no such parameter")
        wanted = list(inspect.signature(formula).parameters)
        if unknown := [name for name in wanted if name not in op.names]:
            raise TypeError(
                f"{op.name}'s rule for `{name}` asks for {unknown}, "
                f"but can only have {list(filter(None, op.names))}"
            )
        if twice := [name for name in wanted if op.names.count(name) > 1]:
            raise TypeError(f"{twice} has a meaning of its own in a rule; rename it in {op.name}")
        self.formula, self.reads = formula, set(wanted)
        self.pick = itemgetter(*map(op.names.index, wanted))
        self.reads_one = len(wanted) == 1  # `pick` then gives that value, and no tuple


def op(
    *,
    notation: str | None = None,
    extra: str | None = None,
    view: bool = False,
    **rules: Callable[..., Any],
) -> Callable[[Callable[..., Any]], Op]:
    """Declare an op: decorate its forward, and name each rule after the input that it serves.

    A parameter with no rule is a constant. `notation` is how the op prints, such as
    `"{a} × {b}"`. With `extra="name"` the forward returns `(result, constant)`. With `view`,
    the result may share the memory of the first argument.
    """
    return lambda forward: Op(forward, rules, notation, extra, view)
