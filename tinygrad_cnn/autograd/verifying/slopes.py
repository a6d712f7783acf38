"""The true gradient of one argument, by finite differences that know their own error.

The function that is differentiated is L = Σ upstream ⊙ output, for one random `upstream`.
"""

import math

import numpy as np

from tinygrad_cnn.autograd.verifying.subject import Point, Subject
from tinygrad_cnn.kernels.arrays import Array

USUAL_STEP = 1e-6  # as a share of the entry's size
LONG_STEP = 1e-4  # about a thousand of float32's smallest
ROUGHEST = 0.05  # the share of its move by which an output may stray from a parabola
TOLERANCE = 1e-3  # the share by which a right gradient may differ, besides the error of measuring
WORK = 2e6  # entries measured × numbers in and out. A larger argument is sampled
FEWEST = 24  # entries that are measured however large the call is
REFUSALS = ValueError, ArithmeticError, AssertionError  # of inputs outside a function's domain


def peak(array: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0))


def norm(array: Array) -> float:
    """The root of the sum of squares, also where the squares would overflow."""
    scale = peak(array) or 1
    return scale * math.sqrt(np.square(array / scale).sum())


def random_upstream(shape: tuple[int, ...], seed: int = 0) -> Array:
    """Numbers of both signs. None is near 0, which would hide a mistake."""
    random = np.random.default_rng(seed)
    return np.asarray(random.uniform(0.5, 2, shape) * random.choice([-1, 1], shape))


def sizes(x: Array) -> Array:
    """What counts as a large move for each entry. An inf or a NaN is never moved."""
    ordinary = np.abs(x[np.isfinite(x) & (x != 0)])
    typical = np.median(ordinary) if ordinary.size else 1.0
    return np.where(np.isfinite(x), np.maximum(np.abs(x), typical), 0)


def central_difference(subject: Subject, point: Point, name: str, move: Array) -> Array:
    """(f(x + move) − f(x − move)) / 2, where x is the argument `name`."""
    up, down = (subject.forward(point | {name: np.asarray(point[name] + m)}) for m in (move, -move))
    return (up.astype(np.float64) - down) / 2


