"""The observer behind `watch`: it hands each event to those who need it, and keeps the runs."""

import math
import sys
from collections import deque
from typing import Any

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node, Op, mode, reachable
from tinygrad_cnn.nn import Module, Parameter
from tinygrad_cnn.optim import Optimizer
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.checks.findings import Finding, Line
from tinygrad_cnn.viz.checks.inspector import Inspector, weight_of
from tinygrad_cnn.viz.checks.losses import LOSSES
from tinygrad_cnn.viz.checks.measures import fault_in
from tinygrad_cnn.viz.checks.names import Names
from tinygrad_cnn.viz.watching import symptoms
from tinygrad_cnn.viz.watching.calls import Call, Calls, Setup
from tinygrad_cnn.viz.watching.faults import RISKY, Faults
from tinygrad_cnn.viz.watching.layers import Layers
from tinygrad_cnn.viz.watching.record import Run
from tinygrad_cnn.viz.watching.taps import Listener, guarded
from tinygrad_cnn.viz.watching.updates import Updates
from tinygrad_cnn.viz.watching.weights import Weight, Weights, are_new

MAX_RUNS = 8  # the latest are kept
THINNING = 8  # after n steps, the next close look comes n / THINNING steps later
LONGEST_GAP = 200  # steps between two close looks


