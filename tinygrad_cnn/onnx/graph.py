"""An ONNX graph as plain Python values, which can be compared before they become a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.onnx.recording import Value


class Node(NamedTuple):
    """One ONNX operator, of which one output is used."""

    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    second: bool = False  # whether that is the operator's second output


class Graph:
    """Nodes and constants. Equal runs give equal names; those that users never see start with /."""

    def __init__(self, inputs: list[Value], opset: int) -> None:
        self.inputs, self.opset = inputs, opset
        self.outputs: list[Value] = []
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}
        self.names = {value: value.name for value in inputs}
        self.result = inputs[0]  # of the step that is being translated

    def add(self, kind: str, *inputs: Any, second: bool = False, **attributes: Any) -> str:
        """Add a node, and return its output's name. See `name` for what an input may be.

        With `second`, that is the second output, such as the positions of the values in the first.
        """
        names = [self.name(value) for value in inputs]
        self.nodes.append(Node(kind, names, f"/{kind}_{len(self.nodes)}", attributes, second))
        return self.nodes[-1].output

    def along(self, kind: str, x: Any, axes: Sequence[int], **attributes: Any) -> str:
        """Add a reduction or an Unsqueeze, whose axes became an input in opset 13 or 18."""
        if self.opset >= (13 if kind in ("ReduceSum", "Unsqueeze") else 18):
            return self.add(kind, x, axes, **attributes)
        return self.add(kind, x, axes=axes, **attributes)

    def name(self, value: Any) -> str:
        """The name of a Value, of a node's output, or of a new constant.

        A list becomes int64, as for a shape. A number takes the dtype of the step's result.
        """
        if isinstance(value, str):
            return value
        if isinstance(value, Value):
            if value not in self.names:
                self.names[value] = self._constant(value)
            return self.names[value]
        if not isinstance(value, np.ndarray):
            value = np.array(value, np.int64 if np.iterable(value) else self.result.dtype)
        self.constants[name := f"/constant_{len(self.constants)}"] = value
        return name

    def _constant(self, value: Value) -> str:
        array: Any = value.array
        if value.name:
            self.constants[value.name] = array
            return value.name
        if array.ndim and array.size and (array == array.flat[0]).all():
            # As from zeros_like(x). Its shape stands apart, so that it can follow the batch size.
            return self.add("Expand", np.array(array.flat[0]), array.shape)
        counts = array.dtype == np.int64 and np.array_equal(array.ravel(), np.arange(array.size))
        if counts and array.size > 1 and self.opset >= 11:  # As from arange(len(x)), likewise.
            return self.counting(np.array(array.size, np.int64), array.shape)
        return self.name(array)

    def counting(self, size: Any, shape: Any) -> str:
        """The `size` numbers 0, 1, 2, … in `shape`."""
        zero, one = np.array(0, np.int64), np.array(1, np.int64)
        return self.add("Reshape", self.add("Range", zero, size, one), shape)

    def cast(self, value: Any, dtype: Any) -> Any:
        """A Value or a number, in `dtype`."""
        if not isinstance(value, Value):
            return np.asarray(value).astype(dtype)
        return value if value.dtype == dtype else self.add("Cast", value, to=np.dtype(dtype))
