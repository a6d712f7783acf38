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
from tinygrad_cnn.viz.checks.measures import dead_units, rms
from tinygrad_cnn.viz.checks.names import Notes
from tinygrad_cnn.viz.watching.record import Layer, Run
from tinygrad_cnn.viz.watching.weights import Weight

KEPT = 1024  # activations of a layer, for its histogram
IMAGES = 32  # of a batch, in which to look for dead channels
NEAR_ZERO = 0.05  # a layer's gain; that of a new one is about 0.6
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
        self._layers: dict[Run, Notes[Layer]] = {}  # by weight
        self._before: dict[Run, list[tuple[Weight, Layer, Array]]] = {}  # until its next update

    def computed(self, op: Op, args: tuple[Any, ...], result: Any, weight: Tensor | None) -> None:
        """Keep a little of a layer's output. `weight` is the op's, if it has one."""
        if not (result._node and result.array.size):
            return
        if weight is not None:
            self._latest = self._outputs[weight] = _Output(source_line(), _some(result.array))
            self._units = result.array.shape if result.ndim == 2 else None
        elif op.name in _ACTIVATIONS and (output := self._latest):
            self._latest, x = None, np.atleast_2d(on_host(args[0].array))
            output.line, output.activation = source_line(), op.name
            output.values = _some(result.array)
            if op.name == "relu":
                is_dense = self._units and math.prod(self._units) == x.size
                output.stuck = dead_units(x.reshape(self._units) if is_dense else x[:IMAGES])[1]
            elif op.name in ("sigmoid", "tanh"):
                centred = output.values if op.name == "tanh" else 2 * output.values - 1
                output.stuck = float((abs(centred) > SATURATED).mean())

    def measure(self, run: Run, reached: dict[Weight, Tensor]) -> None:
        """Record the step whose backward pass has just ended."""
        layers = self._layers.setdefault(run, Notes())
        outputs = {w: self._outputs.get(tensor) for w, tensor in reached.items()}
        chosen = [w for w in reached if outputs[w] or (w.is_matrix and not w.is_input)]
        self._before[run], self._outputs, self._latest = [], Notes(), None
        for weight in chosen or [weight for weight in reached if weight.passes > 1]:
            tensor, output = reached[weight], outputs[weight]
            if tensor._grad is None or not tensor.array.size:
                continue
            if not (layer := layers.get(weight)):
                if len(run.layers) == MAX_LAYERS:
                    continue
                layer = layers[weight] = Layer(weight.name, run.line, tensor.array.size)
                inputs = math.prod(tensor.array.shape[1:])
                layer.from_zero = rms(_some(tensor.array)) * inputs**0.5 < NEAR_ZERO
                run.layers.append(layer)
            layer.gradient.add(run.steps, rms(on_host(tensor._grad.array)) * tensor.numel() ** 0.5)
            self._before[run].append((weight, layer, _some(tensor.array)))
            if output:
                layer.line, layer.activation = output.line, output.activation
                layer.first = output.values if layer.first is None else layer.first
                layer.last = output.values
                layer.stuck.add(run.steps, output.stuck)

    def measure_updates(self, run: Run, moved: list[Weight]) -> None:
        """Record how far an update has `moved` the weights, if they were measured before it."""
        for weight, layer, before in self._before.pop(run, ()):
            if weight in moved and (tensor := weight.tensor()) is not None and before.any():
                after = _some(tensor.array)
                if after.shape == before.shape:
                    layer.update.add(run.steps, rms(after - before) / rms(before))

    def forget(self, run: Run) -> None:
        """Let go of a run that is no longer kept."""
        self._layers.pop(run, None)
        self._before.pop(run, None)
