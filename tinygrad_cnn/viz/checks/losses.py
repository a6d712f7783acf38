"""Reads from the tape whether a loss gets what it expects."""

from collections.abc import Callable
from typing import Any

from tinygrad_cnn.engine import Node
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.viz.checks.findings import Finding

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


def _squashed_twice(node: Node, where: Callable[[Node], str]) -> str | None:
    own, unwanted = _SQUASHES.get(node.name, ("", set()))
    first = source(node.parents[0])
    if not first or first.name not in unwanted:
        return None
    if node.name.endswith("softmax") and first.name == "softmax" and node.args[1] != first.args[1]:
        return None  # rows and then columns, as in a matching
    return (
        f"{node.name} ({where(node)}) applies a {own} to numbers that a {first.name} has already "
        f"squeezed between 0 and 1 ({where(first)}). So the model can never be sure of an answer, "
        f"and its gradients are small. Remove the {first.name}, and pass on the raw scores."
    )


def _wrong_axis(node: Node, where: Callable[[Node], str]) -> str | None:
    if node.name not in LOSSES:
        return None
    last = source(node.parents[0], _HANDS_ON | {"log"})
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
