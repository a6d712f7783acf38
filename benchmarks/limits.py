"""Where a step's time goes, and how near the processor's limits: python -m benchmarks.limits

A *product* is a convolution or a matrix product, and is limited by arithmetic. Every other kernel
is a *pass* over its arrays, and is limited by memory. The rest is Python and small NumPy calls.
"""

import argparse
import math
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import tinygrad_cnn as torch
from benchmarks.steps import CASES, Step
from tinygrad_cnn.kernels import dispatch

RUNS = 9


class Call(NamedTuple):
    seconds: float
    flops: int  # of the direct product, whichever algorithm ran
    traffic: int  # bytes of its arguments and results


def flops(name: str, args: tuple[Any, ...], result: Any) -> int:
    if name == "conv2d_weight_grad":
        return 2 * args[0].size * math.prod(result.shape[1:])
    if name.startswith("conv2d"):
        return 2 * (result if name == "conv2d" else args[0]).size * math.prod(args[1].shape[1:])
    return 2 * result.size * args[0].shape[-1] if name.startswith(("matmul", "linear")) else 0


def kernel_calls(step: Step) -> tuple[float, list[Call]]:
    """The seconds of one step, and its calls of fused kernels."""
    calls: list[Call] = []
    run = dispatch._accelerated

    def timed(folder: str, definition: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        before, start = len(calls), time.perf_counter()
        result = run(folder, definition, args)
        seconds = time.perf_counter() - start
        arrays = [*args, *(result if isinstance(result, tuple) else [result])]
        traffic = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        if definition.__name__ == "reshape" and np.may_share_memory(result, args[0]):
            traffic = 0
        calls[before:] = [Call(seconds, flops(definition.__name__, args, result), traffic)]
        return result

    with mock.patch.object(dispatch, "_accelerated", timed):
        return timeit.timeit(step, number=1), calls


def best(work: Step) -> float:
    return min(timeit.repeat(work, number=1, repeat=30))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.limits", description=__doc__)
    parser.add_argument("words", nargs="*", help="time only steps named with one of these")
    words = parser.parse_args().words or [""]

    square, long = torch.randn(1536, 1536), torch.randn(2**25)
    peak = 2 * 1536**3 / best(lambda: square @ square) / 1e9
    bandwidth = 8 * len(long) / best(long.relu) / 1e9
    print(f"A large matrix product: {peak:.0f} GFLOP/s. Main memory: {bandwidth:.0f} GB/s.\n")
    print("| Step | Products | GFLOP/s | Passes | GB/s | The rest |\n|---|--:|--:|--:|--:|--:|")
    for name, make in (CASES["families"] | CASES["train"] | CASES["photo"]).items():
        if any(word in name for word in words):
            step = make()
            total, calls = statistics.median_low(kernel_calls(step) for _ in range(RUNS))
            products = Call(*map(sum, zip(*(c for c in calls if c.flops), strict=True)))
            passes = Call(*map(sum, zip(*(c for c in calls if not c.flops), strict=True)))
            print(
                f"| {name} | {products.seconds / total:.0%} "
                f"| {products.flops / products.seconds / 1e9:.0f} | {passes.seconds / total:.0%} "
                f"| {passes.traffic / passes.seconds / 1e9:.0f} "
                f"| {1 - (products.seconds + passes.seconds) / total:.0%} |"
            )


if __name__ == "__main__":
    main()
