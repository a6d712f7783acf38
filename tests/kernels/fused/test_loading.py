"""Whatever happens to Numba, the program goes on."""

import ast
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tinygrad_cnn
from tinygrad_cnn.kernels import dispatch, loading
from tinygrad_cnn.kernels.fused import adapter

STEPS = """
import tinygrad_cnn as tg
weight = tg.ones(100_000, requires_grad=True)
optimizer = tg.optim.SGD([weight], lr=0.25)
weight.grad = tg.ones(100_000)
optimizer.step()
optimizer.step()
print(weight.relu().sum().item())
"""
BREAK = "def broken(*args, **named): raise RuntimeError('LLVM says\\nno')\n"
FAULTS = {
    "import": ("import sys; sys.modules['llvmlite'] = None", "llvmlite"),
    "too old": (
        "import numba as n; n.version_info = n.version_info._replace(short=(0, 60))",
        "old",
    ),
    "a name is gone": ("import numba.core.caching as c; del c.NullCache", "NullCache"),
    "a late name is gone": ("import numba.core.compiler as c; del c.compile_internal", "compile_"),
    "LLVM": (BREAK + "import numba, llvmlite.binding as b; b.parse_assembly = broken", "says no"),
}

# Sends a real SIGINT after so many calls of Python functions, until the kernel gets through.
INTERRUPTED = """
import itertools, signal, sys
import numpy as np
from tinygrad_cnn.kernels import elementwise, loading

signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.ones(100_000, np.float32)
for heard in range(50):
    calls, sent = itertools.count(1), []
    def interrupt(frame, event, argument):
        if next(calls) == int(sys.argv[1]):
            sent.append(True)
            signal.raise_signal(signal.SIGINT)
    try:
        sys.settrace(interrupt)
        result = elementwise.relu(x)
    except KeyboardInterrupt:
        continue
    finally:
        sys.settrace(None)
    break
assert heard and not sent and not loading.given_up and (result == 1).all()
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert "tinygrad_cnn.kernels.fused.elementwise" in sys.modules
"""


def run(script, cache, *args):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "TINYGRAD_CNN_KERNELS": "auto"}
    command = [sys.executable, "-c", script, *args]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, [line for line in done.stderr.splitlines() if "compiling" not in line]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_costs_one_line_and_no_update_is_lost_or_doubled(fault, tmp_path):
    prelude, reason = FAULTS[fault]
    output, (line,) = run(prelude + STEPS, tmp_path)
    assert output == "50000.0\n" and "NumPy kernels" in line and reason in line


@pytest.mark.parametrize("calls", [3_000, 40_000])
def test_ctrl_c_while_importing_or_compiling_is_heard_and_breaks_nothing(calls, tmp_path):
    assert run(INTERRUPTED, tmp_path, str(calls)) == ("", [])


def test_ctrl_c_waits_for_the_outermost_block_and_other_threads_may_enter():
    def enter():
        with loading.uninterrupted():
            return "done"

    previous, finished = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt), loading.uninterrupted():
            with loading.uninterrupted():
                signal.raise_signal(signal.SIGINT)
            finished.append(ThreadPoolExecutor(1).submit(enter).result())
    finally:
        signal.signal(signal.SIGINT, previous)
    assert finished == ["done"]


@pytest.mark.parametrize(("cause", "raised"), [(MemoryError, MemoryError), (TypeError, ValueError)])
def test_a_lack_of_memory_and_bad_input_are_not_blamed_on_numba(cause, raised, monkeypatch):
    def form(x):
        with loading.compiling():
            raise cause

    monkeypatch.setattr(dispatch, "_form", lambda *_: form)
    with pytest.raises(raised), dispatch.use_kernels("fused"):
        dispatch.kernel(lambda x: x.reshape(7))(np.ones(8, np.float32))
    assert not loading.given_up


def test_only_the_adapter_uses_numbas_private_names():
    public = {"numba", "numba.types", "numba.extending"}
    kernels = Path(tinygrad_cnn.__file__).parent / "kernels"
    for path in set(kernels.parent.rglob("*.py")) - {Path(adapter.__file__)}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (base + alias.name for alias in node.names):
                    top = ".".join(name.split(".")[:2])
                    assert not name.startswith("numba") or top in public, (path, name)
            elif isinstance(node, ast.Attribute) and kernels / "fused" in path.parents:
                owner, name = ast.unparse(node.value), node.attr
                assert owner == "self" or not name.startswith("_") or name.endswith("__"), path
                assert owner != "numba" or name in ("njit", "__version__"), (path, name)
                assert not owner.endswith("context") or name == "make_tuple", (path, name)


@pytest.mark.parametrize("triple", ["arm64-apple-darwin24.1.0", "aarch64-pc-windows-msvc"])
def test_arm_gets_its_tiles_though_it_lists_no_features(triple, tmp_path):
    script = f"""
from llvmlite import binding
from tinygrad_cnn.kernels.fused import adapter
binding.get_process_triple, adapter.FEATURES = lambda: {triple!r}, ""
from tinygrad_cnn.kernels.fused.simd import target
print(target.LANES, target.REGISTERS)
"""
    assert run(script, tmp_path) == ("4 32\n", [])
