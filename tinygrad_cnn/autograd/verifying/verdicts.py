"""Decides whether one argument's gradient is right, and says so in words."""

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.autograd.verifying.mistakes import Mistake, find_mistake
from tinygrad_cnn.autograd.verifying.slopes import REFUSALS, Comparison, Slopes, peak, sizes
from tinygrad_cnn.autograd.verifying.subject import Point, Subject
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array

FAR, NEAR = 0.1, 1e-3  # the shares by which the inputs are moved, for a second opinion
TINY, HUGE = 1e-12, 1e5  # Past these sizes, float32 can round a square or a fraction away.
ORDINARY = 1, 10, 1e-3, 1e3  # the sizes of inputs on which a doubt is settled
RANDOM = (
    "the forward gives another result each time. Seed its generator inside it, or draw from "
    "np.random or this package, whose numbers the check can repeat"
)
UNSURE = "the output does not change with it here, or only by rounding, or is not finite"
ROUNDING = "rounding may hide the slope at these inputs. No fault was found at ordinary sizes"


class Verdict(NamedTuple):
    """What was found for one argument. `right` is NaN where it was not measured."""

    name: str
    status: str  # "right", "wrong" or "not checked"
    detail: str
    mistake: str | None = None  # such as "transposed", if one is proved
    hint: str = ""
    yours: Array | None = None
    right: Array | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [f"{self.name}: {self.status}.", self.hint, self.detail]))


def not_checked(name: str, reason: str) -> Verdict:
    """The verdict on an argument that cannot be judged."""
    return Verdict(name, "not checked", f"{reason[0].upper()}{reason[1:]}.")


def judge(subject: Subject, names: list[str], quick: bool = False) -> list[Verdict]:
    """A verdict for each of `names`. With `quick`, those that pass a short test are left out."""
    with np.errstate(all="ignore"), redirect_stdout(io.StringIO()):
        verdicts = [_judge(subject, name, names, quick) for name in names]
    return [verdict for verdict in verdicts if verdict]


def _judge(subject: Subject, name: str, moving: list[str], quick: bool) -> Verdict | None:
    """On a kink a right backward can look wrong, and with weights of 1 a wrong one looks right.

    So the inputs are also moved a little, which breaks ties, and a fault must show there.
    One that rounding may explain must also show on inputs of an ordinary size.
    """
    if not subject.point[name].size:
        return Verdict(name, "right", "It is empty.")

    def slopes_after(share: float, size: float | None = None) -> Slopes | None:
        point = _resized(subject.point, moving, size) if size else subject.point
        try:
            return Slopes(subject, _moved(point, moving, share), name)
        except REFUSALS:  # it accepts only special inputs
            return None

    def passes(slopes: Slopes | None) -> bool:
        return slopes is None or slopes.confirm(slopes.backward(slopes.upstream))

    def is_broken_at(size: float) -> bool:
        slopes = slopes_after(0, size)
        return slopes is None or Comparison(slopes).is_broken

    def faults_at_ordinary_sizes() -> Iterator[Comparison]:
        for size in ORDINARY:
            c = Comparison(slopes) if (slopes := slopes_after(FAR, size)) else None
            if c and c.is_wrong and not (c.slopes.is_rough if size == 1 else c.may_be_rounding()):
                yield c

    given, far = Slopes(subject, subject.point, name), slopes_after(FAR)
    if quick and passes(given) and passes(far):
        return None
    if not _repeats(subject, times=2):
        return not_checked(name, RANDOM)
    here = Comparison(given)
    extreme = any(not TINY < (peak(subject.point[each]) or 1) < HUGE for each in moving)
    if here.is_broken:
        if extreme and not any(map(is_broken_at, ORDINARY)):
            return not_checked(name, ROUNDING)
        return _wrong(here, find_mistake(here), "")
    if far is None or (here.sure.all() and not here.is_wrong and passes(far)):
        there = here
    else:
        there = Comparison(far)
    if here.is_wrong and not there.is_wrong and (near := slopes_after(NEAR)):
        there = Comparison(near)
    if there.is_wrong and not _repeats(subject, times=20):
        return not_checked(name, RANDOM)
    if there.is_wrong:
        if (extreme or there.may_be_rounding()) and not any(faults_at_ordinary_sizes()):
            return not_checked(name, ROUNDING)
    elif there.disputed.any():
        if fault := next(faults_at_ordinary_sizes(), None):
            return _wrong(fault, None, " The inputs were scaled to an ordinary size.")
        if there.slopes.roughness == math.inf:
            return not_checked(name, UNSURE)

    shown = here if here.sure.all() and here.is_wrong == there.is_wrong else there
    moved = (
        "" if shown is here else " The inputs were moved a little, off kinks and special values."
    )
    if not there.is_wrong:
        return _right(shown, moved) if shown.sure.any() else not_checked(name, UNSURE)
    mistake = find_mistake(there)
    # A factor may depend on the inputs, and a few numbers may fit by chance.
    if mistake and (mistake.kind == "constant factor" or np.count_nonzero(there.right) < 3):
        third = slopes_after(2 * FAR)
        mistake = mistake if third and find_mistake(Comparison(third)) == mistake else None
    return _wrong(shown, mistake, moved)


def _moved(point: Point, moving: list[str], share: float) -> Point:
    """Entries shrink and zeros grow, so that a probability stays one and a variance positive."""
    random, moved = np.random.default_rng(3), dict(point)
    for name in moving:
        x, amount = point[name], share * random.uniform(0.1, 1, point[name].shape)
        moved[name] = np.where(x == 0, amount * sizes(x), x * (1 - amount))
    return moved


def _resized(point: Point, moving: list[str], size: float) -> Point:
    """Each argument scaled so that its largest entry has this size."""
    return point | {name: point[name] / (peak(point[name]) or 1) * size for name in moving}


def _repeats(subject: Subject, times: int) -> bool:
    first = subject.forward(subject.point)
    others = (subject.forward(subject.point) for _ in range(times))
    return all(np.allclose(y, first, 0, 1e-6 * peak(first), equal_nan=True) for y in others)


def _measured(c: Comparison) -> Array:
    right = np.full(c.slopes.x.shape, np.nan)
    right.flat[c.places[c.sure]] = c.right[c.sure]
    return right


def _right(c: Comparison, note: str) -> Verdict:
    size, count = c.slopes.x.size, int(c.sure.sum())
    detail = f"{count:,} of its {size:,} entries were measured." * (count < size) + note
    return Verdict(c.slopes.name, "right", detail.strip(), None, "", c.yours, _measured(c))


def _wrong(c: Comparison, mistake: Mistake | None, note: str) -> Verdict:
    shape = c.slopes.x.shape
    detail = f"Its shape is {c.yours.shape}, but must be {shape}."
    if c.fits:
        said = c.yours.flat[c.places]
        worst = np.argmax(np.where(c.wrong, np.abs(said - c.right), -1))
        right = c.right[worst] * (abs(c.right[worst]) > c.error[worst])
        detail = f"yours is {numeral(said[worst])} and the right one is {numeral(right)}.{note}"
        index = ", ".join(map(str, np.unravel_index(c.places[worst], shape)))
        total = f"{c.sure.sum():,}{' measured' * int(c.sure.sum() < c.yours.size)} entries"
        where = f"It differs in {c.wrong.sum():,} of {total}: at [{index}] "
        detail = where + detail if c.yours.size > 1 else f"Here {detail}"
    kind, hint = mistake or (None, "")
    return Verdict(c.slopes.name, "wrong", detail, kind, hint, c.yours, _measured(c))
