"""Follows what becomes of each call of a model, to tell training from evaluation: wrong_mode.

A call is training if a backward pass reaches its output. It is evaluation if its output is only
compared with targets. Anything else, such as a teacher's targets or a GAN's samples, is neither.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node, Op, mode
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn.modules.batchnorm import _BatchNorm
from tinygrad_cnn.nn.modules.dropout import _DropoutNd
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.checks.findings import Finding, Line, place
from tinygrad_cnn.viz.checks.losses import LOSSES
from tinygrad_cnn.viz.checks.names import Names, Notes
from tinygrad_cnn.viz.recording.naming import tensors_in
from tinygrad_cnn.viz.watching.record import Run

MAX_CALLS = 512  # that wait to be told apart
SAMPLING = 3  # so many calls on one input draw samples on purpose, as Monte Carlo dropout does
# After these ops a prediction is still that prediction.
_KEEPS = set(
    """argmax argsort argtop cast cat clone contiguous exp expand gather index le log log_softmax lt
    max permute reshape round sigmoid softmax to_cpu transpose""".split()  # noqa: SIM905
)


@dataclass(eq=False)
class Model:
    """A module that the user calls directly."""

    name: str
    run: Run | None = None  # the latest that trained it
    training_line: Line | None = None
    trained_with: Any = None  # the weights and optimizer of its latest update in train() mode
    evaluated: bool = False  # since that update
    in_eval: int = 0  # updates in eval() mode since that one


@dataclass(eq=False)
class Call:
    """One run of a model's forward."""

    model: Model
    line: Line
    training: bool  # the model's mode
    size: int  # of the batch
    fingerprint: int  # of the input
    active: str = ""  # a layer that acted as in training
    resting: str = ""  # one that would have, but for eval()
    is_partly_frozen: bool = False
    has_node: bool = False
    is_scored: bool = False
    is_used: bool = False  # for training: its own, or another model's
    loss: tuple[str, float, Line] | None = None  # the op, its mean, and where it ran
    classes: int = 0
    labels: Array | None = None


