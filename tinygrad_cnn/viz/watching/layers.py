"""Measures each layer in the steps that are looked at closely."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Op
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.checks.findings import Line
from tinygrad_cnn.viz.checks.inspector import weight_of
from tinygrad_cnn.viz.checks.measures import dead_units, rms
from tinygrad_cnn.viz.checks.names import Notes
from tinygrad_cnn.viz.watching.record import Layer, Run
from tinygrad_cnn.viz.watching.weights import Weight

KEPT = 1024  # activations of a layer, for its histogram
MAX_LAYERS = 512  # of a run
SATURATED = 0.97  # of tanh's range; the slope there is 6% of its greatest
_ACTIVATIONS = {"relu", "sigmoid", "tanh", "leaky_relu", "elu", "gelu", "silu", "hardtanh"}
# Spread evenly over [0, 1), and in step with no axis. No random number is drawn.
_PLACES = np.sort(np.arange(KEPT) * (5**0.5 - 1) / 2 % 1)


@dataclass
class _Output:
    """What a layer gave in this step: after its activation, if it has one."""

    line: Line
    values: Array
    activation: str = ""
    stuck: float = math.nan


def _some(array: Array) -> Array:
    places = (_PLACES * array.size).astype(np.intp) if array.size > KEPT else slice(None)
    return on_host(array).flat[places].astype(np.float32)


class Layers:
    """An activation belongs to the latest layer before it."""

    def __init__(self) -> None:
        self._outputs: Notes[_Output] = Notes()  # by weight tensor
        self._latest: _Output | None = None
        self._units: tuple[int, ...] | None = None  # the shape of the latest dense layer's output
        self._layers: Notes[Notes[Layer]] = Notes()  # by run, and then by weight
        self._before: list[tuple[Weight, Layer, Array, int]] = []

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Keep a little of a layer's output."""
        if not (result._node and result.array.size):
            return
        if (weight := weight_of(op, args)) is not None:
            self._latest = self._outputs[weight] = _Output(source_line(), _some(result.array))
            self._units = result.array.shape if result.ndim == 2 else None
        elif op.name in _ACTIVATIONS and (output := self._latest):
            self._latest, x = None, np.atleast_2d(on_host(args[0].array))
            output.line, output.activation = source_line(), op.name
            output.values = _some(result.array)
            if op.name == "relu":
                is_dense = self._units and math.prod(self._units) == x.size
                output.stuck = dead_units(x.reshape(self._units) if is_dense else x)[1]
            elif op.name in ("sigmoid", "tanh"):
                centred = output.values if op.name == "tanh" else 2 * output.values - 1
                output.stuck = float((abs(centred) > SATURATED).mean())

    def measure(self, run: Run, reached: dict[Weight, Tensor]) -> None:
        """Record the step whose backward pass has just ended."""
        if (layers := self._layers.get(run)) is None:
            layers = self._layers[run] = Notes()
        outputs = {w: self._outputs.get(tensor) for w, tensor in reached.items()}
        chosen = [w for w in reached if outputs[w] or (w.is_matrix and not w.is_input)]
        self._before, self._outputs, self._latest = [], Notes(), None
        for weight in chosen or [weight for weight in reached if weight.passes > 1]:
            tensor, output = reached[weight], outputs[weight]
            if tensor._grad is None or not tensor.array.size:
                continue
            if not (layer := layers.get(weight)):
                if len(run.layers) == MAX_LAYERS:
                    continue
                layer = layers[weight] = Layer(weight.name, run.line)
                layer.from_zero = not tensor.array.any()
                run.layers.append(layer)
            layer.gradient.add(run.steps, rms(on_host(tensor._grad.array)) * tensor.numel() ** 0.5)
            self._before.append((weight, layer, _some(tensor.array), run.steps))
            if output:
                layer.line, layer.activation = output.line, output.activation
                layer.first = output.values if layer.first is None else layer.first
                layer.last = output.values
                layer.stuck.add(run.steps, output.stuck)

    def measure_updates(self) -> None:
        """Record how far the measured weights have moved. With accumulation, that comes later."""
        moved = [entry for entry in self._before if entry[0].moved()]
        for weight, layer, before, step in moved:
            after = _some(weight.tensor().array)  # type: ignore[union-attr]
            if before.any() and after.shape == before.shape:
                layer.update.add(step, rms(after - before) / rms(before))
        if moved:
            self._before = []
