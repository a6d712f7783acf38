"""Follows the samples of a batch through reshapes, to see whether a layer gets them mixed."""

import math
from typing import Any, NamedTuple

from tinygrad_cnn.kernels.arrays import Shape
from tinygrad_cnn.viz.checks.findings import Finding, Line, place
from tinygrad_cnn.viz.families import REARRANGES


class Samples(NamedTuple):
    """Element i of a tensor, counted row by row, belongs to sample (i // run) % count."""

    count: int  # type: ignore[assignment]
    run: int
    reshaped: tuple[Line, Shape, Shape] | None = None  # the latest reshape that may have mixed them

    @classmethod
    def along_first_axis(cls, shape: Shape) -> "Samples":
        """Those of an ordinary batch."""
        return cls(shape[0], math.prod(shape[1:]))

    def after(self, op: str, old: Shape, new: Shape, args: Any, line: Line) -> "Samples | None":
        """Those of an op's result, or None if they cannot be followed."""
        if op == "reshape":
            harmless = new[0] == self.count and self.run == math.prod(new[1:])
            return self if harmless else self._replace(reshaped=(line, old, new))
        if op in REARRANGES:
            last_two = (*range(len(old) - 2), len(old) - 1, len(old) - 2)
            return self._permuted(old, args[1] if op == "permute" else last_two)
        if old[:1] == new[:1] == (self.count,) and self.run == math.prod(old[1:]):
            return self.along_first_axis(new)
        return self if old == new and op != "matmul" else None

    def _permuted(self, shape: Shape, axes: tuple[int, ...]) -> "Samples | None":
        for position, axis in enumerate(axes):
            step = math.prod(shape[axis + 1 :])
            if self.run % step == 0 and step * shape[axis] % (self.run * self.count) == 0:
                later = math.prod(shape[other] for other in axes[position + 1 :])
                return self._replace(run=self.run // step * later)
        ends = {math.prod(shape[axis:]) for axis in range(len(shape) + 1)}
        return None if self.run in ends else self._replace(run=1)  # only split up, or scrambled

    def mixed_in(self, shape: Shape) -> Finding | None:
        """A finding, if a layer's input of `shape` has several samples in one row."""
        row = math.prod(shape[1:])
        if not self.reshaped or self.run % row == 0:
            return None
        if shape[0] != self.count and row % self.run == 0:
            return None  # whole samples were joined, or the first axis was no batch
        line, old, new = self.reshaped
        message = (
            f"A reshape from {old} to {new} ({place(line)}) mixes the {self.count} samples of the "
            "batch: a row then holds parts of several. Keep the batch as the first axis at every "
            "step, as x.flatten(1) does. Only permute swaps axes; view and reshape do not."
        )
        return Finding("mixed_batch", "samples are mixed", message)
