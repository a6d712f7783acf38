"""Follows what becomes of each call of a model, to tell training from evaluation: wrong_mode.

A call is training if a backward pass reaches its output. It is evaluation if its output is only
compared with targets. Anything else, such as a teacher's targets or a GAN's samples, is neither.
"""

import weakref
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
from tinygrad_cnn.viz.checks.names import Names, Notes, caller
from tinygrad_cnn.viz.recording.naming import tensors_in
from tinygrad_cnn.viz.watching.record import Run
from tinygrad_cnn.viz.watching.updates import REPEATS

MAX_CALLS = 512  # that wait to be told apart
SAMPLING = 3  # so many calls on one input draw samples on purpose, as Monte Carlo dropout does
# After these ops a prediction is still that prediction.
_KEEPS = set(
    """argmax argsort argtop cast cat clone contiguous exp expand gather index le log log_softmax lt
    max permute reshape round sigmoid softmax to_cpu transpose""".split()  # noqa: SIM905
)


class Setup(NamedTuple):
    """How a model is updated. A new phase of training, such as fine-tuning, changes it."""

    weights: int
    optimizer: Any
    rate: float

    def carries_on(self, earlier: "Setup") -> bool:
        """Whether this is the same training, perhaps with a schedule or a new optimizer."""
        same_way = self.optimizer is earlier.optimizer or self.rate == earlier.rate
        return self.weights == earlier.weights and same_way


@dataclass(eq=False)
class Model:
    """A module that the user calls directly."""

    name: str
    run: Run | None = None  # the latest that trained it
    classes: int = 0  # if it is trained as a classifier
    training_lines: set[Line] = field(default_factory=set)  # where calls that trained it ran
    batch: int = 0  # the fingerprint of the latest of them
    trained_with: Setup | None = None  # at its latest update in train() mode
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
    first_layer: int = 0  # its id, if the user called `forward` itself
    node: Callable[[], Node | None] | None = None  # a weak link to its output's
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
        """After `model.forward(x)`, only the layers are seen. Together they make one call."""
        owner, last = caller("forward"), self._waiting[-1] if self._waiting else None
        whole = module if owner is None else owner
        x = next((arg.array for arg in args if isinstance(arg, Tensor) and arg.ndim), None)
        self._current = None
        if x is None or not any(role != "buffer" for role in whole._roles.values()):
            return  # a loss, or an activation
        if not (model := self._models.get(whole)):
            model = self._models[whole] = Model(str(self.names.get(whole)))
        is_part = last and last.model is model and last.first_layer not in (0, id(module))
        if owner is not None and is_part:
            self._current = last
            return
        fingerprint = hash(x[:1].tobytes() + x[-1:].tobytes())
        self._current = Call(model, source_line(), whole.training, len(x), fingerprint)
        self._current.first_layer = 0 if owner is None else id(module)
        self._waiting.append(self._current)

    def leave(self, output: Any) -> None:
        """Mark the output of a call that has ended."""
        if self.names.running or not (call := self._current):
            return
        self._current = None
        for tensor in tensors_in(output):
            self._made_by[tensor] = call
            if tensor._node:
                self._made_by[tensor._node], call.node = call, weakref.ref(tensor._node)
            if tensor.array.shape == (call.size, call.model.classes):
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
        call.is_used |= bool(result._node and not output._node and not call.node)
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
            labels = on_host(targets).flatten()
            call.labels = labels.round() if labels.dtype.kind == "f" else labels
        call.loss = name, mean, source_line()

    def _note_accuracy(self, call: Call, labels: Array) -> None:
        """A program that only counts right answers has shown the labels, so work out the loss."""
        run = call.model.run
        if call.loss or not (run and self._scores and self._scores[0] is call):
            return
        scores, labels = on_host(self._scores[1]), on_host(labels).ravel()
        fits = labels.dtype.kind in "iu" and len(labels) == len(scores) > 0
        fits = fits and 0 <= labels.min() <= labels.max() < scores.shape[1]
        if fits and run.loss_name in ("cross_entropy", "nll"):
            picked = scores[np.arange(len(labels)), labels]
            mean = (np.logaddexp.reduce(scores, axis=1) - picked).mean()
            call.loss = run.loss_name, float(mean), call.line

    def taken(self, tensor: Tensor, result: Any) -> None:
        """Follow an output off the tape. A classifier's answers go to NumPy to be scored."""
        if not (call := self._made_by.get(tensor)):
            return
        if isinstance(result, Tensor):
            self._made_by[result] = call
        elif classes := call.model.classes:
            is_labels = tensor.array.dtype.kind == "i" and tensor.array.size == call.size
            call.is_scored |= is_labels or tensor.array.shape == (call.size, classes)

    def backward(self, tape: list[Node]) -> list[Call]:
        """Return the calls that this backward pass trains, and judge those before them."""
        trained = list(dict.fromkeys(filter(None, map(self._made_by.get, tape))))
        for call in trained:
            call.is_used, call.model.classes = True, call.classes
            call.model.training_lines.add(call.line)
        self.settle(at_end=False)
        for call in trained:
            call.model.batch = call.fingerprint
        return trained

    def settle(self, at_end: bool) -> None:
        """Record the evaluations since the latest backward pass, and check their mode."""
        calls, self._scores = [call for call in self._waiting if not call.is_used], None
        self._waiting.clear()
        if not at_end:  # a call that is still on the tape may yet get its backward pass
            self._waiting.extend(filter(_is_undecided, calls))
            calls = [call for call in calls if not _is_undecided(call)]
        for model in dict.fromkeys(call.model for call in calls):
            own = [call for call in calls if call.model is model]
            scored = _evaluations(model, [call for call in own if call.is_scored])
            model.evaluated |= any(not call.training for call in own)
            if model.run:
                _record_loss(model.run, scored)
            repeats = max(Counter(call.fingerprint for call in own).values())
            if repeats < SAMPLING and (wrong := [call for call in scored if call.active]):
                self.found(_evaluated_in_training(wrong))

    def updated(self, call: Call, setup: Setup, is_new: bool) -> None:
        """The gradients of `call` led to an update. To fine-tune in eval() mode is no mistake."""
        model, earlier = call.model, call.model.trained_with
        if call.training or not call.resting:
            model.trained_with, model.evaluated, model.in_eval = setup, False, 0
            return
        model.in_eval += 1
        is_mistake = model.evaluated and setup.carries_on(earlier) if earlier else is_new
        if is_mistake and model.in_eval >= REPEATS:
            message = (
                f"{model.name} was updated at least {model.in_eval} times in eval() mode "
                f"({place(call.line)}), so {call.resting} does not act as it should in training. "
                "Call model.train() at the start of each epoch."
            )
            self.found(Finding("wrong_mode", "trained in eval() mode", message))


def _is_undecided(call: Call) -> bool:
    return bool(call.active and call.node and call.node())


def _evaluations(model: Model, scored: list[Call]) -> list[Call]:
    """Leave out a second look at a training batch, and a last step that a `break` cut short."""
    scored = [call for call in scored if call.fingerprint != model.batch or not call.training]
    if not model.training_lines:
        return [call for call in scored if not call.node]
    in_loop = [call for call in scored if call.node and call.line in model.training_lines]
    return scored if len(in_loop) >= REPEATS else [call for call in scored if call not in in_loop]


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
