"""L-BFGS: Newton's direction, with the curvature guessed from the last steps and their gradients.

It follows Nocedal and Wright, Numerical Optimization, algorithms 7.4, 3.5 and 3.6. The limits, the
stopping tests and the names in the state are PyTorch's, so a saved run continues in either.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import enable_grad, no_grad
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.optim import checks
from tinygrad_cnn.optim.optimizer import Closure, Group, Optimizer, Params, State, keywords
from tinygrad_cnn.optim.search import move_to, single_number


class Trial(NamedTuple):
    """What the closure gave after a step of `length` along the direction."""

    length: float
    loss: float
    gradient: Array
    slope: float  # of the loss, along the direction


class LBFGS(Optimizer):
    """Up to `max_iter` moves in each `step(closure)`. The closure calls `backward()`, as for SGD.

    A move has the length `lr`, or the one that `line_search_fn="strong_wolfe"` finds. The state
    holds 2 · `history_size` copies of the parameters.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, keywords(locals()))

    def _check(self, group: Group) -> None:
        checks.only_group("LBFGS", group, self.param_groups)
        within("LBFGS's lr", float(group["lr"]), 0)
        within("LBFGS's history_size", group["history_size"], 1)
        if (search := group["line_search_fn"]) not in (None, "strong_wolfe"):
            raise InputError(f'line_search_fn is None or "strong_wolfe", not {search!r}')

    @no_grad
    def step(self, closure: Closure | None = None) -> Any:
        """Move until a limit or a tolerance is reached. Return the loss from before the moves."""
        if not callable(closure):
            raise TypeError(
                "LBFGS needs step(closure), which calls backward() and returns the loss"
            )
        [group] = self.param_groups
        parameters, state = group["params"], self.state[group["params"][0]]
        state.update({"func_evals": 0, "n_iter": 0} | state)
        last_call = state["func_evals"] + group["max_eval"]

        def measured() -> tuple[Any, Array]:
            loss = single_number(enable_grad(closure)())
            state["func_evals"] += 1
            if all(p.grad is None for p in parameters):
                raise InputError("LBFGS got no gradient; its closure must call backward()")
            grads = [T.zeros_like(p) if p.grad is None else p.grad for p in parameters]
            return loss, _joined(grads)

        def tried(length: float) -> Trial:
            move_to(parameters, start + length * direction)
            loss, gradient = measured()
            return Trial(length, float(loss), gradient, float(gradient @ direction))

        first_loss, gradient = measured()
        loss, tolerance = float(first_loss), group["tolerance_change"]
        with np.errstate(all="ignore"):
            for moves_left in reversed(range(group["max_iter"])):
                if np.abs(gradient).max() <= group["tolerance_grad"]:
                    break
                direction = _direction(state, gradient, group["history_size"])
                shrink = max(1.0, float(np.abs(gradient).sum())) if state["n_iter"] == 1 else 1
                length = float(group["lr"]) / shrink
                state.update(d=T.wrap(direction), prev_flat_grad=T.wrap(gradient))
                state.update(t=length, prev_loss=loss)
                here = Trial(0.0, loss, gradient, float(gradient @ direction))
                if here.slope > -tolerance:
                    break
                start, reach = _joined(parameters), float(np.abs(direction).max())
                if group["line_search_fn"]:
                    tries = last_call - state["func_evals"]
                    length, loss, gradient, _ = _search(tried, here, length, tries, 1e-9 / reach)
                    state["t"] = length
                if moves_left and not group["line_search_fn"]:
                    _, loss, gradient, _ = tried(length)
                else:
                    move_to(parameters, start + length * direction)
                stalled = abs(length) * reach <= tolerance or abs(loss - here.loss) < tolerance
                if stalled or state["func_evals"] >= last_call:
                    break
        return first_loss


def _joined(tensors: list[T.Tensor]) -> Array:
    return np.concatenate([tensor.array.ravel() for tensor in tensors])


def _direction(state: State, gradient: Array, history_size: int) -> Array:
    """−H⁻¹ gradient, for an H that turns each remembered step s into its change of gradient y."""
    state["n_iter"] += 1
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        return -gradient
    y, s = gradient - state["prev_flat_grad"].array, float(state["t"]) * state["d"].array
    if (curvature := float(y @ s)) > 1e-10:
        for name, new in ("old_dirs", T.wrap(y)), ("old_stps", T.wrap(s)), ("ro", 1 / curvature):
            state[name] = [*state[name], new][-history_size:]
        state["H_diag"] = curvature / float(y @ y)
    history = list(zip(state["old_dirs"], state["old_stps"], map(float, state["ro"]), strict=True))
    direction, shares = -gradient, []
    for y, s, ro in reversed(history):
        shares.append(ro * float(s.array @ direction))
        direction -= shares[-1] * y.array
    direction *= float(state["H_diag"])
    for y, s, ro in history:
        direction += (shares.pop() - ro * float(y.array @ direction)) * s.array
    return direction


def _search(
    tried: Callable[[float], Trial], start: Trial, length: float, tries: int, narrowest: float
) -> Trial:
    """A step after which the loss has fallen enough and its slope has flattened enough."""

    def too_high(trial: Trial) -> bool:
        return not trial.loss <= start.loss + 1e-4 * trial.length * start.slope

    def flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -0.9 * start.slope

    # Lengthen the step until a good one must lie between the last two.
    before, now, used = start, tried(length), 0
    while used < tries and not (too_high(now) or (used > 1 and now.loss >= before.loss)):
        if flat(now):
            return now
        if now.slope >= 0:
            break
        shortest = now.length + (now.length - before.length) / 100
        before, now = now, tried(_cubic_minimum(before, now, shortest, 10 * now.length))
        used += 1

    # Narrow that range. After one try close to an end, the next keeps a tenth away.
    low, high = _by_loss(before if used < tries else start, now)
    was_close = False
    for _ in range(used, tries):
        near, far = sorted([low.length, high.length])
        if far - near < narrowest:
            break
        length, margin = _cubic_minimum(low, high, near, far), (far - near) / 10
        kept_away = min(max(length, near + margin), far - margin)
        was_close = length != kept_away and near < length < far and not was_close
        now = tried(length if was_close else kept_away)
        if too_high(now) or now.loss >= low.loss:
            low, high = _by_loss(low, now)
        elif flat(now):
            return now
        else:
            low, high = now, low if now.slope * (high.length - low.length) >= 0 else high
    return low


def _by_loss(a: Trial, b: Trial) -> tuple[Trial, Trial]:
    return (b, a) if b.loss < a.loss else (a, b)


def _cubic_minimum(a: Trial, b: Trial, least: float, most: float) -> float:
    """Where the cubic with the losses and the slopes of two trials is lowest, within bounds."""
    span = np.float64(b.length - a.length)
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / span
    root = np.sign(span) * np.sqrt(bend**2 - a.slope * b.slope)
    best = float(b.length - span * (b.slope + root - bend) / (b.slope - a.slope + 2 * root))
    return (least + most) / 2 if math.isnan(best) else min(max(best, least), most)
