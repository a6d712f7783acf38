"""Reads from the tape whether a loss gets what it expects."""

import math
from collections.abc import Callable
from typing import Any

from tinygrad_cnn.engine import Node
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.viz.checks.findings import Finding
from tinygrad_cnn.viz.telling.phrases import span

LOSSES = {"cross_entropy", "nll", "mse", "binary_cross_entropy", "binary_cross_entropy_with_logits"}
_HANDS_ON = {"reshape", "cast", "clone", "contiguous", "index", "dropout", "to_cpu", "to_gpu"}
# Ops that expect raw scores: the squashing that each does itself, and those it must not follow.
_SQUASHES = {
    "cross_entropy": ("softmax", {"softmax", "sigmoid"}),
    "log_softmax": ("softmax", {"softmax", "sigmoid"}),
    "softmax": ("softmax", {"softmax"}),
    "binary_cross_entropy_with_logits": ("sigmoid", {"softmax", "sigmoid"}),
    "sigmoid": ("sigmoid", {"sigmoid"}),
}
_RANGES = {"sigmoid": (0, 1), "tanh": (-1, 1), "relu": (0, math.inf)}


def source(node: Node | None, skipped: set[str] = _HANDS_ON) -> Node | None:
    """The step that computed a value, past those that only hand it on."""
    while node and node.name in skipped:
        node = node.parents[0]
    return node


def loss_mismatch(node: Node, given: Any, where: Callable[[Node], str]) -> Finding | None:
    """What is wrong with the step `node`, whose first argument is `given`."""
    if node.name in _SQUASHES or node.name in LOSSES:
        message = _squashed_twice(node, where) or _wrong_axis(node, where)
        message = message or _not_logarithms(node, given, where)
    else:
        message = _every_pair(node, where) if node.name == "sub" else None
    return Finding("loss_mismatch", "the loss gets the wrong input", message) if message else None


def out_of_reach(node: Node, targets: Any, where: Callable[[Node], str]) -> Finding | None:
    """A finding, if the model's last activation cannot give many of a loss's `targets`."""
    if not (last := source(node.parents[0])) or last.name not in _RANGES:
        return None
    low, high = _RANGES[last.name]
    if float(((targets < low - 0.5) | (targets > high + 0.5)).mean()) < 0.1:
        return None
    message = (
        f"The targets of the loss ({where(node)}) go {span(targets)}, but the model ends with a "
        f"{last.name} ({where(last)}), which only gives {low} to {high}. Remove the {last.name}, "
        "or scale the targets."
    )
    return Finding("loss_mismatch", "the targets are out of reach", message)


def _squashed_twice(node: Node, where: Callable[[Node], str]) -> str | None:
    own, unwanted = _SQUASHES.get(node.name, ("", set()))
    first = source(node.parents[0])
    if not first or first.name not in unwanted:
        return None
    if node.name.endswith("softmax") and first.name == "softmax" and node.args[1] != first.args[1]:
        return None  # rows and then columns, as in a matching
    # The surest answer has a score of 1, and 0 for each other class.
    shape = node.shapes[0] or ()
    axes = (1,) if node.name == "cross_entropy" else node.args[1] if own == "softmax" else ()
    others = math.prod(shape[axis] for axis in axes) - 1 if axes else 1
    name = "cross_entropy or log_softmax" if node.name == "log_softmax" else node.name
    return (
        f"{name} ({where(node)}) applies a {own} to the output of a {first.name} "
        f"({where(first)}). So the model can never be more than {math.e / (math.e + others):.0%} "
        f"sure of an answer. Remove the {first.name}, and pass on the raw scores."
    )


def _wrong_axis(node: Node, where: Callable[[Node], str]) -> str | None:
    # A softmax over samples may be attention, so it counts only if it is what a loss gets.
    last = source(node.parents[0], _HANDS_ON | {"log"}) if node.name in LOSSES else None
    if node.name == "log_softmax" and node.shape[1:] != (1,) and not _compares_samples(node):
        last = node
    if not last or not last.name.endswith("softmax") or len(last.shape) != 2:
        return None
    rows, columns = last.shape
    if last.args[1] == (0,) and rows > 1 and not (rows == columns and _compares_samples(last)):
        return (
            f"{last.name} ({where(last)}) runs over dim 0, the {rows} samples of the batch, so "
            f"each sample's {columns} probabilities do not add up to 1. Use dim=1."
        )
    if last.args[1] == (1,) and columns == 1:
        return (
            f"{last.name} ({where(last)}) runs over 1 score, so its probability is always 1 and "
            "its gradient 0. Use a sigmoid, or give the model one output for each class."
        )
    return None


def _compares_samples(softmax: Node) -> bool:
    scores = source(softmax.parents[0], _HANDS_ON | {"mul", "div"})
    return not scores or scores.name != "linear"


def _not_logarithms(node: Node, given: Any, where: Callable[[Node], str]) -> str | None:
    if node.name != "nll" or not (most := float(given.array.max())) > 0.01:
        return None
    last = source(node.parents[0])
    cure = "Use cross_entropy, or end the model with log_softmax(dim=1)."
    if last and last.name == "softmax":
        cure = f"Use log_softmax in place of the softmax ({where(last)})."
    return (
        f"nll_loss ({where(node)}) expects log-probabilities, which are never above 0, but gets "
        f"numbers up to {numeral(most, 3)}. {cure}"
    )


def _every_pair(node: Node, where: Callable[[Node], str]) -> str | None:
    n = node.shape[0] if node.shape else 0
    if n < 2 or all(node.parents) or set(node.shapes) != {(n, 1), (n,)}:
        return None
    return (
        f"A subtraction ({where(node)}) of shapes {node.shapes[0]} and {node.shapes[1]} gives "
        f"{node.shape}: it compares every prediction with every target. Give both one shape, "
        "with target.view_as(prediction)."
    )
