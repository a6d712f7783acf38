"""How long a trace takes to record and to draw: python -m benchmarks.tracing"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tinygrad_cnn as torch
from tinygrad_cnn import viz
from tinygrad_cnn.vision.models import BasicBlock, ResNet

RUNS = 3


def residual_network() -> Callable[[], None]:
    model = ResNet(BasicBlock, [6, 6, 6, 6], 10)  # 2 · 24 + 2 layers
    images = torch.randn(4, 3, 64, 64)
    return lambda: model(images).square().mean().backward()


def chain() -> Callable[[], None]:
    w = torch.tensor(1.0, requires_grad=True)

    def run() -> None:
        y = w
        for _ in range(10_000):
            y = y * w
        y.backward()

    return run


def traced(run: Callable[[], None]) -> viz.Trace:
    with viz.trace() as t:
        run()
    return t


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    print("| Seconds | Untraced | Traced | Save .svg | Save .png | Save .html |")
    print("|---|---|---|---|---|---|")
    cases = {"Residual network, 50 layers": residual_network(), "Chain of 10,000 ops": chain()}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"trace.{ending}") for ending in ("svg", "png", "html")]
        for name, run in cases.items():
            run()  # compiles the kernels
            rows = []
            for _ in range(RUNS):
                saves = [seconds(partial(traced(run).save, path)) for path in paths]
                rows.append([seconds(run), seconds(partial(traced, run)), *saves])
            medians = (f"{statistics.median(column):.2f}" for column in zip(*rows, strict=True))
            print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
