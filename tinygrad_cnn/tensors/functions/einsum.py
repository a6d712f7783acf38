"""Einstein summation, built from permutes, sums and one batched matrix product per pair."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors.core import Tensor
from tinygrad_cnn.tensors.functions.creation import arange

Labels = list[str]


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply the operands, and sum over each label that the output lacks: "ij,jk->ik"."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    inputs, output = _parsed(equation, operands)
    sizes: dict[str, int] = {}
    for labels, operand in zip(inputs, operands, strict=True):
        for label, size in zip(labels, operand.shape, strict=True):
            if sizes.setdefault(label, size) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise InputError(f"einsum: {label!r} has size {sizes[label]} and also {size}")
    terms = [
        _diagonal(operand if operand.shape == shape else operand.expand(shape), labels)
        for labels, operand in zip(inputs, operands, strict=True)
        for shape in [tuple(sizes[label] for label in labels)]
    ]
    a, left = terms[0]
    for step, (b, right) in enumerate(terms[1:], 2):
        needed = set(output).union(*inputs[step:])
        batch = [label for label in left if label in right and label in needed]
        inner = [label for label in left if label in right and label not in needed]
        rows = [label for label in left if label not in right and label in needed]
        columns = [label for label in right if label not in left and label in needed]
        n, i, k, j = (math.prod(map(sizes.__getitem__, g)) for g in (batch, rows, inner, columns))
        a = _arranged(a, left, batch + rows + inner).reshape(n, i, k)
        b = _arranged(b, right, batch + inner + columns).reshape(n, k, j)
        left = batch + rows + columns
        a = (a @ b).view([sizes[label] for label in left])
    return _arranged(a, left, output)


def _parsed(equation: str, operands: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    """Each operand's labels and the output's. The axes under `...` get labels of their own."""
    term = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
    text = equation.replace(" ", "")
    if not re.fullmatch(rf"{term}(,{term})*(->{term})?", text):
        raise InputError(f"einsum cannot read the equation {equation!r}")
    left, arrow, right = text.replace("...", ".").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise InputError(
            f"einsum: {equation!r} has {len(terms)} terms for {len(operands)} operands"
        )

    def labels(term: str, spare: int) -> Labels:
        before, dots, after = term.partition(".")
        return [*before, *(f"...{i}" for i in range(-spare, 0) if dots), *after]

    spares = [t.ndim - len(term.replace(".", "")) for term, t in zip(terms, operands, strict=True)]
    inputs = list(map(labels, terms, spares))
    once = sorted(label for label, n in Counter(left).items() if n == 1 and label.isalpha())
    output = labels(right if arrow else "." + "".join(once), max(spares))
    fits = [len(names) for names in inputs] == [operand.ndim for operand in operands]
    if not fits or len(set(output) & set().union(*inputs)) != len(output):
        shapes = [tuple(operand.shape) for operand in operands]
        raise InputError(f"einsum: {equation!r} does not fit operands of shapes {shapes}")
    return inputs, output


def _diagonal(tensor: Tensor, labels: Labels) -> tuple[Tensor, Labels]:
    """Keep the elements on which a repeated label agrees with itself."""
    distinct = list(dict.fromkeys(labels))
    if distinct == labels:
        return tensor, labels
    grids = [
        arange(size).view([-1 if other == label else 1 for other in distinct])
        for label, size in zip(labels, tensor.shape, strict=True)
    ]
    return tensor[tuple(grids)], distinct


def _arranged(tensor: Tensor, labels: Labels, wanted: Labels) -> Tensor:
    """Sum away the labels that are not wanted, and put the rest in order."""
    if unwanted := [axis for axis, label in enumerate(labels) if label not in wanted]:
        tensor = tensor.sum(unwanted)
    kept = [label for label in labels if label in wanted]
    return tensor if kept == wanted else tensor.permute([kept.index(label) for label in wanted])
