"""Names the mistake in a wrong gradient, but only where the numbers prove it.

Most proofs are repairs: undo the supposed mistake, and see whether every measured entry is then
right. The upstream gradient is random, so a repair does not work by chance.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import REFUSALS, Comparison, peak, random_upstream
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array

Axes = tuple[int, ...]
MAX_AXES = 5  # with more, there are too many orders to try
MAX_SHIFT = 5
EXAMINED = 12  # wrong entries whose terms are looked at


class Mistake(NamedTuple):
    """A short `kind`, such as "transposed", and a sentence or two for the user."""

    kind: str
    hint: str


def find_mistake(c: Comparison) -> Mistake | None:
    """The first mistake that is proved. Where two explain the same numbers, the simpler wins."""
    searches = _plain_faults, _scaled, _wrong_sum, _rearranged, _shifted, _overwritten
    for search in *searches, _wrong_inputs, _not_linear, _wrong_mixing, _unmasked:
        with suppress(*REFUSALS):  # the user's code need not accept what a search hands it
            if mistake := next(search(c), None):
                return mistake
    return None


def _repairs(c: Comparison, gradient: Array | None, least: int = 2) -> bool:
    """Whether `gradient` is right, at `least` entries that are not 0. NaN stands for unknown."""
    if gradient is None or gradient.shape != c.slopes.x.shape:
        return False
    values = gradient.flat[c.places]
    known = c.sure & ~np.isnan(values)
    telling = known & (np.abs(c.right) > 20 * c.error)
    agrees = (np.abs(values - c.right) <= c.error)[known].all()
    return bool(agrees and telling.sum() >= least and (known & c.wrong).any())


def _same(a: Array | None, b: Array) -> bool:
    if a is None or a.size != b.size:
        return False
    return bool((np.abs(a.ravel() - b.ravel()) <= 1e-4 * peak(b)).all())


def _subsets(ndim: int) -> list[Axes]:
    counts = range(ndim + 1 if ndim <= MAX_AXES else 0)
    return [axes for count in counts for axes in itertools.combinations(range(ndim), count)]


def _orders(ndim: int) -> list[Axes]:
    return list(itertools.permutations(range(ndim)))[1:] if ndim <= MAX_AXES else []


def _axes(axes: Axes) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"


def _plain_faults(c: Comparison) -> Iterator[Mistake]:
    slopes = c.slopes
    if c.is_missing:
        yield Mistake("missing", "The backward gives no gradient for it.")
    if not np.isfinite(c.yours).all():
        yield Mistake("not finite", "It holds NaN or inf. Look for a 0 / 0 or an overflow.")
    if c.yours.size and not c.yours.any():
        yield Mistake("zero", "It is 0 everywhere.")
    if c.yours.size and _same(slopes.backward(random_upstream(slopes.y.shape, seed=2)), c.yours):
        hint = "The upstream gradient is ignored: any other gives the same result. Multiply by it."
        yield Mistake("upstream ignored", hint)
    for other in slopes.point:
        if other != slopes.name:
            given = slopes.subject.backward(slopes.point, slopes.upstream, other)
            if _repairs(c, given, least=1):
                hint = f"The gradients are in the wrong order: the one given for {other} fits here."
                yield Mistake("wrong order", hint)


def _scaled(c: Comparison) -> Iterator[Mistake]:
    if not c.fits:
        return
    if _repairs(c, -c.yours, least=1):
        yield Mistake("wrong sign", "It has the wrong sign.")
    best = np.argmax(np.where(c.sure, np.abs(c.right) / c.error, 0))
    factor = c.yours.flat[c.places[best]] / c.right[best]
    if factor and _repairs(c, c.yours / factor, least=1):
        count = numeral(max(abs(factor), 1 / abs(factor)))
        fraction = abs(factor) < 1 and count.isdigit()
        words = f"{'−' * int(factor < 0)}1/{count}" if fraction else numeral(factor)
        hint = f"It is off by a constant factor: yours is {words} times the right one."
        shapes = c.slopes.x.shape, c.slopes.y.shape
        counts = {str(math.prod(s[a] for a in axes)) for s in shapes for axes in _subsets(len(s))}
        if factor > 0 and count in counts - {"1"}:
            hint += f" Look for {'a needless' if fraction else 'a missing'} 1/N, with N = {count}."
        yield Mistake("constant factor", hint)


def _wrong_sum(c: Comparison) -> Iterator[Mistake]:
    """A bias or a scale is broadcast, so its gradient is a sum over some of the output's axes."""
    x, step = c.slopes.x, c.slopes.step * peak(c.slopes.sizes)
    if x.size >= c.slopes.y.size:
        return
    terms = c.slopes.terms(np.full(x.shape, step)) / step
    sums = {axes: np.asarray(terms.sum(axes)) for axes in _subsets(terms.ndim)}
    fitting = (axes for axes, total in sums.items() if total.size == x.size)
    right = next((axes for axes in fitting if _repairs(c, sums[axes].reshape(x.shape), 1)), None)
    if right is None or _same(c.yours, sums[right]):
        return
    for axes, total in sums.items():
        if _same(c.yours, total) or (total.size == 1 and _same(c.yours, np.full(x.shape, total))):
            hint = f"It is summed over the wrong axis: {_axes(axes)}, in place of {_axes(right)}."
            yield Mistake("wrong axis", hint if axes else f"It must be summed over {_axes(right)}.")