class Calls:
    """`found` is called with each finding as soon as it is certain."""

    def __init__(self, names: Names, found: Callable[[Finding], None]) -> None:
        self.names, self.found = names, found
        self._models: Notes[Model] = Notes()
        self._made_by: Notes[Call] = Notes()  # by tensor, and by the node of an output
        self._current: Call | None = None
        self._waiting: deque[Call] = deque(maxlen=MAX_CALLS)  # since the latest backward pass
        self._scores: tuple[Call, Array] | None = None  # the latest output of a classifier

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        """Begin a call, or note the mode of a layer inside it."""
        if len(self.names.running) == 1:
            self._begin(module, args)
        if (call := self._current) and module._roles.get("weight") == "parameter":
            call.is_partly_frozen |= not mode.grad_enabled or not getattr(module.weight, "_node", 1)
        has_statistics = isinstance(module, _BatchNorm) and module.running_mean is not None
        if (call := self._current) and (has_statistics or isinstance(module, _DropoutNd)):
            layer = f"{type(module).__name__} (layer {self.names.get(module)})"
            if not module.training:
                call.resting = call.resting or layer * bool(has_statistics or module.p)
            elif has_statistics and call.training:
                call.active = call.active or layer

    def _begin(self, module: Any, args: tuple[Any, ...]) -> None:
        x = next((arg.array for arg in args if isinstance(arg, Tensor) and arg.ndim), None)
        self._current = None
        if x is None or not any(role != "buffer" for role in module._roles.values()):
            return  # a loss, or an activation
        if not (model := self._models.get(module)):
            model = self._models[module] = Model(str(self.names.get(module)))
        some = x[:1].tobytes() + x[-1:].tobytes()
        self._current = Call(model, source_line(), module.training, len(x), hash(some))

    def leave(self, output: Any) -> None:
        """Mark the output of a call that has ended."""
        if self.names.running or not (call := self._current):
            return
        self._current = None
        self._waiting.append(call)
        for tensor in tensors_in(output):
            self._made_by[tensor] = call
            if tensor._node:
                self._made_by[tensor._node], call.has_node = call, True
            if tensor.ndim == 2 and call.model.run and call.model.run.chance:
                self._scores = call, tensor.array.copy()

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Follow an output through an op."""
        if op.name == "dropout" and (call := self._current):
            layer = self.names.running[-1]
            name, is_layer = self.names.get(layer), isinstance(layer, _DropoutNd)
            if not is_layer and not call.training:
                call.active = "F.dropout"
            elif call.training or not (name and name.path):  # or else it was switched on by itself
                call.active = call.active or f"dropout (in {name})"
        for arg in args:
            if call := self._made_by.get(arg):
                self._read(call, arg, op, args, result)

    def _read(self, call: Call, output: Tensor, op: Op, args: Any, result: Any) -> None:
        call.is_used |= bool(result._node and not output._node)
        if op.name in _KEEPS:
            self._made_by[result] = call
        elif op.name in LOSSES and output is args[0] and output.array.size:
            call.is_scored = True
            if not call.loss:
                self._note_loss(call, op.name, args, result)
        elif op.name in ("eq", "ne", "sub"):
            other = args[1] if output is args[0] else args[0]
            if isinstance(other, Tensor) and other.ndim and not self._made_by.get(other):
                call.is_scored |= len(other) == call.size or op.name != "sub"
                self._note_accuracy(call, other.array)

    def _note_loss(self, call: Call, name: str, args: Any, result: Any) -> None:
        scores, targets = args[0].array, args[1].array
        if name in ("cross_entropy", "nll"):
            mean, call.classes = float(result.array) * args[-1] / len(scores), scores.shape[1]
        elif name == "mse":
            mean = float(result.array) * args[-1] / scores.size
        else:
            mean, call.classes = float(result.array.mean()), 2 * (targets.size == call.size)
        if call.classes and targets.size == call.size and result._node:
            call.labels = np.rint(on_host(targets)).ravel()
        call.loss = name, mean, source_line()

    def _note_accuracy(self, call: Call, labels: Array) -> None:
        """A program that only counts right answers has shown the labels, so work out the loss."""
        run = call.model.run
        if call.loss or not (run and self._scores and self._scores[0] is call):
            return
        scores, labels = on_host(self._scores[1]), on_host(labels).ravel()
        fits = labels.dtype.kind in "iu" and len(labels) == len(scores) > 0
        if fits and run.loss_name in ("cross_entropy", "nll") and labels.min() >= 0:
            if labels.max() < scores.shape[1]:
                picked = scores[np.arange(len(labels)), labels]
                mean = (np.logaddexp.reduce(scores, axis=1) - picked).mean()
                call.loss = run.loss_name, float(mean), call.line

    def taken(self, tensor: Tensor, result: Any) -> None:
        """Follow an output off the tape. Labels that go to NumPy are about to be scored."""
        if not (call := self._made_by.get(tensor)):
            return
        if isinstance(result, Tensor):
            self._made_by[result] = call
        elif tensor.array.dtype.kind == "i" and tensor.array.size == call.size > 1:
            call.is_scored |= call.model.run is not None

    def backward(self, tape: list[Node]) -> list[Call]:
        """Return the calls that this backward pass trains, and judge those before them."""
        trained = list(dict.fromkeys(filter(None, map(self._made_by.get, tape))))
        for call in trained:
            call.is_used, call.model.training_line = True, call.line
        self.settle()
        return trained

    def settle(self) -> None:
        """Record the evaluations since the latest backward pass, and check their mode."""
        calls, self._scores = list(self._waiting), None
        self._waiting.clear()
        for model in dict.fromkeys(call.model for call in calls):
            own = [call for call in calls if call.model is model]
            scored = [call for call in own if call.is_scored and _is_evaluation(call)]
            model.evaluated |= any(not call.training and not call.is_used for call in own)
            if model.run:
                _record_loss(model.run, scored)
            repeats = max(
                Counter(call.fingerprint for call in own if not call.is_used).values() or [0]
            )
            if repeats < SAMPLING and (wrong := [call for call in scored if call.active]):
                self.found(_evaluated_in_training(wrong))

    def updated(self, call: Call, trained_with: Any, is_new: bool) -> None:
        """The gradients of `call` led to an update. To fine-tune in eval() mode is no mistake."""
        model = call.model
        if call.training or not call.resting:
            model.trained_with, model.evaluated, model.in_eval = trained_with, False, 0
            return
        model.in_eval += 1
        forgotten = model.evaluated and model.trained_with == trained_with
        if model.in_eval >= SAMPLING and (forgotten or (is_new and not model.trained_with)):
            message = (
                f"{model.name} has been updated {model.in_eval} times in eval() mode "
                f"({place(call.line)}), so {call.resting} does not act as it should in training. "
                "Call model.train() at the start of each epoch."
            )
            self.found(Finding("wrong_mode", "trained in eval() mode", message))


def _is_evaluation(call: Call) -> bool:
    """A call on the tape may still get its backward pass, if it is the training loop's own."""
    may_train = call.has_node and call.model.training_line in (None, call.line)
    return not call.is_used and not may_train


def _record_loss(run: Run, calls: list[Call]) -> None:
    losses = [(c.loss[1], c.size) for c in calls if c.loss and c.loss[0] == run.loss_name]
    if count := sum(size for _, size in losses):
        run.evaluation.add(run.steps, sum(loss * size for loss, size in losses) / count)


def _evaluated_in_training(calls: list[Call]) -> Finding:
    call = calls[0]
    cure = "Call model.eval() before you evaluate, and model.train() afterwards."
    if not call.training:
        cure = "Make nn.Dropout layers in __init__, or pass training=self.training to F.dropout."
    message = (
        f"{call.model.name} was evaluated on {sum(one.size for one in calls):,} samples "
        f"({place(call.line)}) while {call.active} acted as in training, so its score is not the "
        f"true one. {cure}"
    )
    return Finding("wrong_mode", "evaluated in train() mode", message)
