"""From several runs to one graph that is right for every input.

Ops get plain numbers: after `x.view(len(x), -1)`, nothing says that 2 was the batch size. So the
model runs at three batch sizes, and a constant that goes as a + b · N is computed from N in the
graph. The last run has other values too. Any other difference between the runs means that the
model did something that no op has recorded, and a graph of one run would be wrong.
"""

from collections.abc import Sequence

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.onnx.graph import Graph, Node

BATCH_SIZES = (2, 3, 5)  # Not 1, where squeeze() and broadcasting behave differently.
ONE_PATH = "A file holds one path: use torch.where in place of `if`, and do not loop over samples"


def merge(graphs: Sequence[Graph], batched: str | None) -> Graph:
    """The first graph, made general. `batched` is an input whose first axis is N, if N may vary."""
    first, varying = graphs[0], {}
    or_batch = ", or with the batch size" if batched else ""
    if any(other.nodes != first.nodes for other in graphs):
        raise InputError(
            f"onnx.export: the model's ops change with the input's values{or_batch}. {ONE_PATH}"
        )
    for name in first.constants:
        runs = [graph.constants[name] for graph in graphs]
        if all(run is runs[0] or np.array_equal(run, runs[0], equal_nan=True) for run in runs[1:]):
            continue
        if not (batched and _is_linear(runs)):
            user = next(node.kind for node in first.nodes if name in node.inputs)
            raise InputError(
                f"onnx.export: one {user} gets numbers that no op has computed, and that change "
                f"with the input's values{or_batch}. Look in the model's forward for "
                "tensor(x), random numbers, counters, quantiles, histograms or a mask's count"
            )
        varying[name] = runs[1] - runs[0]
    if batched and varying:
        _follow_batch(first, varying, batched)
    return first


def _is_linear(runs: list[Array]) -> bool:
    if len({run.shape for run in runs}) > 1 or runs[0].dtype == bool:
        return False
    steps = np.subtract(BATCH_SIZES, BATCH_SIZES[0]).tolist()
    slope = runs[1] - runs[0]
    return all(np.array_equal(run, runs[0] + n * slope) for n, run in zip(steps, runs, strict=True))


def _follow_batch(graph: Graph, slopes: dict[str, Array], batched: str) -> None:
    """Replace each constant that has a slope with nodes that compute it."""
    body = list(graph.nodes)
    shapes = {node.inputs[1] for node in body if node.kind == "Reshape"}
    in_graph = {}
    for name, slope in slopes.items():
        unknown = np.count_nonzero(slope) + np.count_nonzero(graph.constants[name] == -1)
        if name in shapes and unknown == 1:  # Reshape works out one size itself.
            graph.constants[name] = np.where(slope, -1, graph.constants[name])
        else:
            in_graph[name] = slope
    if not in_graph:
        return
    size = graph.add("Gather", graph.add("Shape", batched), np.array(0, np.int64))
    for name, slope in in_graph.items():
        start = np.asarray(graph.constants[name] - BATCH_SIZES[0] * slope)
        growth = graph.add("Mul", graph.add("Cast", size, to=slope.dtype), np.asarray(slope))
        graph.nodes.append(Node("Add", [growth, graph.name(start)], name, {}))
    graph.constants = {name: c for name, c in graph.constants.items() if name not in in_graph}
    graph.nodes = graph.nodes[len(body) :] + body
