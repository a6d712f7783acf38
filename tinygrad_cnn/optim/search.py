"""What `Newton`, `Genetic` and `AntColony` share: they try points, and keep the best.

A point is all the parameters as one float64 vector. Each try costs one call of the closure, which
only returns the loss: `optimizer.step(lambda: F.mse_loss(model(x), y))`.
"""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import no_grad
from tinygrad_cnn.errors import GradientError, InputError, within
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.optim import checks
from tinygrad_cnn.optim.optimizer import Closure, Group, Optimizer
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.tensors.dtypes import require_floating

TINY = (1e-30,)  # the range of a setting that must be above zero


def as_vector(tensors: Iterable[Tensor]) -> Array:
    """The tensors end to end, in float64 on the CPU."""
    return np.concatenate([on_host(t.array).ravel() for t in tensors], dtype=np.float64)


def move_to(parameters: list[Tensor], point: Array) -> None:
    """Write a vector back into the parameters."""
    start = 0
    for parameter in parameters:
        array = parameter.writable_array()
        part = point[start : start + array.size].reshape(array.shape)
        array[...] = array_module(array).asarray(part)
        start += array.size


@no_grad
def loss_at(point: Array, parameters: list[Tensor], closure: Closure) -> float:
    """Try one point. NaN counts as the worst of losses, so that it never wins a comparison."""
    move_to(parameters, point)
    loss = float(single_number(closure()))
    return math.inf if math.isnan(loss) else loss


def single_number(loss: Any) -> Any:
    """Return what the closure gave, if that is one number."""
    if loss is None or np.prod(getattr(loss, "shape", ())) != 1:
        got = "None" if loss is None else f"shape {tuple(loss.shape)}"
        raise InputError(f"the closure must return the loss, one number, but returned {got}")
    return loss


class SearchOptimizer(Optimizer):
    """Moves all the parameters at once. A subclass defines `_search`."""

    # Each setting's least value, and any greatest. A whole least value asks for a whole number.
    _ranges: ClassVar[dict[str, tuple[float, ...]]] = {}

    def _search(
        self, start: Array, parameters: list[Tensor], closure: Closure
    ) -> tuple[Array, float]:
        """Try points, and return the best with its loss. It is never worse than `start`."""
        raise NotImplementedError

    def step(self, closure: Closure | None = None) -> Tensor:
        """Leave the best point found in the parameters, and return its loss."""
        name = type(self).__name__
        if not callable(closure):
            raise TypeError(
                f"{name} tries several points in a step, so it needs a function that returns the "
                "loss, as in step(lambda: loss_fn(model(x), y))"
            )
        parameters = self._movable()
        best = as_vector(parameters)
        with np.errstate(over="ignore"):  # a wild try may not fit in float32; it then loses
            try:
                best, loss = self._search(best, parameters, closure)
            except GradientError as error:
                error.add_note(
                    f"{name}'s closure only returns the loss; it must not call backward()"
                )
                raise
            finally:  # also after Ctrl-C, which would otherwise leave a random try in the model
                move_to(parameters, best)
            return T.tensor(loss, dtype=parameters[0].dtype, device=parameters[0].device)

    def _movable(self) -> list[Tensor]:
        """Frozen parameters stay put. If none requires a gradient, all are numbers to tune."""
        parameters = self._parameters()
        return [parameter for parameter in parameters if parameter.requires_grad] or parameters

    def _check(self, group: Group) -> None:
        name = type(self).__name__
        checks.only_group(name, group, self.param_groups)
        for parameter in group["params"]:
            require_floating(name, parameter.dtype)
        if unknown := group.keys() - self.defaults.keys() - {"params", "param_names"}:
            raise InputError(f"{name} has no {sorted(unknown)}, only {sorted(self.defaults)}")
        for setting, limits in self._ranges.items():
            value = group[setting]
            if isinstance(limits[0], int) and not isinstance(value, Integral):
                raise InputError(f"{name}'s {setting} must be a whole number; got {value}")
            within(f"{name}'s {setting}", value, *limits)


class PopulationOptimizer(SearchOptimizer):
    """Keeps the best `population` points, breeds new ones from them, and needs no gradient.

    The first members lie around the starting point, with standard deviation `spread`. A subclass
    defines `_breed`.
    """

    _ranges = {"population": (2,), "spread": TINY}

    def _breed(self, members: Array, group: Group, random: np.random.Generator) -> Array:
        """New points to try, (count, n), from the members, (population, n), best first."""
        raise NotImplementedError

    def _search(
        self, start: Array, parameters: list[Tensor], closure: Closure
    ) -> tuple[Array, float]:
        def scored(points: Array) -> Array:
            return np.array([loss_at(point, parameters, closure) for point in points])

        group, kept = self.param_groups[0], self.state["population"]  # type: ignore[index]
        random = np.random.default_rng(T.default_generator.draw_seed())
        shape = (group["population"], start.size)
        if kept and kept["members"].shape == shape:
            members, losses = kept["members"].array.copy(), kept["losses"].array
        else:
            members, losses = random.normal(start, group["spread"], shape), None
        members[0] = start
        # Old losses hold only while the closure does: a new batch has them all measured again.
        now = scored(members[:1])
        if losses is None or now[0] != losses[0]:
            losses = np.concatenate([now, scored(members[1:])])

        children = self._breed(members[np.argsort(losses, kind="stable")], group, random)
        members = np.concatenate([members, children])
        losses = np.concatenate([losses, scored(children)])
        survivors = np.argsort(losses, kind="stable")[: group["population"]]
        if losses[survivors[0]] == math.inf:
            raise InputError(
                f"{type(self).__name__} got a NaN or infinite loss at every point that it tried; "
                "look for NaN in the data, or start from other parameters"
            )
        kept.update(members=T.wrap(members[survivors]), losses=T.wrap(losses[survivors]))
        return members[survivors[0]], losses[survivors[0]]
