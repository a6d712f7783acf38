"""A graph as the bytes of an ONNX file. This is the only part that needs the `onnx` package."""

from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.onnx.graph import Graph, Node

OPSET = 17  # the default version of ONNX's operators
MAX_BYTES = 2**31 - 2**24  # Protocol buffers end at 2 GiB.


def require_onnx() -> Any:
    """The `onnx` package."""
    try:
        import onnx
    except ImportError as error:
        raise ImportError("onnx.export needs the onnx package: pip install onnx") from error
    return onnx


def encode(graph: Graph, shapes: dict[str, list[Any]]) -> bytes:
    """`shapes` are the inputs' and outputs', with a name or None for a size that varies."""
    onnx, opset = require_onnx(), graph.opset
    if not 9 <= opset <= (newest := onnx.defs.onnx_opset_version()):
        raise InputError(f"onnx.export: opset_version must be from 9 to {newest}; got {opset}")
    helper, element_type = onnx.helper, onnx.helper.np_dtype_to_tensor_dtype
    if (size := sum(array.nbytes for array in graph.constants.values())) > MAX_BYTES:
        raise InputError(f"onnx.export: the weights are {size:,} bytes; the limit is {MAX_BYTES:,}")

    def node(step: Node) -> Any:
        settings = {
            key: element_type(value) if isinstance(value, np.dtype) else value
            for key, value in step.attributes.items()
        }
        unused = [f"{step.output}_values"] if step.second else []
        return helper.make_node(step.kind, step.inputs, [*unused, step.output], **settings)

    def declared(name: str, dtype: Any, shape: Any) -> Any:
        return helper.make_tensor_value_info(name, element_type(dtype), shape)

    def stored(name: str) -> Any:
        return onnx.numpy_helper.from_array(graph.constants[name], name)

    inputs, outputs = (
        [declared(value.name, value.dtype, shapes[value.name]) for value in values]
        for values in (graph.inputs, graph.outputs)
    )
    # The weights pass for inputs until the end, because the check copies the model.
    weights = {name: array for name, array in graph.constants.items() if array.size > 64}
    stand_ins = [declared(name, array.dtype, array.shape) for name, array in weights.items()]
    small = [stored(name) for name in graph.constants if name not in weights]
    nodes = [node(step) for step in graph.nodes]
    body = helper.make_graph(nodes, "model", inputs + stand_ins, outputs, small)
    opsets = [helper.make_opsetid("", opset)]
    model = helper.make_model(body, opset_imports=opsets, producer_name="tinygrad_cnn")
    # The oldest format that fits, since runtimes refuse any that is newer than they are.
    model.ir_version = helper.find_min_ir_version_for(opsets)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as why:
        cure = f"\nTry opset_version={OPSET}." if opset < OPSET else ""
        raise InputError(f"onnx.export: opset {opset} cannot hold this model: {why}{cure}") from why

    del model.graph.input[len(inputs) :]
    model.graph.initializer.extend(map(stored, weights))
    return model.SerializeToString()
