"""What a watch keeps: numbers over time. Its size has a bound, and it holds no tensor."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz.checks.findings import Finding, Line
from tinygrad_cnn.viz.checks.names import Name

MAX_POINTS = 256  # of a series


class Series:
    """Values by step. When it is full, each two neighbours become their mean."""

    def __init__(self) -> None:
        self._sums: list[list[float]] = []  # of the steps, of the values, and their count
        self._width = 1
        self.first = self.last = math.nan
        self.peak = -math.inf

    def add(self, step: int, value: float) -> None:
        """Note a value. NaN is left out."""
        if math.isnan(value):
            return
        self.first, self.last = self.first if self._sums else value, value
        self.peak = max(self.peak, value)
        if len(self._sums) == MAX_POINTS and self._sums[-1][2] == self._width:
            self._sums = np.reshape(self._sums, (-1, 2, 3)).sum(axis=1).tolist()
            self._width *= 2
        if not self._sums or self._sums[-1][2] == self._width:
            self._sums.append([0, 0, 0])
        steps, values, count = self._sums[-1]
        self._sums[-1] = [steps + step, values + value, count + 1]

    def __len__(self) -> int:
        return len(self._sums)

    @property
    def steps(self) -> list[float]:
        """Where each of `values` lies."""
        return [steps / count for steps, _, count in self._sums]

    @property
    def values(self) -> list[float]:
        """The values, oldest first."""
        return [values / count for _, values, count in self._sums]

    @property
    def recent(self) -> float:
        """The median of the last tenth, or of the last three."""
        return float(np.median(self.values[-max(3, len(self) // 10) :])) if self else math.nan


@dataclass(eq=False)
class Layer:
    """One weight, and the activations that follow it."""

    name: Name
    line: Line
    gradient: Series = field(default_factory=Series)  # its size
    update: Series = field(default_factory=Series)  # the size of a step ÷ that of the weight
    stuck: Series = field(default_factory=Series)  # the share that is dead or saturated
    activation: str = ""  # such as "relu"
    first: Array | None = None  # some of the activations, at the start
    last: Array | None = None  # and at the end
    from_zero: bool = False  # it began at 0, so any update is large beside it


@dataclass(eq=False)
class Run:
    """The training of one model towards one loss. A GAN has two runs."""

    name: str
    line: Line  # of its backward()
    steps: int = 0  # backward passes
    updates: int = 0  # those after which its first weight changed
    loss: Series = field(default_factory=Series)
    evaluation: Series = field(default_factory=Series)  # the loss on batches that do not train it
    rate: Series = field(default_factory=Series)
    layers: list[Layer] = field(default_factory=list)  # in the order of the forward pass
    step_line: Line | None = None  # of its optimizer's step()
    chance: float | None = None  # the loss of an even guess, for a classifier
    loss_name: str = ""  # the op whose mean is `loss`, if there is one
    is_new: bool = False  # it began with a new model's random weights
    contested: int = 0  # steps that reached the weights of another run, as in a GAN
    suspects: list[Finding] = field(default_factory=list)
    fault: Finding | None = None  # its first NaN or inf
    labels: "Labels" = field(default_factory=lambda: Labels())


class Labels:
    """How the classes are spread over the batches of one loss."""

    MAX_CLASSES = 10_000

    def __init__(self) -> None:
        self.line: Line | None = None
        self.batches = 0
        self.counts: dict[int, int] = defaultdict(int)
        self.purity = 0.0  # sums over the batches: of the chance that two labels of one agree,
        self.commonest = 0.0  # of the share of its commonest label,
        self.continued = 0  # and of whether it begins with the label that the last one ended on
        self._last = -1

    def add(self, labels: Array, line: Line) -> None:
        """Note a batch's labels."""
        self.line = self.line or line
        if line != self.line or len(self.counts) > self.MAX_CLASSES:
            return
        classes, counts = np.unique(labels, return_counts=True)
        for label, count in zip(classes.tolist(), counts.tolist(), strict=True):
            self.counts[label] += count
        self.batches += 1
        self.purity += float(np.square(counts / len(labels)).sum())
        self.commonest += counts.max() / len(labels)
        self.continued += int(labels[0]) == self._last
        self._last = int(labels[-1])
