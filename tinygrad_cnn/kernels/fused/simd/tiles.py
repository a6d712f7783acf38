"""The two matrix products that convolution and matmul are made of, a register tile at a time.

A processor multiplies faster than it can load. So a tile of the result stays in registers, where
each loaded value is used several times, and memory sees the sums only when they are finished.

`multiply` has its vectors along the result's rows, and `dot_rows` along the sum. Between them
they read any operand in the order in which it already lies.

The right-hand matrix B is `b` itself if `places` is empty. Otherwise its row k is
`b[places[0, k], places[1, k]:]`, which lets the rows of im2col be read straight from an image.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import MATRIX, PLACES, VECTOR, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, REGISTERS, WORD, ZEROS

# The first size of each is the largest that the registers hold; the others finish the edges.
HEIGHTS, WIDTHS = (8 if REGISTERS == 32 else 6, 4, 2, 1), (2 * LANES, 1)
DOT_HEIGHTS, DOT_WIDTHS = (6, 4, 2, 1) if REGISTERS == 32 else (3, 2, 1), (4, 1)
TILE_HEIGHT, TILE_WIDTH = HEIGHTS[0], WIDTHS[0]
TASK_WORK = 2**20  # multiplications that are worth a task


# The functions below run while compiling. Their Python loops unroll; `emit.loop` is the real one.


@instruction(types.UniTuple(types.intp, 2))
def _product_tile(
    emit: Emitter,
    a: Argument,
    b: Argument,
    places: Argument,
    bias: Argument,
    out: Argument,
    corner: Argument,
    room: Argument,
    add: Argument,
) -> Any:
    """Compute the largest tile that fits `room` (rows, columns), and return its size."""
    builder, (top, left) = emit.builder, emit.indices(corner)
    size, remaining = emit.variable(room.value), emit.indices(room)[1]
    lanes = emit.call("llvm.smin.i64", top.type, remaining, top.type(LANES))
    for height, width in _largest_fit(emit, room, HEIGHTS, WIDTHS):
        load, store = emit.load, emit.store
        if width == 1:  # The last columns go a vector at a time, which may be only partly filled.
            width = LANES
            load, store = (
                partial(emit.load_masked, count=lanes),
                partial(emit.store_masked, count=lanes),
            )
        rows, cols = emit.steps(top, height), emit.steps(left, width // LANES, LANES)
        sums = _Sums(emit, len(cols), [emit.splat(emit.item(bias, [row])) for row in rows])
        with emit.loop(emit.shape(a)[1]) as k:
            line, start = _place(emit, places, k)
            vectors = [load(b, [line, builder.add(start, col)]) for col in cols]
            for i, row in enumerate(rows):
                sums.add(i, emit.splat(emit.item(a, [row, k])), vectors)
        with builder.if_then(add.value):
            for i, row in enumerate(rows):
                sums.add(i, emit.constant(1), [load(out, [row, col]) for col in cols])
        for i, row in enumerate(rows):
            for col, vector in zip(cols, sums.row(i), strict=True):
                store(out, [row, col], vector)
        builder.store(room.value.type([height, width]), size)
    return builder.load(size)


@instruction(types.UniTuple(types.intp, 2))
def _dot_tile(
    emit: Emitter,
    a: Argument,
    b: Argument,
    places: Argument,
    out: Argument,
    corner: Argument,
    room: Argument,
    count: Argument,
    add: Argument,
) -> Any:
    """Compute the largest tile that fits `room` (rows, columns), and return its size."""
    builder, (top, left) = emit.builder, emit.indices(corner)
    size = emit.variable(room.value)
    ragged = builder.and_(count.value, top.type(LANES - 1))
    whole = builder.sub(count.value, ragged)
    for height, width in _largest_fit(emit, room, DOT_HEIGHTS, DOT_WIDTHS):
        rows = emit.steps(top, height)
        cols = [_place(emit, places, col) for col in emit.steps(left, width)]
        sums = _Sums(emit, width, [ZEROS] * height)
        with emit.loop(whole, LANES) as k:
            vectors = [emit.load(b, [line, builder.add(start, k)]) for line, start in cols]
            for i, row in enumerate(rows):
                sums.add(i, emit.load(a, [row, k]), vectors)
        with builder.if_then(builder.icmp_signed(">", ragged, WORD(0))):
            ends = [[line, builder.add(start, whole)] for line, start in cols]
            vectors = [emit.load_masked(b, end, ragged) for end in ends]
            for i, row in enumerate(rows):
                sums.add(i, emit.load_masked(a, [row, whole], ragged), vectors)
        for i, row in enumerate(rows):
            totals = _totals(emit, sums.row(i))
            before = builder.select(
                add.value, emit.load(out, [row, left], width), totals.type(None)
            )
            emit.store(out, [row, left], builder.fadd(before, totals))
        builder.store(room.value.type([height, width]), size)
    return builder.load(size)


def _place(emit: Emitter, places: Argument, k: Any) -> list[Any]:
    """Where in `b` row k of B starts."""
    builder = emit.builder
    place = [emit.variable(start) for start in (k, k.type(0))]
    with builder.if_then(builder.icmp_signed(">", emit.shape(places)[1], WORD(0))):
        for axis, cell in enumerate(place):
            builder.store(emit.item(places, [k.type(axis), k]), cell)
    return [builder.load(cell) for cell in place]


class _Sums:
    """A tile of running sums, each a vector that LLVM will keep in a register."""

    def __init__(self, emit: Emitter, width: int, starts: list[Any]) -> None:
        self.emit = emit
        self.cells = [[emit.variable(start) for _ in range(width)] for start in starts]

    def row(self, i: int) -> list[Any]:
        """The sums of row i."""
        return [self.emit.builder.load(cell) for cell in self.cells[i]]

    def add(self, i: int, factor: Any, vectors: list[Any]) -> None:
        """Row i += factor * vectors."""
        for cell, before, vector in zip(self.cells[i], self.row(i), vectors, strict=True):
            self.emit.builder.store(self.emit.fma(factor, vector, before), cell)


def _largest_fit(
    emit: Emitter, room: Argument, heights: tuple[int, ...], widths: tuple[int, ...]
) -> Iterator[tuple[int, int]]:
    """Yield each tile size, inside the branch of an if-elif chain that is taken if it fits."""
    builder, (rows, cols) = emit.builder, emit.indices(room)
    done = builder.append_basic_block()
    for height in heights:
        for width in widths:
            tall = builder.icmp_signed(">=", rows, rows.type(height))
            wide = builder.icmp_signed(">=", cols, cols.type(width))
            with builder.if_then(builder.and_(tall, wide)):
                yield height, width
                builder.branch(done)
    builder.unreachable()
    builder.position_at_end(done)


def _totals(emit: Emitter, vectors: list[Any]) -> Any:
    """Sum each vector's lanes, giving one short vector of the totals.

    Each round halves the `parts` left of every total, and packs two vectors into one.
    """
    parts = LANES
    while parts > 1:
        low = [i for i in range(vectors[0].type.count * len(vectors[:2])) if i % parts < parts // 2]
        high = [i + parts // 2 for i in low]
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [emit.builder.fadd(emit.shuffle(*p, low), emit.shuffle(*p, high)) for p in pairs]
        parts //= 2
    return vectors[0]


@shared(MATRIX, MATRIX, PLACES, VECTOR, MATRIX, types.intp, types.boolean)
def multiply(
    a: Array, b: Array, places: Array, bias: Array, out: Array, count: int, add: bool
) -> None:
    """out[:, :count] = a @ B[:, :count] + bias[:, None], or += if `add`.

    `a` has any strides; the rows of `b` and `out` are contiguous.
    """
    top = 0
    while top < len(a):
        left = height = 0
        while left < count:
            room = len(a) - top, count - left
            height, width = _product_tile(a, b, places, bias, out, (top, left), room, add)
            left += width
        top += height


@shared(MATRIX, MATRIX, PLACES, MATRIX, types.intp, types.boolean)
def dot_rows(a: Array, b: Array, places: Array, out: Array, count: int, add: bool) -> None:
    """out = a[:, :count] @ B[:, :count].T, or += if `add`. All rows are contiguous."""
    top, rows = 0, places.shape[1] or len(b)
    while top < len(a):
        left = height = 0
        while left < rows:
            room = len(a) - top, rows - left
            height, width = _dot_tile(a, b, places, out, (top, left), room, count, add)
            left += width
        top += height
