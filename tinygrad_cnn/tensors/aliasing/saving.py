"""What the forward pass keeps for the backward pass: only the values that a wanted rule reads."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tinygrad_cnn.engine import Node, Op
from tinygrad_cnn.engine.node import OUT
from tinygrad_cnn.tensors.state import Memory, State


def save(result: Any, args: Sequence[Any], extra: Any) -> None:
    """Complete the node of a new `result`. A saved array goes with its memory's version."""
    node = result._node
    parents, arrays = node.parents, node.args
    plan = _Plan(node.op, *map(type, parents + arrays))
    if plan.constants:
        node.constant_shapes = {}
        for position in plan.constants:
            node.constant_shapes[position], parents[position] = arrays[position].shape, None
        if not any(parents):
            result._node = None
    for position in plan.dropped:
        arrays[position] = None
    if not plan.single_use:
        return
    node.saved = saved = []
    for position in plan.kept:
        arg = args[position]
        memory = arg.memory if isinstance(arg, State) else Memory()
        saved.append((position, memory, memory.version))
        if memory.exported or arg is arrays[position]:  # nobody counts edits through NumPy
            arrays[position] = arrays[position].copy(order="K")
    if plan.keeps_out:
        node.out, memory = result.array, result.memory
        saved.append((OUT, memory, memory.version))
    if plan.keeps_extra:
        node.extra = extra


@lru_cache(maxsize=1024)
class _Plan:
    """What to save, worked out once for each mix of arguments that an op meets."""

    def __init__(self, op: Op, *types: type) -> None:
        parents, args = types[: len(types) // 2], types[len(types) // 2 :]
        is_array = [hasattr(kind, "strides") and not issubclass(kind, np.generic) for kind in args]
        arrays = {i: op.parameter(i) for i in range(len(args)) if is_array[i]}
        wanted = {i for i, name in arrays.items() if parents[i] is Node and name in op.rules}
        reads = set().union(*(op.rules[arrays[i]].reads for i in wanted))
        # The positions of the arrays with no gradient; that a wanted rule reads; that none does.
        self.constants = [i for i in arrays if i not in wanted]
        self.kept = [i for i, name in arrays.items() if name in reads]
        self.dropped = [i for i in arrays if i not in self.kept]
        self.keeps_out, self.keeps_extra = "out" in reads, op.extra in reads
        # Whether a rule reads a value of the forward pass, which backward then frees.
        self.single_use = bool(self.kept) or not reads.isdisjoint(["out", op.extra, *op.rules])
