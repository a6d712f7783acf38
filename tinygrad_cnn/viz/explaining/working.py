"""How an entry of a result was computed: as a sum of products, or by a formula."""

import re

import numpy as np

from tinygrad_cnn.engine.formulas.rules import variable
from tinygrad_cnn.engine.formulas.symbols import expression, numeral
from tinygrad_cnn.kernels.softmax import log_softmax, logsumexp
from tinygrad_cnn.viz.explaining.shares import widened
from tinygrad_cnn.viz.explaining.wiring import ALL_NORMS, Read, along, norm_settings
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.phrases import quietly, written_sum

# Ops whose result is Σ input × local derivative, over these arguments.
_SUMS = {
    **dict.fromkeys(("conv2d", "linear"), (0, 2)),
    **dict.fromkeys(("conv2d_input_grad", "conv2d_weight_grad", "linear_input_grad"), (0,)),
    **dict.fromkeys(("matmul", "avg_pool2d", "sum", "mean", "resample", "cumsum"), (0,)),
    **dict.fromkeys(("col2im", "nll"), (0,)),
}


def summed(value: Value) -> tuple[int, ...]:
    """The positions of the arguments whose products add up to the result; often none."""
    return () if value.op is None or value.op.may_alias else _SUMS.get(value.op_name, ())


@quietly
def formula(value: Value) -> list[str | Read]:
    """The op's formula, with gaps for the numbers of one entry; empty if it has no short one."""
    if value.op is None or value.op.may_alias or value.is_custom or not value.array.size:
        return []
    if value.op_name in ALL_NORMS:
        weight, bias, mean, std = (along(array, value) for array in norm_settings(value))
        x = along(value.array_at(0), value)
        return ["weight ", weight, " × (", x, " − mean ", mean, ") / std ", std, " + bias ", bias]
    if value.op_name == "cross_entropy":
        return _cross_entropy(value)
    if value.op_name in ("max_pool2d", "min_pool2d"):
        return [f"the {value.op_name[:3]}imum of its window"]
    if value.op_name in ("softmax", "log_softmax"):
        return _softmax(value)
    if not value.op.__module__.endswith(("ops.pointwise", "ops.activations")):
        return []
    args = [
        variable(f"gap{at}gap", ()) if isinstance(arg, Value) else arg
        for at, arg in enumerate(value.args)
    ]
    pieces = re.split(r"gap(\d+)gap", expression(value.op, args).text.replace("·", " × "))
    return [
        along(value.array_at(int(piece)), value) if odd % 2 else piece
        for odd, piece in enumerate(pieces)
    ]


def _softmax(value: Value) -> list[str | Read]:
    x, axes = widened(value.array_at(0)), value.argument("axes")
    total = along(logsumexp(x, axes, True), value)  # the sum itself might overflow
    pieces: list[str | Read] = [along(x, value), " − log Σ exp ", total]
    return ["exp(", *pieces, ")"] if value.op_name == "softmax" else ["", *pieces]


def _cross_entropy(value: Value) -> list[str | Read]:
    logs = log_softmax(widened(value.array_at(0)), (1,))
    losses = -np.where(value.constant() != 0, logs * value.constant(), 0).sum(axis=1)
    mean = f"({written_sum(losses.tolist())}) / {numeral(value.argument('n'))}"
    return [f"each sample adds −Σ target × log softmax(logits): {mean}"]
