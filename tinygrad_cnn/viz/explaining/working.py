"""How an entry of a result was computed: as a sum of products, or by a formula."""

import re

import numpy as np

from tinygrad_cnn.engine.formulas.rules import variable
from tinygrad_cnn.engine.formulas.symbols import expression
from tinygrad_cnn.viz.explaining.wiring import Read, along, channel_settings
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.phrases import quietly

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
    """The formula of an op that treats each entry alone, with gaps for that entry's numbers."""
    assert value.op is not None
    if value.op_name in ("batch_norm", "frozen_batch_norm"):
        weight, bias, mean, std = (along(array, value) for array in channel_settings(value))
        x = along(value.array_at(0), value)
        return ["weight ", weight, " × (", x, " − mean ", mean, ") / std ", std, " + bias ", bias]
    if not value.op.__module__.endswith(("ops.pointwise", "ops.activations")):
        return []
    args = [
        variable(f"gap{at}gap", ()) if isinstance(arg, Value) else arg
        for at, arg in enumerate(value.args)
    ]
    pieces = re.split(r"gap(\d+)gap", expression(value.op, args).text.replace("·", " × "))
    return [
        along(np.asarray(value.array_at(int(piece))), value) if odd % 2 else piece
        for odd, piece in enumerate(pieces)
    ]
