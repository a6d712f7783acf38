"""The two matrix products that convolution and matmul are made of, a register tile at a time.

A processor multiplies faster than it can load. So a tile of the result stays in registers, where
each loaded value is used several times, and memory sees the sums only when they are finished.

`multiply` has its vectors along the result's rows, and `dot_rows` along the sum. Between them
they read any operand in the order in which it already lies.

Arrays are flat. A matrix is a pair: an array, and the step from one row to the next. The
right-hand matrix B has its row k at `b[terms[k, 1]:]`, so the rows of im2col can overlap in memory.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from numba import types

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime.compiler import FLAT, INDEX, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, REGISTERS, WORD, ZEROS

Matrix = tuple[Array, int]
MATRIX, TERMS, PAIR = types.Tuple([FLAT, INDEX]), types.intp[:, ::1], types.UniTuple(INDEX, 2)

_ONE_ROW = (8, 4, 1) if LANES >= 8 else (4, 1)  # The totals of a row must fit one vector.
# A tile's widths, for each height. The first tile is the best that the registers hold, and the
# others finish the edges. `multiply` counts its widths in vectors.
if REGISTERS == 32:
    TILES = {8: (2, 1), 6: (4, 1), 4: (4, 1), 3: (4, 1), 1: (8, 4, 1)}
    DOT_TILES = {6: (4, 1), 4: (4, 1), 3: (4, 1), 2: (4, 1), 1: _ONE_ROW}
else:
    TILES = {6: (2, 1), 4: (2, 1), 3: (3, 1), 2: (4, 1), 1: (8, 1)}
    DOT_TILES = {3: (4, 1), 2: (4, 1), 1: _ONE_ROW}
TILE_HEIGHT, TILE_WIDTH = max(TILES), 2 * LANES
TASK_WORK = 2**20  # multiplications that are worth a task


# The functions below run while compiling. Their Python loops unroll; `emit.loop` is the real one.


@instruction(PAIR)
def _product_tile(
    emit: Emitter,
    a: Argument,
    b: Argument,
    terms: Argument,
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
    sizes = {height: [n * LANES if n > 1 else 1 for n in ns] for height, ns in TILES.items()}
    for height, width in _largest_fit(emit, room, sizes):
        load, store = emit.load, emit.store
        if width == 1:  # The last columns go a vector at a time, which may be only partly filled.
            width = LANES
            load, store = (
                partial(emit.load_masked, count=lanes),
                partial(emit.store_first, count=lanes),
            )
        rows, cols = emit.steps(top, height), [*map(WORD, range(0, width, LANES))]
        sums = _Sums(emit, len(cols), [emit.splat(emit.item(bias, [row])) for row in rows])
        factors, block = _rows(emit, a, rows, WORD(0)), emit.rest(b, left)
        with emit.loop(emit.shape(terms)[0]) as k:
            place, start = (emit.item(terms, [k, WORD(side)]) for side in range(2))
            vectors = [load(emit.rest(block, start), [col]) for col in cols]
            for i, row in enumerate(factors):
                sums.add(i, emit.splat(emit.item(row, [place])), vectors)
        with builder.if_then(add.value):
            for i, row in enumerate(_rows(emit, out, rows, left)):
                sums.add(i, emit.constant(1), [load(row, [col]) for col in cols])
        for i, row in enumerate(_rows(emit, out, rows, left)):
            for col, vector in zip(cols, sums.row(i), strict=True):
                store(row, [col], vector)
        builder.store(room.value.type([height, width]), size)
    return builder.load(size)


@instruction(PAIR)
def _dot_tile(
    emit: Emitter,
    a: Argument,
    b: Argument,
    terms: Argument,
    out: Argument,
    corner: Argument,
    room: Argument,
    along: Argument,
    add: Argument,
) -> Any:
    """Compute the largest tile that fits `room` (rows, columns), and return its size."""
    builder, (top, left) = emit.builder, emit.indices(corner)
    size, (lines, count, a_pitch, b_pitch) = emit.variable(room.value), emit.indices(along)
    ragged = builder.and_(count, WORD(LANES - 1))
    whole = builder.sub(count, ragged)
    for height, width in _largest_fit(emit, room, DOT_TILES):
        rows, sums = emit.steps(top, height), _Sums(emit, width, [ZEROS] * height)
        starts = [emit.item(terms, [col, WORD(1)]) for col in emit.steps(left, width)]
        with emit.loop(lines) as line:
            firsts = _rows(emit, a, rows, builder.mul(line, a_pitch))
            block = emit.rest(b, builder.mul(line, b_pitch))
            seconds = [emit.rest(block, start) for start in starts]
            with emit.loop(whole, LANES) as k:
                sums.add_all(firsts, seconds, partial(emit.load, indices=[k]))
            with builder.if_then(builder.icmp_signed(">", ragged, WORD(0))):
                sums.add_all(
                    firsts, seconds, partial(emit.load_masked, indices=[whole], count=ragged)
                )
        for i, row in enumerate(_rows(emit, out, rows, left)):
            totals = _totals(emit, sums.row(i))
            before = builder.select(add.value, emit.load(row, [WORD(0)], width), totals.type(None))
            emit.store(row, [WORD(0)], builder.fadd(before, totals))
        builder.store(room.value.type([height, width]), size)
    return builder.load(size)


def _rows(emit: Emitter, matrix: Argument, rows: list[Any], col: Any) -> list[Argument]:
    """matrix[row, col:] for each of the rows."""
    array, step = emit.parts(matrix)
    return [emit.rest(emit.rest(array, emit.builder.mul(row, step.value)), col) for row in rows]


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

    def add_all(self, rows: list[Argument], cols: list[Argument], load: Callable[..., Any]) -> None:
        """Sum (i, j) += load(rows[i]) * load(cols[j]). The rows stay in registers meanwhile."""
        builder, held = self.emit.builder, [load(row) for row in rows]
        for j, col in enumerate(cols):
            factor = load(col)
            for cells, vector in zip(self.cells, held, strict=True):
                builder.store(self.emit.fma(factor, vector, builder.load(cells[j])), cells[j])


def _largest_fit(
    emit: Emitter, room: Argument, sizes: Mapping[int, Sequence[int]]
) -> Iterator[tuple[int, int]]:
    """Yield each tile size, inside the branch of an if-elif chain that is taken if it fits."""
    builder, (rows, cols) = emit.builder, emit.indices(room)
    done = builder.append_basic_block()
    for height, width in [(h, w) for h in sizes for w in sizes[h]]:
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


@shared(MATRIX, FLAT, TERMS, FLAT, MATRIX, PAIR, types.boolean)
def multiply(
    a: Matrix, b: Array, terms: Array, bias: Array, out: Matrix, shape: tuple[int, int], add: bool
) -> None:
    """out = A @ B + bias[:, None], of this `shape`; or += if `add`. A is a[:, terms[:, 0]]."""
    top = 0
    while top < shape[0]:
        left = height = 0
        while left < shape[1]:
            room = shape[0] - top, shape[1] - left
            height, width = _product_tile(a, b, terms, bias, out, (top, left), room, add)
            left += width
        top += height


@shared(MATRIX, FLAT, TERMS, MATRIX, INDEX, types.UniTuple(INDEX, 4), types.boolean)
def dot_rows(
    a: Matrix, b: Array, terms: Array, out: Matrix, rows: int, along: Shape, add: bool
) -> None:
    """out = a[:rows] @ B.T, or += if `add`.

    Rows come in pieces. `along` is their number, their length, and their spacing in `a` and in `b`.
    """
    top = 0
    while top < rows:
        left = height = 0
        while left < len(terms):
            room = rows - top, len(terms) - left
            height, width = _dot_tile(a, b, terms, out, (top, left), room, along, add)
            left += width
        top += height
