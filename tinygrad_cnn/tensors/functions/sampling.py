"""Random tensors. They come from `generator`, or else from the one that `manual_seed` seeds."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from tinygrad_cnn.ops.pointwise import flat
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.core import Tensor, wrap
from tinygrad_cnn.tensors.data import Options, checked_shape, chosen_dtype, finished, like
from tinygrad_cnn.tensors.functions.creation import empty
from tinygrad_cnn.tensors.generator import Generator, default_generator


def _drawn(name: str, draw: Callable[..., Any], shape: Sequence[int], options: Options) -> Tensor:
    dtype = chosen_dtype(options)
    dtypes.require_floating(name, dtypes.BY_NUMPY[dtype])
    return finished(wrap(draw(math.prod(shape), dtype).reshape(shape)), options)


def rand(
    *shape: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Uniform numbers on [0, 1): `rand(2, 3)`."""
    draw = (generator or default_generator).uniform
    return _drawn("rand", draw, checked_shape(shape, size), options)


def randn(
    *shape: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Normal numbers, with mean 0 and standard deviation 1: `randn(2, 3)`."""
    draw = (generator or default_generator).normal
    return _drawn("randn", draw, checked_shape(shape, size), options)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        high, size = None, high
    shape = checked_shape(size)
    values = (generator or default_generator).integers(math.prod(shape), low, high).reshape(shape)
    return finished(wrap(values.astype(chosen_dtype(options, dtypes.int64), copy=False)), options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """0 to n − 1 in random order, by the Fisher–Yates shuffle."""
    order = list(range(*checked_shape([n])))
    remaining = np.arange(len(order), 1, -1, dtype=np.uint64)
    jumps = (generator or default_generator).bits(len(remaining)) % remaining
    for i, jump in enumerate(jumps.tolist()):
        order[i], order[i + jump] = order[i + jump], order[i]
    return finished(wrap(np.array(order, chosen_dtype(options, dtypes.int64))), options)


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`rand` with the shape, dtype and device of `input`."""
    return rand(input.shape, **like(input, options))


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`randn` with the shape, dtype and device of `input`."""
    return randn(input.shape, **like(input, options))


def randint_like(
    input: Tensor, low: int = 0, high: int | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randint` with the shape, dtype and device of `input`."""
    return randint(low, high, input.shape, **like(input, options))


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers. `mean` and `std` are numbers, with a `size`, or tensors.

    The gradient that reaches `mean` and `std` is zero. To train them, write `mean + std * randn`.
    """
    tensors = [value for value in (mean, std) if isinstance(value, Tensor)]
    if size is None and not tensors:
        raise TypeError("normal needs a size when mean and std are both numbers")
    if size is None:
        size, options = np.broadcast_shapes(*(t.shape for t in tensors)), like(tensors[0], options)
    wants_grad = options.pop("requires_grad", False)
    result = empty(size, **options).normal_(mean, std, generator=generator).detach()
    linked = sum((flat(t) for t in tensors if t.requires_grad), start=result)
    return linked.requires_grad_() if wants_grad else linked
