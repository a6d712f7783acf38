"""One process of one library: `python -m benchmarks.worker JOB ARGUMENT...` prints JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks import loading, steps, sweep
from benchmarks.library import torch, vision
from benchmarks.networks import lenet

CASES: dict[str, dict[str, Any]] = {**steps.CASES, "sweep": sweep.CASES, "loading": loading.CASES}


def timings(suite: str, seconds: str, *names: str) -> dict[str, float]:
    """The median seconds of each case's step, over about `seconds` and after a warm-up."""
    medians = {}
    for name in names:
        step = CASES[suite][name]()
        step()  # may compile
        _repeat(step, float(seconds) / 4, least=1)
        medians[name] = statistics.median(_repeat(step, float(seconds), least=3))
    return medians


def _repeat(step: steps.Step, seconds: float, least: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < least:
        step()
        times.append(time.perf_counter() - start)
    return times


def script(root: str) -> float:
    """An ordinary script: load MNIST, train LeNet for an epoch, and return its test accuracy."""
    torch.manual_seed(0)
    transforms, loader = vision("transforms"), torch.utils.data.DataLoader
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.13], [0.31])])
    train, test = (vision("datasets").MNIST(root, part, transform) for part in (True, False))
    model = lenet()
    step = steps.trainer(model, lr=0.1)
    for images, labels in loader(train, 64, shuffle=True):
        step(images, labels)
    model.eval()
    with torch.no_grad():
        right = sum((model(x).argmax(1) == y).sum().item() for x, y in loader(test, 1000))
    return right / len(test)


def peak_memory() -> float:
    """Peak megabytes for `official`, trained and then evaluated on 1,000 images at once."""
    model, images, labels = steps.prepared("official")
    step = steps.trainer(model)
    for _ in range(10):
        step(images, labels)
    with torch.no_grad():
        model.eval()(torch.randn(1000, 1, 28, 28))
    return _peak_megabytes()


def memory_growth() -> float:
    """Megabytes added from step 1,000 to step 10,000 of `lenet`, in batches of 1 to 48."""
    model, images, labels = steps.prepared("lenet")
    step, peaks = steps.trainer(model), []
    for count in 1_000, 9_000:
        for size in torch.randint(1, 49, (count,)).tolist():
            step(images[:size], labels[:size])
        peaks.append(_peak_megabytes())
    return peaks[1] - peaks[0]


def first_steps() -> float:
    """Seconds for the first training step and evaluation of a network, loading included."""
    start = time.perf_counter()
    model, images, labels = steps.prepared("with_dropout", batch=50, side=36)
    steps.trainer(model, adam=True)(images, labels)
    with torch.no_grad():
        model.eval()(torch.randn(1000, *images.shape[1:]))
    return time.perf_counter() - start


def _peak_megabytes() -> float:
    import resource  # Windows lacks it, and can still run the other jobs.

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


JOBS: list[Callable[..., Any]] = [timings, script, peak_memory, memory_growth, first_steps]

if __name__ == "__main__":
    job = next(job for job in JOBS if job.__name__ == sys.argv[1])
    print(json.dumps(job(*sys.argv[2:])))
