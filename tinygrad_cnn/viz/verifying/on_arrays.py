"""Checks a forward and a backward that are written in plain NumPy, as CS231n has them."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import random_upstream
from tinygrad_cnn.autograd.verifying.subject import (
    Point,
    Subject,
    argument_names,
    same_random_numbers,
)
from tinygrad_cnn.autograd.verifying.verdicts import Verdict, judge, not_checked
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.verifying.on_tensors import fresh

MAX_READINGS = 10


class Pair:
    """`out, cache = forward(*inputs)` and `dx, dw, … = backward(dout, cache)`.

    With no cache it is `backward(dout, *inputs)`, or a layer's `backward(dout)`. With no
    `backward`, it is `loss, dx, … = forward(*inputs)`.
    """

    def __init__(
        self,
        forward: Callable[..., Any],
        backward: Callable[..., Any] | None,
        inputs: Sequence[Any],
    ) -> None:
        self._forward, self._backward = forward, backward
        names = argument_names(forward, len(inputs))
        self.given = dict(zip(names, map(_as_array, inputs), strict=True))
        # Images from np.arange are to be differentiated, but labels must stay integers.
        arrays = {name: v for name, v in self.given.items() if isinstance(v, np.ndarray)}
        integers = {name: v for name, v in arrays.items() if v.dtype.kind in "iu"}
        tries = (itertools.combinations(integers, n) for n in range(len(integers) + 1))
        for chosen in itertools.chain(*tries) if integers else ():
            floats = {name: integers[name].astype(np.float64) for name in chosen}
            with suppress(TypeError, IndexError):
                self.gradients(floats, random_upstream(self.forward(floats).shape))
                self.given |= floats
                break

    def _call(self, point: Point) -> tuple[Array, list[Any], list[Any]]:
        """The output, what came with it, and the arguments."""
        args = [fresh(point.get(name, value)) for name, value in self.given.items()]
        returned = self._forward(*args)
        out, *rest = returned if isinstance(returned, tuple) else (returned,)
        if not _is_numbers(out):
            raise InputError(f"the forward must return an array first, but gave {out!r:.60}")
        out = np.array(out)
        return out if out.dtype.kind == "f" else out.astype(np.float64), rest, args

    def forward(self, point: Point) -> Array:
        """The output."""
        with same_random_numbers():
            return self._call(point)[0]

    def gradients(self, point: Point, upstream: Array) -> list[Array | None]:
        """All that the backward returns, after a forward of its own."""
        with same_random_numbers():
            _, rest, args = self._call(point)
            found, factor = rest, upstream
            if self._backward:
                found, factor = self._call_backward(upstream, rest, args)
        found = found if isinstance(found, tuple | list) else [found]
        if not all(g is None or _is_numbers(g) for g in found):
            kinds = ", ".join(type(g).__name__ for g in found)
            raise InputError(f"the backward must return an array or None for each input: {kinds}")
        return [g if g is None else np.array(g) * np.asarray(factor).item() for g in found]

    def _call_backward(self, upstream: Array, cache: list[Any], args: list[Any]) -> tuple[Any, Any]:
        """Its result, and the factor that is still to be applied."""
        assert self._backward is not None
        signature = inspect.signature(self._backward)
        dout = upstream.astype(np.float64)
        calls: list[tuple[tuple[Any, ...], Any]]
        calls = [((dout, *cache), 1)] if cache else [((dout, *args), 1), ((dout,), 1)]
        if upstream.size == 1:  # the backward of a loss may take no upstream gradient
            calls.append((tuple(cache), upstream))
        for call, factor in calls:
            try:
                signature.bind(*call)
            except TypeError:
                continue
            return self._backward(*call), factor
        expected = ", ".join(["dout", *(["cache"] if cache else self.given)])
        raise InputError(f"the backward takes {signature}, but check would pass it ({expected})")

    def readings(self) -> list[dict[str, int]]:
        """The likeliest ways to say which argument each gradient is for, as name -> position."""
        numbers = [name for name, value in self.given.items() if _is_numbers(value)]
        gradients = self.gradients({}, random_upstream(self.forward({}).shape))
        if len(gradients) == len(self.given):
            return [{name: i for i, name in enumerate(self.given) if name in numbers}]
        if not 0 < len(gradients) <= len(numbers):
            raise InputError(
                f"the backward returned {len(gradients)} gradients, for the inputs "
                f"{', '.join(numbers) or 'of which none holds numbers'}"
            )

        def doubt(names: tuple[str, ...]) -> tuple[int, int, int]:
            values = [self.given[name] for name in names]
            pairs = zip(values, gradients, strict=True)
            return (
                sum(g is not None and np.shape(value) != g.shape for value, g in pairs),
                sum(not isinstance(value, np.ndarray) for value in values),
                sum(np.asarray(value).dtype.kind != "f" for value in values),
            )

        ways = sorted(itertools.combinations(numbers, len(gradients)), key=doubt)
        likeliest = [names for names in ways[:MAX_READINGS] if doubt(names) == doubt(ways[0])]
        return [{name: i for i, name in enumerate(names)} for names in likeliest]

    def verdicts(self, reading: dict[str, int]) -> list[Verdict]:
        """A verdict for each argument that has a gradient, or is a floating-point array."""
        found = self.gradients({}, random_upstream(self.forward({}).shape))
        names = [name for name, position in reading.items() if found[position] is not None]
        floats = [name for name, value in self.given.items() if _is_floats(value)]
        point = {n: np.array(v, np.float64) for n, v in self.given.items() if n in names + floats}

        def backward(point: Point, upstream: Array, name: str) -> Array | None:
            return self.gradients(point, upstream)[reading[name]] if name in names else None

        judged = {v.name: v for v in judge(Subject(point, self.forward, backward), names)}
        return [judged.get(n) or not_checked(n, "the backward gives it no gradient") for n in point]


def _is_numbers(value: Any) -> bool:
    numeric = isinstance(value, np.ndarray | np.number | int | float)
    return numeric and np.asarray(value).dtype.kind in "fiu"


def _is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _as_array(value: Any) -> Any:
    value = value.numpy(force=True) if isinstance(value, Tensor) else value
    return value.astype(np.float64) if _is_floats(value) else value


def check_arrays(pair: Pair) -> list[Verdict]:
    """The verdicts, by the reading under which the fewest gradients are wrong."""
    tried = []
    for reading in pair.readings():
        verdicts = pair.verdicts(reading)
        tried.append((sum(verdict.status == "wrong" for verdict in verdicts), verdicts))
        if not tried[-1][0]:
            break
    return min(tried, key=lambda one: one[0])[1]
