"""Follows gradients into updates: stale_gradients, no_update and cut_graph."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.checks.findings import Finding, Line, listing, place
from tinygrad_cnn.viz.checks.names import Notes
from tinygrad_cnn.viz.watching.weights import Stepper, Weight, Weights, has_gradient, stamp

REPEATS = 3  # what happens this often is a habit of the loop, and no accident of its first step
LONGEST_WAIT = 20  # backward passes before a first update, if nothing else shows a mistake
MAX_WAITING = 2000  # weights
ORDER = "Use this order: optimizer.zero_grad(), loss.backward(), optimizer.step()."


class Updates:
    """`found` is called with each finding as soon as it is certain."""

    def __init__(self, weights: Weights, found: Callable[[Finding], None]) -> None:
        self.weights, self.found = weights, found
        self.passes = 0
        self.line: Line = ("", 0)  # of the latest backward()
        self.latest: list[Weight] = []  # what it reached
        self._steppers: Notes[Stepper] = Notes()
        self._waiting: dict[Weight, Line] = {}  # they got gradients, and have never changed
        self._orphans: list[Weight] = []  # an optimizer steps them, but they get no gradient
        # By the line of backward(), passes whose gradients were cleared unused, or were used:
        self._dropped: Counter[Line] = Counter()
        self._used: Counter[Line] = Counter()
        self._remade = 0, -1  # how many passes in a row had a new layer, and the last of them
        self._cut: Notes[bool] = Notes()  # the nodes behind values that left the tape

    def holding(self, leaves: Iterable[Weight]) -> set[Weight]:
        """Which of `leaves`, and of the latest pass's, hold a gradient now."""
        tensors = {weight: weight.tensor() for weight in [*leaves, *self.latest]}
        return {w for w, tensor in tensors.items() if tensor is not None and has_gradient(tensor)}

    def backward(self, reached: dict[Weight, Tensor], held: set[Weight], line: Line) -> None:
        """A backward pass has added to these gradients. Those in `held` were not zero before."""
        self._settle_latest(held)
        # A pass that reaches both parameters and other tensors is after an input's gradient.
        is_training = len({weight.is_input for weight in reached}) == 1
        for weight, tensor in reached.items():
            updated = weight.passes > 0 and weight.moved()
            if weight.stepper and weight.stepper.steps:  # other changes, such as a clamp, are none
                updated = updated and weight.stepped_by is not None
            elif updated:
                self._check_stale(weight)
            weight.is_stale = weight in held and (updated or weight.is_stale)
            weight.stamp, weight.gradient_stamp = stamp(tensor), stamp(tensor._grad)
            weight.passes, weight.stepped_by = weight.passes + 1, None
            weight.wanted += is_training or weight.stepper is not None
            if weight.wanted and not weight.has_moved and len(self._waiting) < MAX_WAITING:
                self._waiting.setdefault(weight, line)
        self.passes, self.line, self.latest = self.passes + 1, line, list(reached)

    def _settle_latest(self, held: set[Weight]) -> None:
        """Count whether the gradients of the latest pass were used, or thrown away."""
        moved = [weight for weight in self.latest if weight.moved()]
        gone = [weight for weight in self.latest if weight.tensor() is None]
        for weight in moved + gone:
            self._waiting.pop(weight, None)
        is_wanted = all(weight.wanted == weight.passes for weight in self.latest)
        if moved:
            self._used[self.line] += 1
        elif self.latest and is_wanted and not gone and held.isdisjoint(self.latest):
            self._dropped[self.line] += 1

    def new_layer(self, layer: Any) -> None:
        """A layer with parameters runs for the first time, inside a model that has run before."""
        count, passes = self._remade
        if passes != self.passes:
            self._remade = count + 1 if passes == self.passes - 1 else 1, self.passes
        if self._remade[0] == REPEATS:
            message = (
                f"A new {type(layer).__name__} with new random weights was made in {REPEATS} steps "
                f"in a row ({place(source_line())}), so it never learns. Make layers in __init__, "
                "not in forward."
            )
            self.found(Finding("no_update", "a layer is made in forward", message))

    def _check_stale(self, weight: Weight) -> None:
        """`weight` is updated with the gradient that it holds."""
        weight.stale_updates += weight.is_stale
        if weight.is_stale and weight.stale_updates == 2:
            message = (
                f"The gradient of {weight.name} is not cleared after an update. backward() "
                f"({place(self.line)}) adds to the old one, so {weight.stale_updates} of the first "
                f"{weight.passes} steps have already used old gradients again. Call "
                "optimizer.zero_grad(), or p.grad.zero_(), once for each update."
            )
            self.found(Finding("stale_gradients", "stale gradients", message))

    def taken(self, node: Node) -> None:
        """The value of `node` was taken off the tape. Note the line on the weights behind it."""
        line, nodes = source_line(), [node]
        for node in nodes:  # the list grows as we go
            if node.op and not self._cut.get(node):
                self._cut[node] = True
                nodes += filter(None, node.parents)
            elif not node.op and node.keeper and (tensor := node.keeper()) is not None:
                weight = self.weights.of(tensor)
                weight.cut = weight.cut or line

    def consulted(self, optimizer: Any, stepping: bool) -> None:
        """Learn which weights an optimizer holds, and check the gradients that it will use."""
        stepper, groups = self._steppers.get(optimizer), vars(optimizer).get("param_groups")
        if (stepper and not stepping) or not groups or vars(optimizer).get("_building"):
            return
        if not stepper:
            stepper = self._steppers[optimizer] = Stepper(type(optimizer).__name__, source_line())
        held = {self.weights.of(p): p for group in groups for p in group["params"] if p._node}
        for weight in held:
            weight.stepper = stepper
        if stepping and held:
            for group in groups:
                for weight in filter(None, map(self.weights.get, group["params"])):
                    weight.rate = float(group.get("lr") or 0) if "lr" in group else math.nan
            stepper.steps, stepper.line = stepper.steps + 1, source_line()
            self._check_step(stepper, held)
            stepper.passes = self.passes

    def _check_step(self, stepper: Stepper, held: dict[Weight, Tensor]) -> None:
        for weight, tensor in held.items():
            weight.stepped_by = stepper
            if weight.is_stale and has_gradient(tensor):
                self._check_stale(weight)
        unreached = [w for w, tensor in held.items() if not w.passes and tensor._grad is None]
        self._orphans = [weight for weight in unreached if not weight.cut]
        cut = [weight for weight in unreached if weight.cut and weight.is_untrained]
        if cut and stepper.steps >= REPEATS and self.passes > stepper.passes:
            self.found(_cut_graph(cut, stepper))

        filled = [w for w in held if w.passes and self.passes > stepper.passes and not w.moved()]
        grads = ((w, held[w]._grad) for w in filled)
        cleared = all(grad is None or stamp(grad) != w.gradient_stamp for w, grad in grads)
        if not cleared or any(map(has_gradient, reversed(held.values()))):
            stepper.empty = 0
            return
        # A closure, or a search, moves weights that had no gradient when `step` was called.
        stamps = [stamp(tensor) for tensor in held.values()]
        stepper.empty = stepper.empty + 1 if filled or stamps == stepper.stamps else 1
        stepper.stamps = stamps
        if stepper.empty >= REPEATS and not (cut and self.passes):
            self._empty_steps(stepper, filled, len(unreached) == len(held))

    def _empty_steps(self, stepper: Stepper, cleared: list[Weight], never_reached: bool) -> None:
        kind, backward = "no_update", f"backward() ({place(self.line)})"
        if cleared and set(cleared).isdisjoint(self.latest):
            kind = "cut_graph"
            reason = f"The {backward} before it does not reach its weights. Look for a detach()."
        elif cleared:
            reason = f"The gradients are cleared between {backward} and the next step(). {ORDER}"
        elif not never_reached:
            return  # it rests, as one player of a GAN may
        elif not self.passes:
            reason = f"backward() is never called. {ORDER}"
        elif all(weight.is_input for weight in self.latest):
            kind = "cut_graph"
            reason = (
                f"{backward} stops at a tensor with no history. Compute the loss from the model's "
                "output, outside no_grad() and with no detach(), item() or tensor(...) between."
            )
        elif self.passes == stepper.passes or any(weight.has_moved for weight in self.latest):
            return  # its turn may come
        else:
            reason = (
                f"{backward} reaches {listing(_names(self.latest))}, but the optimizer holds other "
                "tensors. Make it from the parameters of the model that you train."
            )
        message = (
            f"{stepper.name}.step() ({place(stepper.line)}) has run {stepper.empty} times in a row "
            f"with no gradient, so it changes nothing. {reason}"
        )
        self.found(Finding(kind, "step() has no gradients", message))

    def doubts(self) -> Iterator[Finding]:
        """What is a mistake if the run ends here. An update may still be to come."""
        waiting = [w for w in self._waiting if not w.moved() and w.wanted >= REPEATS]
        waited = self._dropped.total() >= 2 or self._used or self.passes >= LONGEST_WAIT
        if not waited:
            return
        steps = {w: w.stepper.steps for w in waiting if w.stepper}
        held = [w for w in steps if not steps[w] or (steps[w] >= REPEATS and not self._used)]
        # To leave out layers that are trained, or in eval() mode, is fine-tuning.
        left_out = [w for w in waiting if not w.stepper and not w.in_eval]
        has_layer = any(weight.is_untrained and weight.is_layer for weight in left_out)
        if held:
            yield self._unchanged(held, f"No optimizer's step() changes them. {ORDER}")
        elif has_layer and self._orphans:
            reason = "They are in no optimizer. Make the optimizer after the model is complete."
            yield self._unchanged(left_out, reason)
        elif has_layer and not self._used:
            reason = "Call optimizer.step(), or update them in place, as in p -= lr * p.grad."
            yield self._unchanged(left_out, reason)
        elif any(weight.is_default for weight in left_out):
            reason = "Give them to the optimizer, or freeze them with requires_grad_(False)."
            yield self._unchanged(left_out, f"They are in no optimizer. {reason}")
        for line, dropped in self._dropped.items():
            if self._used[line] and dropped >= 3 * max(self._used[line], REPEATS):
                message = (
                    f"The gradients of {dropped} backward passes ({place(line)}) were cleared "
                    f"unused, and only {self._used[line]} led to an update. Is step() outside the "
                    f"loop over the batches? {ORDER}"
                )
                yield Finding("no_update", "most gradients are not used", message)

    def _unchanged(self, weights: list[Weight], reason: str) -> Finding:
        line = Counter(self._waiting[weight] for weight in weights).most_common(1)[0][0]
        message = (
            f"{listing(_names(weights))} got gradients from {weights[0].passes} backward passes "
            f"({place(line)}), but never changed. {reason}"
        )
        return Finding("no_update", "weights never change", message)


def _names(weights: list[Weight]) -> list[str]:
    return [str(weight.name) for weight in weights]


def _cut_graph(cut: list[Weight], stepper: Stepper) -> Finding:
    assert cut[0].cut is not None
    message = (
        f"{listing(_names(cut))} got no gradient in {stepper.steps} steps of their optimizer, "
        f"because their result leaves the tape ({place(cut[0].cut)}). Remove the detach(), .data, "
        "item(), no_grad(), NumPy or tensor(...) between them and the loss."
    )
    return Finding("cut_graph", "the graph is cut", message)
