"""The observer that runs the checks of one step. Only what a backward pass reaches counts."""

from typing import Any

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node, Observer, Op, mode, reachable
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.checks import scales
from tinygrad_cnn.viz.checks.findings import Finding, Line, place
from tinygrad_cnn.viz.checks.losses import loss_mismatch, out_of_reach, source
from tinygrad_cnn.viz.checks.names import Name, Names, Notes
from tinygrad_cnn.viz.checks.samples import Samples
from tinygrad_cnn.viz.families import NORMS, REARRANGES
from tinygrad_cnn.viz.telling.phrases import quietly

_KEEPS_SCALE = {"reshape", "cast", "relu", "leaky_relu", "max_pool2d", "avg_pool2d"}


def weight_of(op: Op, args: tuple[Any, ...]) -> Tensor | None:
    """The trainable weight, if this op is a layer."""
    node = args[1]._node if op.name in scales.WEIGHTED and isinstance(args[1], Tensor) else None
    node = source(node, {"reshape", "transpose", "cast"})
    weight = node.keeper() if node and node.keeper and not node.op else None
    is_layer = weight is not None and weight.array.size and min(args[0].ndim, args[1].ndim) > 1
    return weight if is_layer and not (op.name == "matmul" and _is_leaf(args[0])) else None


def _is_leaf(tensor: Tensor) -> bool:
    return tensor._node is not None and tensor._node.op is None


class Inspector(Observer):
    """`findings` are certain. `suspects` are to be reported only if the run goes badly."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.findings: dict[str, Finding] = {}  # by kind
        self.suspects: list[Finding] = []  # of the latest backward pass
        self._samples: Notes[Samples | None] = Notes()  # by tensor
        # By node:
        self._places: Notes[tuple[Line, Name | None]] = Notes()
        self._certain: Notes[Finding | None] = Notes()
        self._doubtful: Notes[Finding | None] = Notes()
        self._starts: Notes[scales.Start] = Notes()

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        """Learn the module's names."""
        self.names.enter(module)

    def leave(self, module: Any, output: Any) -> None:
        """Note the end of a module's call."""
        self.names.leave()

    @quietly
    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Check one op."""
        if not (mode.grad_enabled and args and result.array.size):
            return
        line, node, x = source_line(), result._node, args[0]
        samples = self._follow(op, args, result, line)
        if node is None:
            return
        running = self.names.running
        self._places[node] = line, self.names.get(running[-1]) if running else None
        if (weight := weight_of(op, args)) is not None and x.array.size:
            self._certain[node] = samples and samples.mixed_in(x.array.shape)
            self._check_layer(node, args, weight, line)
        elif op.name == "relu" and (start := self._starts.get(x._node)):
            if start.constant == 0 and start.units >= scales.MIN_UNITS and not result.array.any():
                self._certain[node] = scales.same_start([start])
        elif finding := loss_mismatch(node, x, self._where):
            self._certain[node] = finding
        elif op.name == "mse":
            self._doubtful[node] = out_of_reach(node, on_host(args[1].array), self._where)
        elif samples and op.name in ("cross_entropy", "nll"):
            self._certain[node] = samples.mixed_in(x.array.shape)

    def _follow(self, op: Op, args: Any, result: Any, line: Line) -> Samples | None:
        """Where the samples are in the op's first input. Those of its result are noted."""
        x = args[0]
        if not isinstance(x, Tensor) or not x.array.size:
            return None
        samples, shape = self._samples.get(x), x.array.shape
        begins = op.name in scales.WEIGHTED or (op.name in REARRANGES and len(shape) > 2)
        if not samples and begins and not x._node and len(shape) > 1 and shape[0] > 1:
            samples = Samples.along_first_axis(shape)
        if samples and result.array.ndim:
            self._samples[result] = samples.after(op.name, shape, result.array.shape, args, line)
        return samples

    def _check_layer(self, node: Node, args: Any, weight: Tensor, line: Line) -> None:
        x, name = args[0], self.names.of(weight)
        if not x._node and (finding := scales.input_scale(on_host(x.array), name, line)):
            is_wide = x.array[0].size >= scales.WIDE
            (self._certain if is_wide else self._doubtful)[node] = finding
        is_depthwise = node.name == "conv2d" and args[-1] > 1  # it may be a blur
        if scales.is_untrained(weight) and not is_depthwise:
            self._starts[node] = scales.Start.of(node.name, on_host(args[1].array), name, line)

    def _where(self, node: Node) -> str:
        line, layer = self._places.get(node) or (None, None)
        inside = f"layer {layer}, " if layer and layer.path else ""
        return inside + place(line) if line else "computed earlier"

    def backward_started(self, seeds: dict[Node, Any]) -> None:
        """Keep what was found on the way to this loss."""
        tape = reachable(seeds)
        # A layer's scale, and its input's, do not matter if a normalization follows it.
        norms = (node for node in tape if node.name in NORMS)
        normalized = {source(node.parents[0], _KEEPS_SCALE) for node in norms}

        def along_tape(notes: Notes[Finding | None]) -> list[Finding]:
            found = ((node, finding) for node in tape if (finding := notes.get(node)))
            return [f for node, f in found if f.kind != "input_scale" or node not in normalized]

        starts = {node: start for node in tape if (start := self._starts.get(node))}
        is_whole = len(starts) == sum(node.name in scales.WEIGHTED for node in tape)
        equal = scales.equal_weights(list(starts.values())) if is_whole else None
        for finding in filter(None, [*along_tape(self._certain), equal]):
            self.findings.setdefault(finding.kind, finding)
        scaled = scales.scaled_weights([starts[node] for node in starts if node not in normalized])
        self.suspects = along_tape(self._doubtful) + ([scaled] if scaled else [])
