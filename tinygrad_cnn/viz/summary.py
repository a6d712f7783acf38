"""A model as a table: each layer's output shape, parameters and receptive field."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import observing
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.probe import probe, run_layers
from tinygrad_cnn.viz.receptive import ReceptiveFields
from tinygrad_cnn.viz.recording.naming import named_tensors
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.phrases import times


@dataclass(frozen=True)
class Row:
    """One call of one layer."""

    name: str
    kind: str
    output_shape: tuple[int, ...]
    parameters: int  # those that no earlier row has counted
    # Input pixels along each axis: inf for all of them, nan after an op that cannot be followed.
    receptive_field: tuple[float, ...]

    def cells(self) -> list[str]:
        """The row as the table shows it."""
        sides = [{"nan": "?", "inf": "all"}.get(n, n) for n in map(str, self.receptive_field)]
        field = sides[0] if set(sides) in ({"all"}, {"?"}) else "×".join(sides)
        shape = times(self.output_shape)
        return [printable(self.name), self.kind, shape, f"{self.parameters:,}", field]


@dataclass(frozen=True)
class Summary:
    """What `summary` found. Print it."""

    rows: list[Row]
    parameters: int
    trainable: int

    def __repr__(self) -> str:
        table = [["Layer", "Kind", "Output", "Parameters", "Receptive field"]]
        table += [[*map(legible, row.cells())] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map("{:{}{}}".format, row, "<<<>>", widths)).rstrip() for row in table]
        total = f"{self.parameters:,} parameters, {self.trainable:,} of them trainable"
        if elsewhere := self.parameters - sum(row.parameters for row in self.rows):
            total += f"; {elsewhere:,} are in no layer that ran"
        rule = legible("─") * len(lines[0])
        return "\n".join([lines[0], rule, *lines[1:], rule, total])


def summary(
    model: Module,
    input_shape: Sequence[int] | Sequence[Sequence[int]],
    dtype: T.dtype | Sequence[T.dtype | None] | None = None,
) -> Summary:
    """Run zeros of `input_shape` through the model, which is left as it was.

    The shape may leave the batch out, as (1, 28, 28) does. Give a `dtype` for integer input.
    For a model of several inputs, give a list of shapes, and one dtype or a list of them.
    """
    shapes: Any = [input_shape] if _is_shape(input_shape) else input_shape
    if not (isinstance(shapes, Sequence) and all(map(_is_shape, shapes))):
        raise InputError(
            "summary expects an input shape such as (1, 28, 28), or a list of shapes; "
            f"got {input_shape!r}"
        )
    dtypes = dtype if isinstance(dtype, Sequence) else [dtype] * len(shapes)
    if len(dtypes) != len(shapes):
        raise InputError(f"summary got {len(shapes)} input shape(s) but {len(dtypes)} dtype(s)")
    zeros = [T.zeros(tuple(shape), dtype=kind) for shape, kind in zip(shapes, dtypes, strict=True)]
    return probe(model, zeros, _summarize)


def _is_shape(value: Any) -> bool:
    return isinstance(value, Sequence) and all(
        isinstance(n, Integral) and int(n) > 0 for n in value
    )


def _summarize(model: Module, *inputs: Tensor) -> Summary:
    rows: list[Row] = []
    fields = ReceptiveFields(inputs)
    counted: set[Tensor] = set()

    def add_row(name: str, kind: str, output: Tensor, layer: Module | None) -> None:
        own = () if layer is None else Module.named_parameters(layer, recurse=False)
        fresh = {parameter for _, parameter in own} - counted
        counted.update(fresh)
        sizes = tuple(math.ceil(n) if math.isfinite(n) else n for n in fields.sizes(output))
        rows.append(Row(name, kind, tuple(output.shape), sum(p.array.size for p in fresh), sizes))

    with observing(fields):
        run_layers(model, inputs, add_row)
    sizes = [(p.array.size, p.requires_grad) for p in named_tensors(model).values()]
    return Summary(rows, sum(n for n, _ in sizes), sum(n for n, trained in sizes if trained))
