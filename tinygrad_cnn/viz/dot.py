"""`make_dot`: the tape behind a tensor, drawn after the fact from names, shapes and rules."""

from collections.abc import Iterable
from typing import Any

from tinygrad_cnn.engine import Node, reachable
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.recording.naming import named_tensors, tensors_in
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import card, cell, label, table, text
from tinygrad_cnn.viz.telling.phrases import rules

MAX_CROSSINGS = 5000
KEPT = 40  # nodes at each end of a graph that is too large to draw whole
ROLES = {"a": "left", "b": "right", "x": "input"}  # as an op's a, b and x are not the user's


def make_dot(output: Tensor | Iterable[Any], params: Any = None) -> Graph:
    """The graph that backward walks from `output`, before or after `backward()`.

    `output` is a tensor, or any nest of lists, tuples and dicts that holds tensors.
    `params` names the leaves: a Module, or a dict such as `dict(model.named_parameters())`.
    The middle of a graph of several thousand steps is folded into one node.
    """
    roots = _roots(output)
    given = named_tensors(params)
    names = {tensor.node: name for name, tensor in reversed(given.items()) if tensor.node}
    nodes = reachable(roots)
    keys = {node: f"n{number}" for number, node in enumerate(nodes)}
    graph = style.new_graph(ranksep="0.12")
    graph.edge_attr.update(dir="both", color=f"{style.BLUE}:{style.ORANGE}")
    if _too_large(nodes):
        middle = nodes[KEPT:-KEPT]
        keys |= dict.fromkeys(middle, "folded")
        graph.node("folded", label(card(cell(text(f"… {len(middle):,} more …", style.GREY)))))

    in_one_line = len(nodes) <= 3 * KEPT and _is_chain(nodes)
    for node, key in keys.items():
        if key != "folded":
            graph.node(key, label(_card(node, names.get(node), node in roots)))
            leaves = [parent for parent in node.parents if parent and not parent.op]
            _add_arrows(graph, node, keys, names, beside=leaves[:2] if in_one_line else [])
    sources = (keys[p] for node in nodes if keys[node] == "folded" for p in node.parents if p)
    graph.edges((key, "folded") for key in dict.fromkeys(sources) if key != "folded")
    graph.attr(label=label(_key()))
    return graph


def _is_chain(nodes: list[Node]) -> bool:
    """Whether the ops form one line. Beside branches, sideways arrows would cross the words."""
    parents = [parent for node in nodes for parent in node.parents if parent]
    joins = any(sum(bool(p and p.op) for p in node.parents) > 1 for node in nodes)
    return not joins and len(parents) == len(set(parents))


def _add_arrows(
    graph: Graph, node: Node, keys: dict[Node, str], names: dict[Any, str], beside: list[Node]
) -> None:
    """The inputs `beside` an op, such as its weight and bias, go to its left and its right."""
    if node.op is None:
        return
    roles = zip(map(node.op.parameter, range(len(node.parents))), node.parents, strict=True)
    operands = [names.get(p, ROLES[role]) if role in ROLES else role for role, p in roles]
    for position, formula in rules(node, operands).items():
        parent = node.parents[position]
        assert parent is not None
        words = label(table(cell(text(formula, style.ORANGE, 9)), cellpadding=3))
        if parent in beside[1:]:
            # An edge with a weight would put its tail on the left.
            graph.edge(keys[parent], keys[node], words, minlen="0", weight="0")
            with graph.subgraph(graph_attr={"rank": "same"}) as row:
                row.node(keys[node])
                row.node(keys[parent])
        else:
            down = "0" if parent in beside else "1"
            graph.edge(keys[parent], keys[node], words, minlen=down, weight="4")


def _too_large(nodes: list[Node]) -> bool:
    """Graphviz's time grows with the number of levels that edges have to cross."""
    levels: dict[Node, int] = {}
    first_use: dict[Node, int] = {}  # a leaf is drawn just above its first user
    crossings = 0
    for node in nodes:
        parents = [parent for parent in node.parents if parent]
        level = levels[node] = 1 + max((levels[parent] for parent in parents), default=0)
        for parent in parents:
            start = levels[parent] if parent.op else first_use.setdefault(parent, level - 1)
            crossings += abs(level - start)
    return len(nodes) > 3 * KEPT and crossings > MAX_CROSSINGS


def _key() -> str:
    kinds = ("leaf", style.PALE_GREY), ("op", style.PALE_BLUE), ("output", style.PALE_ORANGE)
    swatches = "".join(cell(text(kind, size=9), bgcolor=fill) for kind, fill in kinds)
    values = "Blue arrows carry values forward. A card gives the shape of its result, out."
    gradients = "Orange arrows carry gradients back: what an op makes of its own gradient g."
    notes = text(values, style.BLUE, 9), text(gradients, style.ORANGE, 9)
    rows = (cell(note, colspan=3) for note in notes)
    return table(swatches, *rows, cellpadding=1, cellspacing=3)


def _roots(output: Any) -> set[Node]:
    if isinstance(output, Module):
        raise InputError("make_dot expects a model's output, not the model: make_dot(model(x))")
    nodes = {tensor.node for tensor in tensors_in(output)}
    if not nodes:
        raise InputError(
            "make_dot expects a tensor of tinygrad_cnn, or lists and dicts that hold some, "
            f"but found none in {type(output)}"
        )
    if not any(nodes):
        raise InputError(
            "make_dot has no graph to draw: no input had requires_grad=True, "
            "or the output was computed under no_grad() or after detach()"
        )
    return set(filter(None, nodes))


def _card(node: Node, name: str | None, is_output: bool) -> str:
    title = node.name if name is None else f"{name} = {node.name}" if node.op else name
    fill = style.PALE_ORANGE if is_output else style.PALE_BLUE if node.op else style.PALE_GREY
    heading = cell(text(title, bold=node.op is not None), bgcolor=fill)
    shape = cell(text(node.shape or "scalar", style.GREY, 10))
    return card(heading + shape) if node.op else card(heading, shape, cellpadding=2)
