"""The groups of rows, and how each is measured: in fresh processes that take turns."""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.worker import CASES

ROOT = Path(__file__).resolve().parent.parent

# A side is the environment of its processes.
Side = dict[str, str]
OURS = {"BENCHMARK_LIBRARY": "tinygrad_cnn"}
PYTORCH = {"BENCHMARK_LIBRARY": "torch"}
OUR_DEFINITIONS = OURS | {"TINYGRAD_CNN_KERNELS": "numpy"}
CHANNELS_LAST = PYTORCH | {"BENCHMARK_CHANNELS_LAST": "1"}
AVX2 = {  # holds Numba, NumPy, its BLAS and PyTorch to what most laptops have
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float | None
    unit: str = "s"

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours


@dataclass
class Options:
    rounds: int
    only: list[str]  # words, one of which a row's name must hold
    data: Path


class Group(NamedTuple):
    title: str
    goal: float | None  # the least ratio wanted
    measure: Callable[[Options], list[Row]]


def python(side: Side, *arguments: object) -> str:
    """Run Python in a new process and return what it prints."""
    command = [sys.executable, *map(str, arguments)]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | side | {"PYTHONPATH": path}
    return subprocess.check_output(command, env=environment, cwd=ROOT, text=True)


def work(side: Side, *job: object) -> Any:
    """Run one of the worker's jobs and return its result."""
    return json.loads(python(side, "-m", "benchmarks.worker", *job))


def in_turns(run: Callable[[Side], Any], sides: Sequence[Side], rounds: int) -> list[list[Any]]:
    """Return each side's results, one for each round. Who goes first alternates."""
    results: list[list[Any]] = [[] for _ in sides]
    for turn in range(rounds):
        for index in sorted(range(len(sides)), reverse=turn % 2 == 1):
            results[index].append(run(sides[index]))
    return results


def timed_steps(
    suite: str,
    options: Options,
    seconds: float = 0.35,
    sides: Sequence[Side] = (OURS, PYTORCH),
) -> list[Row]:
    names = [name for name in CASES[suite] if any(word in name for word in options.only or [""])]
    if not names:
        return []
    ours, theirs = in_turns(
        lambda side: work(side, "timings", suite, seconds, *names), sides, options.rounds
    )
    return [
        Row(name, *(statistics.median(run[name] for run in runs) for runs in (ours, theirs)))
        for name in names
    ]


def median_rows(runs: list[list[Row]]) -> list[Row]:
    """Take each row whole from the run with its middle ratio; of two, the worse."""
    ranked = (sorted(rows, key=lambda r: r.ratio or -r.ours) for rows in zip(*runs, strict=True))
    return [rows[(len(rows) - 1) // 2] for rows in ranked]


def compared(name: str, run: Callable[[Side], float], rounds: int, unit: str = "s") -> Row:
    ours, theirs = map(statistics.median, in_turns(run, (OURS, PYTORCH), rounds))
    return Row(name, ours, theirs, unit)


def whole_script(options: Options) -> list[Row]:
    def run(side: Side) -> float:
        start = time.perf_counter()
        accuracy = work(side, "script", root)
        if accuracy < 0.9:
            raise RuntimeError(f"{side} reached a test accuracy of only {accuracy}")
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as root:
        _unpack_mnist(options.data, Path(root, "MNIST", "raw"))
        run(OURS)  # compiles, which the start-up rows count
        return [compared("import, load MNIST, an epoch, evaluate", run, options.rounds)]


def mnist_files(data: Path) -> list[Path]:
    """MNIST's files under `data`, packed or not."""
    return sorted(Path(data, "MNIST", "raw").glob("*-ubyte*"))


def _unpack_mnist(data: Path, folder: Path) -> None:
    """Both libraries read the unpacked files that a download leaves."""
    folder.mkdir(parents=True)
    for path in mnist_files(data):
        content = path.read_bytes()
        (folder / path.stem).write_bytes(gzip.decompress(content) if path.suffix else content)


def threads(options: Options) -> list[Row]:
    def two_at_once(side: Side) -> float:
        with ThreadPoolExecutor() as executor:
            runs = executor.map(lambda _: work(side, "timings", "train", 1.5, "lenet"), range(2))
            return max(run["lenet"] for run in runs)

    rows = timed_steps("threads", options)
    return [*rows, compared("lenet, two trainings at once", two_at_once, rounds=1)]


def memory(options: Options) -> list[Row]:
    work(OURS, "peak_memory")  # compiles, which takes memory of its own
    name = "peak: official, trained and then evaluated on 1,000 images"
    peak = compared(name, lambda side: work(side, "peak_memory"), 1, "MB")
    name = "growth from step 1,000 to 10,000, batch size changing"
    return [peak, Row(name, work(OURS, "memory_growth"), None, "MB")]


def start_up(options: Options) -> list[Row]:
    def import_time(side: Side) -> float:
        code = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
        return float(python(side, "-c", code.format(side["BENCHMARK_LIBRARY"])))

    def example() -> float:
        start = time.perf_counter()
        python(fresh, "examples/train_mnist.py", "--dataset=sample", "--epochs=1", "--out", folder)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        fresh = OURS | {"NUMBA_CACHE_DIR": folder, "TQDM_DISABLE": "1"}
        return [
            compared("import", import_time, options.rounds),
            Row("the MNIST example's first run less its second", example() - example(), None),
            Row(
                "then, a new process's first steps on new shapes", work(fresh, "first_steps"), None
            ),
        ]


GROUPS = {
    "families": Group("Fourteen families", 2, partial(timed_steps, "families", seconds=0.25)),
    "families_last": Group(
        "The same, PyTorch with channels_last",
        None,
        partial(timed_steps, "families", seconds=0.25, sides=(OURS, CHANNELS_LAST)),
    ),
    "families_avx2": Group(
        "Fourteen families, both on AVX2",
        1.6,
        partial(timed_steps, "families", seconds=0.25, sides=(OURS | AVX2, PYTORCH | AVX2)),
    ),
    "train": Group("Training step", 2.5, partial(timed_steps, "train")),
    "channels_last": Group(
        "Training step, PyTorch with channels_last",
        1.4,
        partial(timed_steps, "train", sides=(OURS, CHANNELS_LAST)),
    ),
    "script": Group("A whole LeNet script", 3, whole_script),
    "varied": Group("Training step, other layers", 1.5, partial(timed_steps, "varied")),
    "inference": Group("Inference at batch 1,000", 1.5, partial(timed_steps, "inference")),
    "photo": Group("Inference on one 224×224 photo", 1.3, partial(timed_steps, "photo")),
    "other": Group("Small and large work", 1, partial(timed_steps, "other", seconds=0.2)),
    "loading": Group("An epoch of a DataLoader", 1, partial(timed_steps, "loading", seconds=1)),
    "numpy": Group(
        "Training step, NumPy definitions only",
        0.5,
        partial(timed_steps, "train", sides=(OUR_DEFINITIONS, PYTORCH)),
    ),
    "sweep": Group("Every other op", 1.2, partial(timed_steps, "sweep", seconds=0.015)),
    "scaling": Group("Scaling of a training step", None, partial(timed_steps, "scaling")),
    "threads": Group("Threads", None, threads),
    "memory": Group("Resident memory", 1 / 0.75, memory),
    "start_up": Group("Start-up", None, start_up),
}
