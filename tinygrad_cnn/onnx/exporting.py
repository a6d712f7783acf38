"""`export`: its arguments, and the runs of the model."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import no_grad, observing
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.onnx import table, writing
from tinygrad_cnn.onnx.graph import Graph, Node
from tinygrad_cnn.onnx.merging import BATCH_SIZES, ONE_PATH, merge
from tinygrad_cnn.onnx.recording import Recording, needed
from tinygrad_cnn.serialization.files import FilePath, write_all
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.probe import borrowed
from tinygrad_cnn.viz.recording.naming import tensors_in


def export(
    model: Module,
    args: Any,
    f: FilePath | BinaryIO,
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Mapping[str, Any] | Sequence[Any] | None = None,
    opset_version: int | None = None,
    export_params: bool = True,
    do_constant_folding: bool = True,
    dynamo: bool = True,
    external_data: bool = True,
    verbose: bool | None = None,
) -> None:
    """Write what `model(*args)` computes in eval mode to `f`, as one ONNX file with its weights.

    `args` is an example: a tensor, or a tuple of the model's arguments. For any batch size, give
    `dynamic_axes={"input": {0: "batch"}}` by input name, or `dynamic_shapes=({0: "batch"},)` by
    argument. The model is left as it was. The last four options are PyTorch's, and change nothing.
    """
    writing.require_onnx()
    if not (isinstance(f, str | os.PathLike) or hasattr(f, "write")):
        raise TypeError(f"export(model, args, f) takes a path or a binary file as f, not {f!r}")
    if not export_params:
        raise InputError("onnx.export always includes the weights; leave export_params out")
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    places = [i for i, arg in enumerate(args) if any(True for _ in tensors_in(arg))]
    if not places or not all(isinstance(args[i], Tensor) for i in places):
        kinds = ", ".join(type(arg).__name__ for arg in args)
        raise InputError(f"onnx.export takes each input as a tensor of its own, but got ({kinds})")

    with borrowed(model), no_grad():
        # This run also lets lazy layers and caches fill themselves.
        example = model(*(arg.clone() if isinstance(arg, Tensor) else arg for arg in args))
        inputs = dict(zip(_names("input", input_names, len(places)), places, strict=True))
        outputs = _names("output", output_names, len(list(tensors_in(example))))
        taken = [*inputs, *outputs, *Module.state_dict(model)]
        if twice := {name for name in (*inputs, *outputs) if taken.count(name) > 1}:
            raise InputError(f"onnx.export: inputs, outputs and weights share the names {twice}")
        axes = {**_by_input(model, inputs, dynamic_shapes), **(dynamic_axes or {})}
        batch, batched = _batch(axes, {name: args[i] for name, i in inputs.items()}, outputs)

        graphs, sizes = [], BATCH_SIZES if batched else (0, 0)
        for run, size in enumerate(sizes, 1):
            given = list(args)
            for name, i in inputs.items():
                given[i] = _sample(args[i], size if name in batched else 0, run == len(sizes))
            graphs.append(_graph(model, given, inputs, outputs, opset_version or writing.OPSET))
        graph = merge(graphs, batched[0] if batched else None)

    shapes = {}
    for runs in zip(*(each.inputs + each.outputs for each in graphs), strict=True):
        sides = zip(*(value.shape for value in runs), strict=True)
        shapes[runs[0].name] = [
            side[0] if len(set(side)) == 1 else batch if side == sizes else None for side in sides
        ]
    write_all(f, [writing.encode(graph, shapes)])


def _names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    """The names that were given, and then "input", "input_1" and so on for the rest."""
    names = [given] if isinstance(given, str) else list(given or ())
    if not count or len(names) > count:
        raise InputError(f"onnx.export: the model has {count} {kind} tensor(s); names are {names}")
    if len(set(names)) < len(names) or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"onnx.export: {kind}_names must be different strings; got {names}")
    return names + [f"{kind}_{i}" if i else kind for i in range(len(names), count)]


def _by_input(model: Module, inputs: dict[str, int], shapes: Any) -> dict[str, Any]:
    """`dynamic_shapes`, which goes by the arguments of `forward`, as `dynamic_axes`."""
    if isinstance(shapes, Mapping):
        arguments = list(inspect.signature(model.forward).parameters)
        if unknown := [name for name in shapes if name not in arguments]:
            raise InputError(f"dynamic_shapes names {unknown}, but forward takes {arguments}")
        shapes = [shapes.get(name) for name in arguments]
    return {name: shapes[i] for name, i in inputs.items() if i < len(shapes or ())}


def _batch(
    axes: dict[str, Any], inputs: dict[str, Tensor], outputs: list[str]
) -> tuple[str, list[str]]:
    """What the batch axis is called, and the inputs that have it. Outputs' shapes follow."""
    if unknown := [name for name in axes if name not in inputs and name not in outputs]:
        raise InputError(f"dynamic_axes names {unknown}, but there are only {[*inputs, *outputs]}")
    batched = [name for name in inputs if axes.get(name)]
    for name in batched:
        if list(axes[name]) != [0] or not inputs[name].ndim:
            raise InputError(
                f"onnx.export: only the batch, axis 0, can be dynamic, but {name!r} has "
                f"{axes[name]}. Export once for each image size"
            )
    labels = {str(axes[name][0]) for name in batched if isinstance(axes[name], Mapping)}
    if len(labels) > 1 or len({len(inputs[name]) for name in batched}) > 1:
        raise InputError(f"onnx.export: {batched} must have one batch size, with one name")
    return labels.pop() if labels else "batch", batched