class Slopes:
    """How the output moves with the argument `name`, near `point`."""

    def __init__(self, subject: Subject, point: Point, name: str) -> None:
        self.subject, self.point, self.name, self.x = subject, point, name, point[name]
        output = subject.forward(point)
        self.finite = np.isfinite(output)
        self.y = output.astype(np.float64)
        self.rounding = np.where(self.finite, np.abs(self.y) * np.finfo(output.dtype).eps, 0)
        self.upstream = np.where(self.finite, random_upstream(output.shape), 0)
        self.sizes = sizes(self.x)
        self.direction = random_upstream(self.x.shape, seed=1) * self.sizes / 2
        # A tiny argument may meet large ones, which round away a step of its own size.
        largest = -2 - min(0, round(math.log10(peak(self.sizes) or 1)))
        self.steps = [10.0**power for power in np.linspace(-10, largest, min(largest + 11, 20))]

        trials = {USUAL_STEP: self._roughness(USUAL_STEP)}
        if trials[USUAL_STEP][0] > 1e-7:
            trials |= {step: self._roughness(step) for step in self.steps}
        self.step = min(trials, key=lambda step: trials[step][0])
        self.roughness, self.noise = trials[self.step]  # A flat output has a roughness of inf.
        self.is_rough = self.roughness > ROUGHEST
        self.usual_noise = norm(self.noise) / math.sqrt(np.count_nonzero(self.noise) or 1)

    def backward(self, upstream: Array, **changed: Array) -> Array | None:
        """What the code under test says, perhaps with some arguments `changed`."""
        return self.subject.backward(self.point | changed, np.asarray(upstream), self.name)

    def change(self, x: Array) -> Array:
        """How far the output at `x` is from that at the point. NaN if `x` is refused."""
        try:
            output = self.subject.forward(self.point | {self.name: np.asarray(x)})
            return np.where(self.finite, output.reshape(self.y.shape) - self.y, 0)
        except REFUSALS:
            return np.full(self.y.shape, np.nan)

    def _roughness(self, step: float) -> tuple[float, Array]:
        """How far the output strays from a parabola: as a share of its move, and by term of L.

        Rounding makes a short step rough, and bends a long one. The path goes to one side only,
        so a kink at the point itself does not count.
        """
        times = np.array([0, 0.19, 0.43, 0.58, 0.83, 1])
        path = [self.change(self.x + t * step * self.direction).ravel() for t in times[1:]]
        changes = np.array([np.zeros(self.y.size), *path])
        changes[:, ~np.isfinite(changes).all(axis=0)] = 0
        powers = np.vander(times, 3)
        strays = np.abs(changes - powers @ np.linalg.pinv(powers) @ changes).max(axis=0)
        strays, moved = np.maximum(strays, self.rounding.ravel()), changes[-1] != 0
        share = norm(strays[moved]) / norm(changes[-1]) if moved.any() else math.inf
        return share, strays.reshape(self.y.shape) * np.abs(self.upstream)

    def terms(self, move: Array) -> Array:
        """What each output adds to the change of L, when the argument changes by `move`."""
        try:
            change = central_difference(self.subject, self.point, self.name, move)
            return np.where(self.finite, self.upstream * change, 0)
        except REFUSALS:
            return np.full(self.y.shape, np.nan)

    def move(self, place: int, step: float | None = None) -> Array:
        """Zeros, but for one step at a flat position."""
        move, value = np.zeros(self.x.shape), self.x.flat[place]
        move.flat[place] = value + (step or self.step) * self.sizes.flat[place] - value
        return move

    def at(self, place: int, step: float | None = None) -> tuple[float, float]:
        """The slope along one entry, and a bound on its error. On a kink the bound is wide."""
        move = self.move(place, step)
        up, down = self.change(self.x + move), self.change(self.x - move)
        bend = np.abs(self.upstream * (up + down)).sum()
        noise = norm(self.noise[(up != 0) | (down != 0)]) + self.usual_noise
        length = move.flat[place]
        return (self.upstream * (up - down)).sum() / 2 / length, (bend + 5 * noise) / length

    def gap(self, gradient: Array, move: Array) -> float:
        """The change of L for a `move`, less what `gradient` predicts."""
        return float(self.terms(move).sum() - (gradient * move)[move != 0].sum())

    def confirm(self, gradient: Array | None) -> bool:
        """A quick test, in one random direction. False means only that a closer look is needed."""
        if gradient is None or gradient.shape != self.x.shape:
            return False
        move = self.step * self.direction
        return abs(self.gap(gradient, move)) <= 1e-6 * norm(gradient * move) < math.inf

    def places(self, gradient: Array | None) -> Array:
        """The flat positions to measure: all, or else a sample and the place of a likely fault."""
        size = self.x.size
        count = int(max(FEWEST, WORK / (self.y.size + sum(x.size for x in self.point.values()))))
        if size <= count:
            return np.arange(size)
        chosen = [*range(count // 2), *np.random.default_rng(0).choice(size, count // 2, False)]
        if gradient is not None:
            largest = np.argsort(np.abs(gradient), axis=None)[-FEWEST // 2 :]
            chosen += [*largest, self._worst_place(np.nan_to_num(gradient, posinf=0, neginf=0))]
        return np.unique(chosen)

    def _worst_place(self, gradient: Array) -> int:
        """Halve the argument again and again, and keep the half that is predicted worse."""

        def gap_between(start: int, stop: int) -> float:
            move = np.zeros(self.x.shape)
            move.flat[start:stop] = self.step * self.direction.flat[start:stop]
            return self.gap(gradient, move)

        start, stop = 0, self.x.size
        gap = gap_between(start, stop)
        while stop - start > 1:
            middle = (start + stop) // 2
            left = gap_between(start, middle)
            if abs(left) >= abs(gap - left):
                stop, gap = middle, left
            else:
                start, gap = middle, gap - left
        return start


class Comparison:
    """A backward's gradient, `yours`, beside the measured one, `right`, at the flat `places`.

    `sure` marks the places that could be measured well, and `wrong` those where the two differ.
    The `disputed` ones differ too, but are not sure.
    """

    def __init__(self, slopes: Slopes) -> None:
        self.slopes, shape = slopes, slopes.x.shape
        given = slopes.backward(slopes.upstream)
        self.is_missing = given is None
        given = np.zeros(shape) if given is None else given
        self.yours = given.astype(np.float64)
        if given.shape == (1,) * (given.ndim - len(shape)) + shape:  # harmless, as it broadcasts
            self.yours = self.yours.reshape(shape)
        self.fits = self.yours.shape == shape

        self.places = slopes.places(self.yours if self.fits else None)
        self.right, self.error = np.array([slopes.at(place) for place in self.places]).T
        said = self.yours.flat[self.places] if self.fits else np.zeros(len(self.places))
        self.scale = max(peak(np.maximum(np.abs(self.right) - self.error, 0)), peak(said))
        self.error += self._rounding_of(given) + 1e-6 * self.scale
        # A flat output may be a staircase, or have a slope that is lost in rounding.
        self.sure = (self.error <= self.scale / 20) & (slopes.roughness < math.inf)
        self.sure |= (said == 0) & (self.right == 0)
        if not all(np.isfinite(array).all() for array in (slopes.y, *slopes.point.values())):
            self.sure &= np.isfinite(said)  # the backward was handed an inf or a NaN
        allowed = self.error + TOLERANCE * np.abs(self.right)
        self.wrong = self.sure & ~(np.abs(said - self.right) <= allowed)
        if self.fits and self.wrong.any():
            self._try_other_steps(said, allowed)
        self.disputed = ~self.sure & (np.abs(said - self.right) > allowed)

    @property
    def is_wrong(self) -> bool:
        """Whether the shape or any entry is wrong."""
        return not self.fits or bool(self.wrong.any())

    @property
    def is_broken(self) -> bool:
        """Whether it is wrong and holds an inf or a NaN."""
        return self.is_wrong and not np.isfinite(self.yours).all()

    def may_be_rounding(self) -> bool:
        """Whether a part that is computed in float32 could explain the worst entry.

        It could if no step is smooth, if the gap is faint, or if a long step finds another slope.
        """
        if not (self.fits and self.wrong.any()):
            return False
        gaps = np.where(self.wrong, np.abs(self.yours.flat[self.places] - self.right), 0)
        slopes, worst = self.slopes, np.argmax(gaps)
        place, gap = self.places[worst], gaps[worst]
        faint = gap * slopes.sizes.flat[place] < LONG_STEP * max(1, peak(slopes.y))
        unsteady = abs(slopes.at(place, LONG_STEP)[0] - self.right[worst]) > gap / 20
        return bool(slopes.is_rough or faint or unsteady)

    def _rounding_of(self, given: Array) -> float:
        """The backward's own rounding, which a slightly larger upstream gradient changes."""
        again = self.slopes.backward(self.slopes.upstream * (1 + 1e-6))
        if again is None or again.shape != given.shape or given.dtype.kind != "f":
            return 0
        jitter = peak(np.asarray(again / (1 + 1e-6) - given))
        return 4 * (jitter + float(np.finfo(given.dtype).eps) * self.scale)

    def _try_other_steps(self, said: Array, allowed: Array) -> None:
        """Clear the entries that a step of another length agrees with, until one is not cleared.

        A short step misses a part that is computed in float32, and a long one misses a ripple.
        """
        gaps = np.abs(said - self.right)
        for i in sorted(np.flatnonzero(self.wrong).tolist(), key=lambda i: -gaps[i]):
            if not (np.isfinite(said[i]) and self._cleared(i, said[i], allowed[i])):
                return

    def _cleared(self, i: int, said: float, allowed: float) -> bool:
        slopes, place, gap = self.slopes, self.places[i], abs(said - self.right[i])
        own = abs(slopes.x.flat[place]) / slopes.sizes.flat[place]  # far below 1 for a tiny entry
        for step in *reversed(slopes.steps), *(own * s for s in (1e-3, USUAL_STEP) if own):
            slope, error = slopes.at(place, step)
            reach = max(allowed, gap / (2 if step > slopes.step else 10))
            if self.right[i] == 0:  # in float16, only a long step finds that there is a tie
                reach = max(reach, error)
            if slope != 0 and abs(slope - said) <= reach:
                self.right[i], self.wrong[i] = slope, False
                self.sure[i] = abs(slope - said) <= max(allowed, gap / 10)
                return True
        return False