def _rearranged(c: Comparison) -> Iterator[Mistake]:
    shape, yours = c.slopes.x.shape, c.yours
    if yours.size != math.prod(shape):
        return
    if _repairs(c, yours.reshape(shape), least=1):
        yield Mistake("wrong shape", "The numbers are right, so reshape them.")
    for order in _orders(yours.ndim):
        if _repairs(c, yours.transpose(order)):
            cure = ".T" if yours.ndim == 2 else f".transpose{order}"
            yield Mistake("transposed", f"It is transposed: yours{cure} is right.")
    for axes in _subsets(yours.ndim)[1:]:
        if _repairs(c, np.flip(yours, axes)):
            yield Mistake("flipped", f"It is flipped along {_axes(axes)}.")
    for order in _orders(len(shape)):
        stored = yours.reshape([shape[axis] for axis in order])
        if _repairs(c, stored.transpose(np.argsort(order))):
            hint = f"It is transposed and then reshaped: its axes are stored in the order {order}."
            yield Mistake("transposed", hint)


def _shifted(c: Comparison) -> Iterator[Mistake]:
    shape, yours = c.slopes.x.shape, c.yours
    if not c.fits and yours.ndim == len(shape):
        borders = [(have - want) // 2 for have, want in zip(yours.shape, shape, strict=True)]
        middle = tuple(slice(b, b + size) for b, size in zip(borders, shape, strict=True))
        if _repairs(c, yours[middle]):
            yield Mistake("padding kept", "It still has the padding. Cut that off each side.")
    # Images have their rows and columns side by side, and these may be padded differently.
    amounts = sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs)
    for first, pair in itertools.product(range(len(shape)), itertools.product(amounts, repeat=2)):
        shifts = [*[0] * first, *pair, *[0] * len(shape)][: len(shape)]
        if c.fits and any(shifts) and _repairs(c, _moved_back(c, shifts), least=4):
            where = " and ".join(f"{n} along axis {axis}" for axis, n in enumerate(shifts) if n)
            hint = f"It is shifted by {where}. Is the padding cut off at the right place?"
            yield Mistake("shifted", hint)


def _moved_back(c: Comparison, shifts: list[int]) -> Array:
    """yours[index + shifts] at the measured places, and NaN where that is outside."""
    shape = c.yours.shape
    index = np.array(np.unravel_index(c.places, shape)).T + shifts
    inside = ((index >= 0) & (index < shape)).all(axis=1)
    moved = np.empty(shape)
    moved.flat[c.places] = np.nan
    moved.flat[c.places[inside]] = c.yours[tuple(index[inside].T)]
    return moved


