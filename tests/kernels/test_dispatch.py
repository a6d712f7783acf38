import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import dispatch, options
from tinygrad_cnn.kernels.dispatch import SMALLEST_FUSED, kernel, use_kernels

SMALL, LARGE = np.ones(SMALLEST_FUSED - 1, np.float32), np.ones(SMALLEST_FUSED, np.float32)


class OnGpu(np.ndarray):
    __module__ = "cupy"


@kernel
def which(x, other):
    return "definition"


@pytest.fixture
def form(monkeypatch):
    def find(folder, definition):
        return lambda x, other: NotImplemented if isinstance(other, str) else folder

    monkeypatch.setattr(dispatch, "_form", find)


@pytest.mark.parametrize(
    ("mode", "args", "expected"),
    [
        ("auto", [LARGE, 1], "fused"),
        ("auto", [LARGE, np.ones(2, np.uint8)], "fused"),
        ("auto", [SMALL, 1], "definition"),
        ("auto", [2.0, LARGE], "definition"),
        ("auto", [LARGE, "declined"], "definition"),
        ("auto", [LARGE.astype(np.float64), 1], "definition"),
        ("auto", [LARGE.astype(np.int32), 1], "definition"),
        ("auto", [LARGE.astype(LARGE.dtype.newbyteorder()), 1], "definition"),
        ("auto", [LARGE, np.ones(2)], "definition"),
        ("auto", [SMALL.view(OnGpu), 1], "gpu"),
        ("auto", [SMALL.view(OnGpu), np.ones(2).view(OnGpu)], "definition"),
        ("numpy", [SMALL.view(OnGpu), 1], "definition"),
        ("numpy", [LARGE, 1], "definition"),
        ("fused", [SMALL, 1], "fused"),
        ("fused", [SMALL[:0], 1], "definition"),
    ],
)
def test_the_choice(form, mode, args, expected):
    with use_kernels(mode):
        assert which(*args) == expected


def test_a_kernel_can_judge_size_itself(form):
    picky = kernel(large=lambda x, other: other > 5)(which.__wrapped__)
    with use_kernels("auto"):
        assert [picky(LARGE, 5), picky(SMALL, 6)] == ["definition", "fused"]


def test_the_mode_is_restored_after_an_error():
    before = dispatch.settings.kernels
    with pytest.raises(KeyError), use_kernels("fused"):
        raise KeyError
    assert dispatch.settings.kernels == before


def run(size, kernels="", prelude="pass"):
    script = (
        f"import sys; {prelude}; import tinygrad_cnn as tg; "
        f"print(tg.ones({size}).relu().sum().item(), bool(sys.modules.get('numba')))"
    )
    environment = os.environ | {"TINYGRAD_CNN_KERNELS": kernels}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    return done.stdout.strip() or done.stderr


def test_numba_is_imported_only_when_it_is_wanted_and_there():
    assert run(100) == "100.0 False"
    assert run(100_000, "numpy") == "100000.0 False"
    assert run(100_000, prelude="sys.modules['numba'] = None") == "100000.0 False"


def test_a_misspelt_mode_is_refused():
    assert "must be 'auto', 'numpy' or 'fused', not 'nunpy'" in run(1, "nunpy")


@pytest.fixture
def machine(monkeypatch):
    """Eight logical processors, with nothing set."""
    monkeypatch.setattr(options.settings, "threads", None)
    monkeypatch.setattr(options, "usable_cpus", lambda: set(range(8)))
    monkeypatch.setattr(options, "_cores", options._cores.__wrapped__)
    monkeypatch.setattr(options, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(options.platform, "machine", lambda: "x86_64")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return monkeypatch


def test_the_number_of_threads(machine):
    joblib = SimpleNamespace(cpu_count=lambda only_physical_cores: 4 if only_physical_cores else 8)
    machine.setitem(sys.modules, "joblib", joblib)
    for variable, expected in {"": 4, "2": 2, "6": 6, "64": 8, "0": 4}.items():
        machine.setenv("OMP_NUM_THREADS", variable)
        assert options.get_num_threads() == expected
    options.set_num_threads(7)
    assert options.get_num_threads() == 7
    for bad in 0, -1, 1.5, "2":
        with pytest.raises(InputError, match="positive integer"):
            options.set_num_threads(bad)


def test_joblib_counts_the_cores_if_it_is_there(machine):
    joblib = pytest.importorskip("joblib")
    assert options.get_num_threads() == min(8, joblib.cpu_count(only_physical_cores=True))
    machine.setenv("LOKY_MAX_CPU_COUNT", "1")  # It enters where a container's quota does.
    assert options.get_num_threads() == 1


def test_without_joblib_every_processor_is_used(machine):
    machine.setitem(sys.modules, "joblib", None)
    assert options.get_num_threads() == 8


def test_a_mac_uses_its_performance_cores(machine):
    machine.setattr(options.sys, "platform", "darwin")
    machine.setattr(subprocess, "getoutput", lambda command: "6" if "perflevel0" in command else "")
    assert options.get_num_threads() == 6


def test_importing_allocates_no_large_block():
    """Freeing one would change how glibc's malloc treats the whole process."""
    script = (
        "import numpy, tracemalloc; tracemalloc.start(); import tinygrad_cnn; "
        "assert not tinygrad_cnn.kernels.arrays.reuse_freed_memory.cache_info().currsize; "
        "now, peak = tracemalloc.get_traced_memory(); print(peak - now)"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 8 << 20
