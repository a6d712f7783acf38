"""Checks the size of the inputs and of the first weights."""

import math
from typing import Any, NamedTuple

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz.checks.findings import Finding, Line, listing, place
from tinygrad_cnn.viz.checks.measures import rms
from tinygrad_cnn.viz.telling.phrases import span

WEIGHTED = {"linear", "conv2d", "conv2d_input_grad", "matmul"}  # their second argument is a weight
WIDE = 64  # numbers in a sample, as in an image. Fewer may be measurements in their own units.
LARGE_INPUT, NARROW_INPUT = 20, 0.02
DEFAULT_GAIN = 3**-0.5
LARGE_GAIN, SMALL_GAIN = 4, 0.01  # of one layer, and of all layers beside the default
MIN_UNITS = 4
INIT_CURE = "Keep the layers' default weights, or use nn.init.kaiming_normal_."


def is_untrained(weight: Any) -> bool:
    """Whether it was written no more often than setting it up takes. It may have been loaded."""
    return weight.memory.version <= 3


def is_default(weight: Array) -> bool:
    """Whether it is still as a new layer has it: uniform within ±1 / √inputs, or a flat vector."""
    if weight.ndim < 2:
        return weight.size > 1 and bool(weight.min() == weight.max())
    bound = math.prod(weight.shape[1:]) ** -0.5
    return 0.5 * bound < float(abs(weight).max()) <= bound * 1.000001


def input_scale(x: Array, layer: str, line: Line) -> Finding | None:
    """A finding, if the data that a first layer gets is far from a size of 1."""
    size, width = rms(x), float(x.max() - x.min())
    if LARGE_INPUT < size < math.inf:
        cure = "Subtract their mean and divide by their std, or divide an image's bytes by 255."
    elif 0 < width < NARROW_INPUT and x[0].size >= WIDE:
        cure = "ToTensor divides by 255. Do not divide again, nor give Normalize a std in bytes."
    else:
        return None
    message = (
        f"The inputs of {layer} go {span(x)} ({place(line)}), but layers and learning rates are "
        f"made for inputs that vary by about 1. {cure}"
    )
    return Finding("input_scale", "badly scaled inputs", message)


class Start(NamedTuple):
    """A layer's weights, before training."""

    name: str
    line: Line
    units: int
    inputs: int  # of each unit
    size: float
    constant: float | None  # their one value, if they are all equal

    @classmethod
    def of(cls, op: str, weight: Array, name: str, line: Line) -> "Start":
        """Measure the weight of `op`."""
        units = weight.shape[0 if op in ("linear", "conv2d") else 1]
        constant = float(weight.max()) if weight.min() == weight.max() else None
        return cls(name, line, units, weight.size // units, rms(weight), constant)

    @property
    def gain(self) -> float:
        """By how much the layer multiplies the size of random inputs."""
        return self.size * math.sqrt(self.inputs)


def equal_weights(layers: list[Start]) -> Finding | None:
    """Hidden units that start alike. A last layer, or one branch, may well start at 0."""
    all_flat = all(layer.constant is not None for layer in layers)
    flat = [one for one in layers[:-1] if one.units >= MIN_UNITS and (all_flat or one.constant)]
    return same_start(flat) if flat else None


def same_start(layers: list[Start]) -> Finding:
    """The finding for `layers` whose weights are all equal."""
    first = layers[0]
    message = (
        f"Every number of {listing([layer.name for layer in layers])} starts at "
        f"{numeral(first.constant or 0, 3)} (first used in {place(first.line)}). The {first.units} "
        f"units of such a layer start as copies, and cannot learn different things. {INIT_CURE}"
    )
    return Finding("bad_init", "equal weights", message)


def scaled_weights(layers: list[Start]) -> Finding | None:
    """Weights that are far larger or smaller than usual. Some networks learn all the same."""
    layers = [layer for layer in layers if layer.size]
    if len(layers) < 2:
        return None
    how, worst = "large", max(layers, key=lambda layer: layer.gain)
    if not worst.gain > LARGE_GAIN:
        how, worst = "small", min(layers, key=lambda layer: layer.gain)
        if not math.prod(layer.gain / DEFAULT_GAIN for layer in layers) < SMALL_GAIN:
            return None
    message = (
        f"The first weights are too {how}. Those of {worst.name} (used in {place(worst.line)}) "
        f"have a size of {numeral(worst.size, 2)}, where {worst.inputs} inputs call for about "
        f"{numeral(worst.inputs**-0.5, 2)}. {INIT_CURE}"
    )
    return Finding("bad_init", f"{how} weights", message)
