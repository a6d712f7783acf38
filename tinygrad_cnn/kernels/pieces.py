"""Bounds the memory of a convolution or pool from outside, so that its definition need not care.

im2col's matrix is up to kh·kw times as large as the images. Where that is too much, the definition
is called on a few samples at a time, or on a part of one huge image, and its results are put
together.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from tinygrad_cnn.kernels.arrays import Shape, reuse_freed_memory
from tinygrad_cnn.kernels.geometry import Window

Definition = TypeVar("Definition", bound=Callable[..., Any])
Piece = tuple[tuple[slice, ...], tuple[slice, ...], Window]

# The most entries in one piece's matrix. A CPU wants them in its cache; a GPU wants few launches.
CPU_ENTRIES, GPU_ENTRIES = 2**20, 2**27


def in_pieces(definition: Definition) -> Definition:
    """Run `definition` as it is on small inputs, and piece by piece on large ones.

    The names of its parameters say what to cut. `x` holds images (N, C, H, W), and `g`,
    `upstream` and `winners` hold a value for each window (N, ·, OH, OW). So does the result, unless
    a parameter `input_shape` or `weight_shape` gives its shape.
    """
    names = list(inspect.signature(definition).parameters)

    @functools.wraps(definition)
    def bounded(*args: Any) -> Any:
        given = dict(zip(names, args, strict=True))
        shape, window = given["x"].shape if "x" in given else given["input_shape"], given["window"]
        out_h, out_w = window.output_size(*shape[2:])
        row_length = shape[1] * window.kernel[0] * window.kernel[1]
        entries = CPU_ENTRIES if isinstance(args[0], np.ndarray) else GPU_ENTRIES
        if shape[0] * out_h * out_w * row_length <= entries:
            return definition(*args)
        return _piece_by_piece(definition, given, shape, max(1, entries // row_length))

    return cast(Definition, bounded)


def _piece_by_piece(definition: Any, given: dict[str, Any], shape: Shape, most_windows: int) -> Any:
    """Gradients of the input and the weight add up. Results for each window lie side by side."""
    total_shape = given.get("input_shape") or given.get("weight_shape")
    out_size = given["window"].output_size(*shape[2:])
    wholes: list[Any] = []
    reuse_freed_memory()
    for inputs, outputs, window in _pieces(shape, given["window"], most_windows):
        cuts = {"x": inputs, "g": outputs, "upstream": outputs, "winners": outputs}
        piece = {name: given[name][cuts[name]] for name in cuts.keys() & given.keys()}
        if "input_shape" in given:
            piece["input_shape"] = tuple(cut.stop - cut.start for cut in inputs)
        result = definition(**given | piece | {"window": window})
        parts = result if isinstance(result, tuple) else [result]
        if not wholes:
            whole_shape = total_shape or (shape[0], parts[0].shape[1], *out_size)
            blank: Any = np.zeros_like if total_shape else np.empty_like
            wholes = [blank(part, shape=whole_shape, order="C") for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            if total_shape:
                whole[inputs if "input_shape" in given else ...] += part
            else:
                whole[outputs] = part
    return tuple(wholes) if len(wholes) > 1 else wholes[0]


def _pieces(shape: Shape, window: Window, most_windows: int) -> Iterator[Piece]:
    """Yield each piece's index in the input, its index in the output, and its own window.

    A piece is some whole images if one fits, else some rows of an image, else a part of a row.
    """
    batch, channels, height, width = shape
    out_h, out_w = window.output_size(height, width)
    for samples, rows, cols in itertools.product(
        _runs(batch, most_windows // (out_h * out_w)),
        _runs(out_h, most_windows // out_w),
        _runs(out_w, most_windows),
    ):
        down, top, bottom = _reach(window, 0, rows, height)
        across, left, right = _reach(window, 1, cols, width)
        own = window._replace(padding=(top, left), end_padding=(bottom, right))
        yield (samples, slice(0, channels), down, across), (samples, slice(None), rows, cols), own


def _runs(count: int, longest: int) -> list[slice]:
    """Cut `range(count)` into runs of at most `longest`, but of at least 1."""
    step = max(1, longest)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _reach(window: Window, axis: int, outputs: slice, size: int) -> tuple[slice, int, int]:
    """Along `axis`, the pixels that `outputs` read, and the padding read before and after them."""
    stride, padding = window.stride[axis], window.padding[axis]
    start = outputs.start * stride - padding
    stop = (outputs.stop - 1) * stride - padding + window.extent[axis]
    pixels = slice(min(max(start, 0), size), min(max(stop, 0), size))
    before, after = min(stop, 0) - min(start, 0), min(stop, size + padding) - max(start, size)
    return pixels, before, max(after, 0)
