"""Every op in the package, and the sample calls from `samples/` that the generic tests run."""

import importlib
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import ops
from tinygrad_cnn.engine import Op, sums

_modules = [
    importlib.import_module(f"{ops.__name__}.{m.name}") for m in pkgutil.iter_modules(ops.__path__)
]
OPS = {v for module in [*_modules, sums] for v in vars(module).values() if isinstance(v, Op)}

SAMPLES = {}
for _file in sorted(Path(__file__).with_name("samples").glob("*.py")):
    SAMPLES |= importlib.import_module(f"tests.ops.samples.{_file.stem}").SAMPLES

CALLS = [
    pytest.param(op, args, id=f"{op.name}-{number}")
    for op, samples in SAMPLES.items()
    for number, args in enumerate(samples)
]


def as_tensors(op, args, dtype=tg.float64, device="cpu"):
    """A sample's arrays as tensors. The float ones that have a rule require a gradient."""

    def convert(position, array):
        if array.dtype.kind != "f":
            return tg.tensor(array, device=device)
        wanted = op.parameter(position) in op.rules
        return tg.tensor(array, dtype=dtype, device=device, requires_grad=wanted)

    return [convert(i, a) if isinstance(a, np.ndarray) else a for i, a in enumerate(args)]
