"""Where the time goes, and how near the processor's limits: python -m benchmarks.limits

In a network, a *product* is a convolution or a matrix product, and is limited by arithmetic. Every
other kernel is a *pass* over its arrays, and is limited by memory. Both count compiled code alone.
The rest is Python and small NumPy calls. Single ops and loaders get a count of Python's calls.
"""

import argparse
import cProfile
import math
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import tinygrad_cnn as torch
from benchmarks import loading, sweep
from benchmarks.steps import CASES, Step
from tinygrad_cnn.kernels import dispatch
from tinygrad_cnn.kernels.fused.runtime.threads import Pool

RUNS = 9


class Call(NamedTuple):
    seconds: float
    flops: int  # of the direct product, whichever algorithm ran
    traffic: int  # bytes of its arguments and results


@contextmanager
def launches() -> Iterator[list[float]]:
    """Collect the seconds of each launch of compiled code."""
    seconds: list[float] = []
    run = Pool.run

    def timed(*args: Any) -> None:
        start = time.perf_counter()
        run(*args)
        seconds.append(time.perf_counter() - start)

    with mock.patch.object(Pool, "run", timed):
        yield seconds


def flops(name: str, args: tuple[Any, ...], result: Any) -> int:
    if name == "conv2d_weight_grad":
        return 2 * args[0].size * math.prod(result.shape[1:])
    if name.startswith("conv2d"):
        return 2 * (result if name == "conv2d" else args[0]).size * math.prod(args[1].shape[1:])
    return 2 * result.size * args[0].shape[-1] if name.startswith(("matmul", "linear")) else 0


def kernel_calls(step: Step) -> list[Call]:
    """One step's calls of fused kernels."""
    calls: list[Call] = []
    run = dispatch._accelerated

    def timed(folder: str, definition: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        before, start = len(calls), len(times)
        result = run(folder, definition, args)
        arrays = [*args, *(result if isinstance(result, tuple) else [result])]
        seconds, work = sum(times[start:]), flops(definition.__name__, args, result)
        traffic = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        calls[before:] = [Call(seconds, work, traffic)] if seconds else []
        return result

    with mock.patch.object(dispatch, "_accelerated", timed), launches() as times:
        step()
    return calls


def compiled_share(step: Step) -> float:
    with launches() as times:
        seconds = timeit.timeit(step, number=1)
    return sum(times) / seconds


def network_row(step: Step) -> str:
    calls = statistics.median_low(kernel_calls(step) for _ in range(RUNS))
    share = statistics.median(compiled_share(step) for _ in range(RUNS))
    products = Call(*map(sum, zip(*(c for c in calls if c.flops), strict=True)))
    passes = Call(*map(sum, zip(*(c for c in calls if not c.flops), strict=True)))
    total = (products.seconds + passes.seconds) / share
    return (
        f"{products.seconds / total:.0%} | {products.flops / products.seconds / 1e9:.0f} "
        f"| {passes.seconds / total:.0%} | {passes.traffic / passes.seconds / 1e9:.0f} "
        f"| {1 - share:.0%}"
    )


def op_traffic(name: str, size: str) -> int:
    """The bytes that an op must touch: its inputs, its output, and the gradients of both."""
    inputs = sweep.Inputs(sweep.SIZES[size])
    out = sweep.OPS[name](inputs)
    if out.requires_grad:
        out.sum().backward()
    tensors = [out, *(leaf for leaf in inputs.leaves if leaf.grad is not None)]
    return sum(tensor.array.nbytes for tensor in tensors) * (1 + out.requires_grad)


def calls_row(step: Step, traffic: int) -> str:
    seconds, profile = min(timeit.repeat(step, number=1, repeat=RUNS)), cProfile.Profile()
    profile.runcall(step)
    calls = sum(entry.callcount for entry in profile.getstats())
    return f"{traffic / seconds / 1e9:.1f} | {calls:,} | {seconds / calls * 1e6:.2f}"


def best(work: Step) -> float:
    return min(timeit.repeat(work, number=1, repeat=30))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.limits", description=__doc__)
    parser.add_argument("words", nargs="*", help="time only steps named with one of these")
    words = parser.parse_args().words or [""]

    def chosen(name: str) -> bool:
        return any(word in name for word in words)

    square, long = torch.randn(1536, 1536), torch.randn(2**25)
    peak = 2 * 1536**3 / best(lambda: square @ square) / 1e9
    bandwidth = 8 * len(long) / best(long.relu) / 1e9
    print(f"A large matrix product: {peak:.0f} GFLOP/s. Main memory: {bandwidth:.0f} GB/s.\n")
    print("| Step | Products | GFLOP/s | Passes | GB/s | The rest |\n|---|--:|--:|--:|--:|--:|")
    for name, make in (CASES["families"] | CASES["train"] | CASES["photo"]).items():
        if chosen(name):
            print(f"| {name} | {network_row(make())} |")

    print("\n| Step | GB/s | Calls | µs for each |\n|---|--:|--:|--:|")
    for style in loading.STYLES:
        if chosen(name := f"own Dataset, {style}"):
            traffic = 2 * loading.Own(style).arrays.nbytes
            print(f"| {name} | {calls_row(loading.CASES[name](), traffic)} |")
    for op in sweep.OPS:
        for size in sweep.SIZES:
            if chosen(name := f"{op}, {size}"):
                print(f"| {name} | {calls_row(sweep.CASES[name](), op_traffic(op, size))} |")


if __name__ == "__main__":
    main()
