"""A tensor's tape as a list of steps that a person can read."""

from typing import NamedTuple

from tinygrad_cnn.engine.formulas.rules import forward_formula, gradient_formulas
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.engine.node import Node, reachable
from tinygrad_cnn.kernels.arrays import Shape


class Step(NamedTuple):
    """One recorded op."""

    name: str  # of its result
    op: str
    expression: str
    shape: Shape
    rules: tuple[tuple[str, str], ...]  # (input, the gradient sent to it), given upstream `g`


class Tape(list[Step]):
    """The steps that led to a tensor, first to last.

    Results are called t1, t2, …, leaves x1, x2, …, and tensors that need no gradient `const`.
    """

    def __init__(self, root: Node | None) -> None:
        nodes = reachable([root] if root else [])
        self.leaves = {f"x{i}": node for i, node in enumerate((n for n in nodes if not n.op), 1)}
        names: dict[Node | None, str] = {node: name for name, node in self.leaves.items()}
        for node in nodes:
            if node.op is None:
                continue
            name = names[node] = f"t{len(self) + 1}"
            inputs = [names.get(parent, "const") for parent in node.parents]
            formulas = gradient_formulas(node, inputs, out=name)
            rules = tuple((inputs[position], formula) for position, formula in formulas.items())
            self.append(Step(name, node.name, forward_formula(node, inputs), node.shape, rules))

    def __repr__(self) -> str:
        if not self.leaves:
            return "Nothing was recorded: no input has requires_grad=True, or no_grad was on."
        rows = [("step", "shape", "sends back, given its own gradient g")]
        rows += [(f"{name} (leaf)", str(node.shape), "") for name, node in self.leaves.items()]
        for step in self:
            rules = ";  ".join(f"{target} ← {formula}" for target, formula in step.rules)
            rows.append((f"{step.name} = {step.expression}", str(step.shape), rules))
        cells = [[*map(legible, row)] for row in rows]
        first, second = (max(len(row[column]) for row in cells) for column in (0, 1))
        return "\n".join(f"{a:{first}}   {b:{second}}   {c}".rstrip() for a, b, c in cells)