def _overwritten(c: Comparison) -> Iterator[Mistake]:
    """With = for +=, an entry keeps only the terms from the last turn of some loops."""
    if not c.fits:
        return
    said = c.yours.flat[c.places]
    suspects = np.flatnonzero(c.wrong & (np.abs(said) > 20 * c.error))
    suspects = np.random.default_rng(0).permutation(suspects)[:EXAMINED]
    moves = (c.slopes.move(place) for place in c.places[suspects])
    terms = [c.slopes.terms(move) / move.sum() for move in moves]
    if not terms or not c.slopes.y.ndim or not all(map(np.any, terms)):
        return
    # For each entry: where its terms come from, and their values.
    sources = [(np.argwhere(t), t[t != 0]) for t in terms]
    for axes, end in itertools.product(_subsets(c.slopes.y.ndim)[1:], (-1, 0)):
        turns = [where[:, axes] for where, _ in sources]
        kept = [max(map(tuple, t)) if end else min(map(tuple, t)) for t in turns]
        sums = [v[(t == k).all(1)].sum() for (_, v), t, k in zip(sources, turns, kept, strict=True)]
        # A loop over the kernel ends with the first window. So does a loop that stops too soon,
        # but that one keeps the same window for every entry, or leaves some entries empty.
        stops_early = not end and not (np.ptp(kept, axis=0).all() and said[c.wrong].all())
        if not stops_early and (np.abs(sums - said[suspects]) <= c.error[suspects]).all():
            yield Mistake(
                "overlaps not summed",
                "Overlaps are not summed: where several outputs use an entry, one overwrites the "
                "others. Use += in place of =, or np.add.at for repeated indices.",
            )


def _wrong_inputs(c: Comparison) -> Iterator[Mistake]:
    """The backward is right if it is handed a rearranged weight or upstream gradient."""
    slopes, upstream = c.slopes, c.slopes.upstream
    for name, other in slopes.point.items():
        if name == slopes.name or other.ndim < 2:
            continue
        for axes in _subsets(other.ndim)[1:]:
            if _repairs(c, slopes.backward(upstream, **{name: np.flip(other, axes)})):
                yield Mistake("flipped", f"It is computed with {name} flipped along {_axes(axes)}.")
        for order in _orders(other.ndim):
            turned = other.transpose(order).reshape(other.shape)
            if _repairs(c, slopes.backward(upstream, **{name: turned})):
                hint = (
                    f"It is computed with {name} transposed: {name}'s axes need the order {order}."
                )
                yield Mistake("transposed", hint)
    for order in _orders(upstream.ndim):
        if _repairs(c, slopes.backward(upstream.transpose(order).reshape(upstream.shape))):
            # The order is relative to what the code does, so it misleads if that has a transpose.
            hint = (
                "The upstream gradient's axes are in the wrong order. If you transpose it, check "
                f"that step. If you do not, it needs the order {order}."
            )
            yield Mistake("transposed", hint)


def _wrong_mixing(c: Comparison) -> Iterator[Mistake]:
    """Softmax and batch norm mix entries along some axes. The backward must mix along the same."""
    slopes, shape = c.slopes, c.slopes.x.shape
    if not c.fits or slopes.y.shape != shape or not shape:
        return
    place = c.places[np.argmax(c.wrong)]
    move, index = slopes.move(place), np.unravel_index(place, shape)
    sent = slopes.backward(move != 0)
    if sent is None or sent.size != move.size:
        return

    def slab(axes: Axes) -> Array:
        inside = np.zeros(shape, bool)
        inside[tuple(slice(None) if a in axes else i for a, i in enumerate(index))] = True
        return inside

    forward, backward = slopes.terms(move) != 0, sent.reshape(shape) != 0
    right = next((axes for axes in _subsets(len(shape)) if (slab(axes) == forward).all()), None)
    if not right or (backward == forward).all():
        return
    if (backward == slab(())).all():
        hint = f"Paths are missing: the forward mixes entries along {_axes(right)}; yours does not."
        yield Mistake("missing paths", hint)
    for axes in _subsets(len(shape))[1:]:
        if (backward == slab(axes)).all() or (backward == slab(axes) | forward).all():
            hint = f"It is summed over the wrong axis: {_axes(axes)}, in place of {_axes(right)}."
            yield Mistake("wrong axis", hint)


def _unmasked(c: Comparison) -> Iterator[Mistake]:
    """ReLU, dropout and max pooling must stop the gradient at the entries that they drop."""
    dropped = c.places[c.right == 0]
    if c.fits and c.yours.flat[dropped].all():
        masked = c.yours.copy()
        masked.flat[dropped] = 0
        if _repairs(c, masked):
            hint = "It must be 0 where an entry does not change the output. The rest is right."
            yield Mistake("mask missing", hint)


def _not_linear(c: Comparison) -> Iterator[Mistake]:
    if c.yours.size and not _same(c.slopes.backward(-2 * c.slopes.upstream), -2 * c.yours):
        hint = "It is not in proportion to the upstream gradient, as every gradient must be."
        yield Mistake("not linear", hint)