class Follower(Listener):
    """Each kind of finding is printed once, as soon as it is certain."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.runs: list[Run] = []
        self.certain: dict[str, Finding] = {}  # by kind
        self._announced: set[str] = set()
        self.names = Names(model)
        self.weights = Weights(self.names)
        self.inspector, self.layers, self.faults = Inspector(self.names), Layers(), Faults()
        self.updates, self.calls = Updates(self.weights, self.found), Calls(self.names, self.found)
        self._age = self._due = 0  # steps since the newest model came, and the next close look
        self._scalars: deque[tuple[int, Any]] = deque(maxlen=32)  # one of them will be the loss
        # Each run's latest pass, until an update follows it:
        self._pending: dict[Run, tuple[list[Call], list[Weight]]] = {}
        self._loose: dict[Any, Run] = {}  # the runs that have no `Parameter`

    @property
    def _is_close(self) -> bool:
        """Whether this step gets the costly checks and measurements."""
        return self._age >= self._due

    def found(self, finding: Finding) -> None:
        """Keep a certain finding, if it is the first of its kind."""
        self.certain.setdefault(finding.kind, finding)
        self._tell(finding)

    def _tell(self, finding: Finding) -> None:
        if finding.kind not in self._announced:
            self._announced.add(finding.kind)
            print(f"viz.watch found {finding.kind}: {finding}", file=sys.stderr)

    # The forward pass

    @guarded
    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        """Note the start of a module's call."""
        is_new, is_outermost = self.names.enter(module), len(self.names.running) == 1
        if is_new and any(role in ("parameter", "module") for role in module._roles.values()):
            self._age = self._due = 0
            if not is_outermost and any(p._node for p in Module.parameters(module, False)):
                self.updates.new_layer(module)
        if self._is_close and mode.grad_enabled:
            for parameter in Module.parameters(module, recurse=False):
                if parameter._node and type(parameter) is Parameter:
                    self.weights.of(parameter).in_eval = not module.training
        if is_outermost and mode.grad_enabled:
            self.faults.enter(args)
        self.calls.enter(module, args)

    @guarded
    def leave(self, module: Any, output: Any) -> None:
        """Note the end of a module's call."""
        self.names.leave()
        self.calls.leave(output)

    @guarded
    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Note an op."""
        self.calls.computed(op, args, result)
        self.faults.computed(op, args, result, self._is_close)
        if result._node and result.array.size == 1:
            self._scalars.append((result._node.order, result.array.copy()))
        if self._is_close:
            self.inspector.computed(op, args, result)
            weight = weight_of(op, args)
            self.layers.computed(op, args, result, weight)
            if weight is not None:
                self.weights.of(weight).is_layer = True
                if not mode.grad_enabled and args[0]._node and args[0]._node.op:
                    self.updates.taken(args[0]._node)

    @guarded
    def taken(self, tensor: Tensor, result: Any) -> None:
        """Note a value that leaves the tape."""
        self.calls.taken(tensor, result)
        if self._is_close and tensor._node and tensor._node.op:
            self.updates.taken(tensor._node)

    @guarded
    def consulted(self, optimizer: Optimizer, stepping: bool) -> None:
        """Note an optimizer."""
        self.updates.consulted(optimizer, stepping)

    # The backward pass

    @guarded
    def backward_started(self, seeds: dict[Node, Any]) -> None:
        """Note the gradients as they are. A pass of `autograd.grad` never gets to `_step`."""
        self._catch_up()
        tape = reachable(seeds)
        calls, leaves = self.calls.backward(tape), self.weights.used_by(tape)
        held = self.updates.holding(leaves)
        mode.after_backward.append(lambda: self._step(seeds, tape, calls, leaves, held))

    def flowed(self, node: Node, position: int, gradient: Any) -> None:
        """Look for a rule that makes a NaN."""
        if node.name in RISKY:
            self._check_rule(node, gradient)

    @guarded
    def _check_rule(self, node: Node, gradient: Any) -> None:
        self.faults.flowed(node, gradient)

    @guarded
    def _step(
        self, seeds: Any, tape: list[Node], calls: list[Call], leaves: Any, held: Any
    ) -> None:
        """Record a backward pass that has filled in `.grad`."""
        reached = {weight: leaf for weight, leaf in leaves.items() if leaf._grad is not None}
        line = source_line()
        self.updates.backward(reached, held, line)
        if self._is_close:
            self.inspector.backward_started(seeds)
            for finding in self.inspector.findings.values():
                self.found(finding)
        if reached:
            run = self._run_of(list(reached), calls, line)
            self._record_loss(run, seeds, tape, calls)
            if self.faults.origin and fault_in(*(leaf._grad.array for leaf in reached.values())):
                self._spoilt(run, "the gradient")
            if self._is_close:
                self.layers.measure(run, reached)
                if unshuffled := symptoms.sorted_data(run):
                    self.found(unshuffled)
        if self._is_close:
            self._due = self._age + 1 + min(self._age // THINNING, LONGEST_GAP)
        self._age, self.faults.origin = self._age + 1, None

    def _run_of(self, weights: list[Weight], calls: list[Call], line: Line) -> Run:
        """Count a step of the run that trains `weights`. An attack on a model is a run apart."""
        parameters = [weight for weight in weights if not weight.is_input]
        first = (parameters or weights)[0]
        runs = first.leads if parameters else self._loose
        key = line, len(parameters) < len(weights)
        if runs.get(key) not in self.runs:
            runs[key] = self._new_run(first, weights, line)
        run = runs[key]
        run.steps += 1
        run.contested += any(weight.run not in (None, run) for weight in parameters)
        for weight in weights:
            weight.run = run
        for call in calls:
            call.model.run = run
        self._pending[run] = calls, weights
        return run

    def _new_run(self, first: Weight, weights: list[Weight], line: Line) -> Run:
        run = Run(first.name.model or "tensors", line, suspects=self.inspector.suspects)
        run.is_new = are_new([weight for weight in weights if not weight.is_input])
        self.runs.append(run)
        if len(self.runs) > MAX_RUNS:
            oldest = self.runs.pop(0)
            self.layers.forget(oldest)
            for finding in symptoms.judge(oldest, list(self.certain.values())):
                self.found(finding)
            self._loose = {key: run for key, run in self._loose.items() if run in self.runs}
        return run

    def _record_loss(self, run: Run, seeds: Any, tape: list[Node], calls: list[Call]) -> None:
        scalars = dict(self._scalars)
        if not all(node.order in scalars for node in seeds):
            return
        loss = sum(scalars[node.order].item() for node in seeds)
        if not math.isfinite(loss):
            self._spoilt(run, "the loss")
            return
        scored = [call for call in calls if call.loss]
        if len(scored) == 1 and (call := scored[0]).loss:
            name, mean, line = call.loss
            if run.steps == 1 and (_only_scales(tape) or mean / 2 <= loss <= mean * 2):
                run.loss_name = name
                run.chance = math.log(call.classes) if call.classes > 1 else None
            loss = mean if name == run.loss_name and _only_scales(tape) else loss
            if call.labels is not None:
                run.labels.add(call.labels, line)
        run.loss.add(run.steps, loss)

    def _spoilt(self, run: Run, what: str) -> None:
        if not run.fault:
            run.fault = self.faults.finding(what, run.steps, run.line)
            mistakes = list(self.certain.values())
            self._tell(symptoms.in_order(mistakes + symptoms.judge(run, mistakes))[0])

    def _catch_up(self) -> None:
        """Record the updates that have been made since the latest backward pass."""
        for run, (calls, weights) in list(self._pending.items()):
            moved = [weight for weight in weights if weight.run is run and weight.moved()]
            if moved or run not in self.runs:
                del self._pending[run]
            if not moved:
                continue
            run.updates, run.name = run.updates + 1, moved[0].name.model or "tensors"
            self.layers.measure_updates(run, moved)
            if stepper := moved[0].stepped_by:
                run.step_line = stepper.line
                run.rate.add(run.steps, moved[0].rate)
            if len(calls) == 1 and not any(weight.is_input for weight in weights):
                is_new = run.is_new and weights[0] in moved and not calls[0].is_partly_frozen
                self.calls.updated(calls[0], Setup(len(moved), stepper, moved[0].rate), is_new)

    @guarded
    def finish(self, interrupted: bool) -> None:
        """The block has ended. A NaN may be why."""
        self._catch_up()
        self.calls.settle(at_end=True)
        self.names.running.clear()
        if interrupted and self.faults.origin and self.runs:
            self._spoilt(self.runs[-1], "the model's output")


def _only_scales(tape: list[Node]) -> bool:
    """Whether the loss is one of the usual ones, but for a sum or a factor."""
    node = tape[-1]
    while node.name in ("sum", "mean", "mul", "div") and sum(map(bool, node.parents)) == 1:
        node = next(filter(None, node.parents))
    return node.name in LOSSES