def _sample(example: Tensor, batch: int, other_values: bool) -> Tensor:
    """A copy of `example`, repeated or cut to any `batch`, or else noise within its range."""
    if not example.numel():
        raise InputError(f"onnx.export: an example input is empty, of shape {tuple(example.shape)}")
    array = on_host(example.array)
    array = array[np.arange(batch) % len(array)] if batch else array
    if other_values:
        low, high, random = array.min(), array.max(), np.random.default_rng(0)
        if array.dtype.kind == "f":
            low, high = (low, high) if 0 < high - low < np.inf else (0, 1)
            array = random.uniform(low, high, array.shape)
        else:
            array = random.integers(int(low), int(high), array.shape, endpoint=True)
    return T.tensor(array, dtype=example.dtype, device=example.device)


def _graph(
    model: Module, args: list[Any], inputs: dict[str, int], outputs: list[str], opset: int
) -> Graph:
    """Run the model, and translate the steps that lead to its outputs."""
    recording = Recording(model, {name: args[i] for name, i in inputs.items()}, table.has)
    with observing(recording):
        results = [recording.value(tensor) for tensor in tensors_in(model(*args))]

    steps = needed(recording.steps, results)
    graph, lacking = Graph(recording.inputs, opset), list[str]()
    for op, values, result in steps:
        graph.result, graph.names[result] = result, ""
        try:
            if not table.has(op):
                raise table.Lacking
            graph.names[result] = table.TABLE[op.name](graph, *values)
        except table.Lacking as use:
            lacking.append(f"{op.name} {use}".strip())
    if lacking:
        hint = " Pass training=self.training to F.dropout." if "dropout" in lacking else ""
        names = "; ".join(dict.fromkeys(lacking))
        raise NotImplementedError(f"onnx.export lacks these ops: {names}.{hint}")
    if recording.reads_input:
        raise InputError(
            "onnx.export: the model reads the input's values, with `if`, `assert`, item(), "
            f"tolist(), numpy(), x[mask], nonzero() or the like. {ONE_PATH}"
        )
    for name, value in zip(outputs, results, strict=False):
        graph.nodes.append(Node("Identity", [graph.name(value)], name, {}))
        graph.outputs.append(replace(value, name=name))
    return graph
