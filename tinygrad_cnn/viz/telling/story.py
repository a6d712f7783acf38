"""One backward pass, and the forward pass behind it, with the words to tell them in.

The text, the pictures and the explorer all take their formulas and numbers from here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from tinygrad_cnn.engine.formulas.rules import bracketed, gradient_formulas, variable
from tinygrad_cnn.engine.formulas.symbols import expression, numeral
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.recording.recorder import Recorder
from tinygrad_cnn.viz.recording.records import Backward, Flow, Value
from tinygrad_cnn.viz.telling import phrases
from tinygrad_cnn.viz.telling.phrases import factor, indexed, listed, quietly, written_sum


def ancestors(roots: Iterable[Value], inputs: Callable[[Value], list[Value]]) -> list[Value]:
    """`roots` and all that they were computed from, in the order of the forward pass."""
    seen = set(roots)
    stack = list(seen)
    while stack:
        new = set(inputs(stack.pop())) - seen
        seen |= new
        stack += new
    return sorted(seen, key=lambda value: value.number)


class Story:
    """With no `backward`, it holds the forward pass alone and no gradient is computed."""

    EMPTY = "The trace saw no op. Run the forward pass and backward() inside its `with` block."

    def __init__(self, recorder: Recorder, backward: Backward | None) -> None:
        self.recorder = recorder
        self.backward = backward or Backward()
        self.gradients = self.backward.gradients
        self._differentiable = any(value.op and value.node for value in recorder.values)
        roots = list(self.backward.seeds) or [
            v for v in recorder.values if v.op and (v.node or not self._differentiable)
        ]
        if not roots:
            raise InputError(self.EMPTY)
        self.history = ancestors(roots, lambda value: value.inputs)
        self.cuts = self._cuts()
        self.values = ancestors(roots + self._loose_ends(), self.inputs)  # those that are shown
        self._roles = {
            arg: _role(value, position)
            for value in filter(self.is_step, self.values)
            for position, arg in enumerate(value.args)
            if isinstance(arg, Value)
        }
        ordered = list(dict.fromkeys(self.values + self.history))  # the shown ones choose first
        self.names = recorder.namer.names(ordered, self._fallback_name)
        self.loss = self._loss_name()
        # A stack of thousands of tensors is asked for its formulas once for each.
        self._formulas: dict[Value, str] = {}
        self._rules: dict[tuple[Value, bool], dict[int, str]] = {}

    def _unreached_layers(self) -> list[Value]:
        """What layers computed that wanted a gradient, and got none in any pass."""
        passes, used = self.recorder.passes, set(self.history)
        wanting = (v for v in self.recorder.values if v.op and v.node and v.calls and v not in used)
        return [v for v in wanting if not any(v in one.gradients for one in passes)]

    def _cuts(self) -> dict[Value, Value]:
        """Each input that is a copy of such a result, as `detach()` makes, with that result."""
        results = defaultdict(list)
        for value in self._unreached_layers():
            results[value.array.shape].append(value)
        return {
            copy: result
            for copy in self.history
            for result in ([] if copy.op else results[copy.array.shape])
            if result.number < copy.number
            if np.array_equal(result.array, copy.array, equal_nan=True)
        }

    def _loose_ends(self) -> list[Value]:
        """Such results from the same call of the model, like a head that the loss ignores."""
        runs = {value.calls[0] for value in self.history if value.calls}
        return [value for value in self._unreached_layers() if value.calls[0] in runs]

    def find(self, subject: object) -> Value | None:
        """The record of a tensor, of a name, or of a layer's input."""
        matches: Iterable[Value]
        if isinstance(subject, str):
            matches = (v for v, name in self.names.items() if subject in (name, legible(name)))
        elif isinstance(subject, Tensor):
            by_node = [value for value in self.names if value.node is subject.node is not None]
            matches = by_node or [value for value in self.history if value.tensor() is subject]
        else:
            calls = (call for call in self.recorder.calls if call.module is subject)
            matches = (arg for call in calls for arg in call.inputs[:1] if arg in self.names)
        return max(matches, key=lambda value: (value in self.gradients, value.number), default=None)

    def is_step(self, value: Value) -> bool:
        """Whether to show how `value` was computed. Masks, labels and such are taken as given."""
        in_layer = bool(value.calls) and value.array.dtype.kind == "f"
        return value.op is not None and (bool(value.node) or in_layer or not self._differentiable)

    def inputs(self, value: Value) -> list[Value]:
        """The shown values that `value` was computed from."""
        if value in self.cuts:
            return [self.cuts[value]]
        return [arg for arg in value.inputs if self.is_step(value) and not self._is_literal(arg)]

    def _is_literal(self, value: Value) -> bool:
        """A constant number with no name, which formulas can simply spell out."""
        unnamed = not self.recorder.namer.is_named(value)
        is_number = value.is_scalar and value.array.dtype != bool
        is_given = not self.is_step(value) and value not in self.cuts
        return is_number and not value.node and unnamed and is_given

    def _fallback_name(self, value: Value) -> str:
        if value in self.backward.seeds and value.is_scalar:
            return "L"
        if self.is_step(value) or value in self.cuts:
            return "t"
        role = self._roles.get(value, "")
        return role if role not in ("", "a", "b") else "leaf" if value.node else "const"

    def _loss_name(self) -> str:
        """What stands above the line in ∂L/∂x: the output's own name, if that is short."""
        seeds = self.backward.seeds
        if len(seeds) == 1:
            ((root, seed),) = seeds.items()
            if root.is_scalar and seed.item() == 1 and len(self.names[root]) <= 4:
                return self.names[root]
        name, taken = "L", set(self.names.values())
        while seeds and name in taken:
            name += "′"
        return name

    def about_loss(self) -> str:
        """What is being differentiated."""
        if not self.backward.seeds:
            if self.recorder.cut_off:
                return "backward() ran on a tensor with no history, so no gradient is computed."
            if self.recorder.passes:
                return "The forward pass of this backward() ran before the trace began."
            return "backward() has not run inside the trace, so no gradient is computed."
        parts = [
            self.names[root]
            if root.is_scalar and seed.item() == 1
            else f"Σ (given gradient ⊙ {self.names[root]})"
            for root, seed in self.backward.seeds.items()
        ]
        passes = self.recorder.traced_passes()
        meaning = "" if parts == [self.loss] else f"{self.loss} = {' + '.join(parts)}. "
        count = f"Backward pass {passes.index(self.backward) + 1} of {len(passes)}."
        return (meaning + count * (len(passes) > 1)).strip()

    # Formulas

    def _operands(self, value: Value) -> list[str | float]:
        """What formulas call each argument. A setting needs no name."""
        return [self._operand(arg) if isinstance(arg, Value) else "" for arg in value.args]

    def _operand(self, value: Value) -> str | float:
        return value.array.item() if self._is_literal(value) else self.names[value]

    def formula(self, value: Value) -> str:
        """w·x."""
        assert value.op is not None
        if value not in self._formulas:
            args = [
                variable(self._operand(arg), arg.array.shape) if isinstance(arg, Value) else arg
                for arg in value.args
            ]
            edited = dict.fromkeys(self.names[value.args[position]] for position in value.edits)
            note = f" after an edit to {', '.join(edited)}" * bool(edited)
            self._formulas[value] = expression(value.op, args).text + note
        return self._formulas[value]

    def definition(self, value: Value) -> str:
        """u = w·x, or just the name of an input."""
        name = self.names[value]
        if value in self.cuts:
            return f"{name} = detach({self.names[self.cuts[value]]})"
        return f"{name} = {self.formula(value)}" if self.is_step(value) else name

    def rule(self, flow: Flow, by_role: bool = False) -> str:
        """What the sender makes of its gradient g. `by_role` says weight, not conv1.weight."""
        sender = flow.sender
        assert sender.node is not None
        if (sender, by_role) not in self._rules:
            names = () if by_role else (self._operands(sender), self.names[sender])
            self._rules[sender, by_role] = phrases.rules(sender.node, *names)
        return self._rules[sender, by_role][flow.position]

    def partial(self, value: Value) -> str:
        """∂L/∂x."""
        return f"∂{self.loss}/∂{bracketed(self.names[value])}"

    # The chain rule between two numbers

    def is_scalar(self, flow: Flow) -> bool:
        """Whether an edge joins two single numbers, by a rule that can be run again."""
        return flow.sender.is_scalar and flow.receiver.is_scalar and not flow.sender.is_custom

    @quietly
    def local(self, flow: Flow) -> float:
        """A scalar's local derivative: what the op's rule makes of an upstream gradient of 1."""
        one = np.ones_like(flow.sender.array)
        return float(flow.sender.run_rule(flow.position, one, np.asarray).sum())

    def derivative(self, flow: Flow) -> str:
        """∂L/∂v = 2v = 16."""
        sender = flow.sender
        assert sender.node is not None
        # ReLU's rule reads its result, and [h > 0] is plainer than [relu(z) > 0].
        out = self.names[sender] if sender.op_name == "relu" else None
        formula = gradient_formulas(sender.node, self._operands(sender), out, 1)[flow.position]
        number = numeral(self.local(flow))
        head = self.local_name(flow)
        return f"{head} = {number}" if formula == number else f"{head} = {formula} = {number}"

    def local_name(self, flow: Flow, index: tuple[int, ...] = ()) -> str:
        """∂v/∂u. In a·a each use of a has an edge of its own, which is half of 2a."""
        sender, receiver = (bracketed(self.names[v]) for v in (flow.sender, flow.receiver))
        args = flow.sender.args
        uses = [place for place, arg in enumerate(args) if arg is args[flow.position]]
        which = f" (use {uses.index(flow.position) + 1})" if len(uses) > 1 else ""
        return f"∂{sender}/∂{indexed(receiver, index)}{which}"

    def flow_lines(self, flow: Flow) -> tuple[str, str]:
        """The rule on one edge, and its arithmetic."""
        if self.is_scalar(flow):
            return self.derivative(flow), "{} × {} = {}".format(*self.product(flow))
        upstream = self.gradients[flow.sender]
        if listed(upstream) and listed(flow.gradient):
            return self.rule(flow), f"g = {listed(upstream)} → {listed(flow.gradient)}"
        return self.rule(flow), phrases.size_change(upstream, flow.gradient)

    def product(self, flow: Flow) -> tuple[str, str, str]:
        """The upstream gradient, the local derivative and the contribution."""
        upstream = self.gradients[flow.sender].item()
        return numeral(upstream), factor(self.local(flow)), numeral(flow.gradient.item())

    # Values and gradients

    def value_text(self, value: Value) -> str:
        """The numbers of a small value, or else its shape and range."""
        return listed(value.array) or f"{value.array.shape}, {phrases.span(value.array)}"

    def forward_line(self, value: Value) -> str:
        """u = w·x = 6, or a tensor's shape and range."""
        joint = " = " if listed(value.array) else "   "
        return self.definition(value) + joint + self.value_text(value)

    def missing_gradient(self, value: Value) -> str:
        """Why there is no number to show."""
        return f"{self.partial(value)} not computed" if value.node else "needs no gradient"

    def gradient_text(self, value: Value) -> str:
        """∂L/∂x = 16 + 48 = 64, or for a tensor its size."""
        gradient = self.gradients.get(value)
        if gradient is None:
            return self.missing_gradient(value)
        if value.is_scalar:
            return f"{self.partial(value)} = {self.added_up(value, (0,) * gradient.ndim)}"
        if listed(gradient):
            return f"{self.partial(value)} = {listed(gradient)}{self.about_paths(value)}"
        size = numeral(phrases.norm(gradient), 3)
        return f"‖{self.partial(value)}‖ = {size}{self.about_paths(value)}"

    def about_paths(self, value: Value) -> str:
        """Words that say if a gradient is a sum, or was changed by a hook."""
        paths = len(self.backward.parts(value))
        words = f", a sum over {paths:,} paths" if paths > 1 else ""
        return f"{words}, after a hook" if value in self.backward.hooked else words

    def added_up(self, value: Value, index: tuple[int, ...]) -> str:
        """16 + 48 = 64, for one entry of a gradient."""
        terms = [float(part[index]) for part in self.backward.parts(value)]
        total = numeral(float(self.gradients[value][index]))
        if value in self.backward.hooked:
            return f"{written_sum(terms)}, which a hook made {total}"
        return f"{written_sum(terms)} = {total}" if len(terms) > 1 else total


def _role(value: Value, position: int) -> str:
    """What an op calls an argument. ConvTranspose2d runs a backward op, but not on a gradient."""
    role = value.role(position)
    return "x" if role == "upstream" and value.calls else role
