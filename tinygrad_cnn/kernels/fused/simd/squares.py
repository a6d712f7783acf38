"""Transposition, a square of LANES x LANES at a time."""

from typing import Any

from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import FLAT, INDEX, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, WORD


@instruction(types.none)
def _transpose_tile(
    emit: Emitter, x: Argument, out: Argument, corners: Argument, steps: Argument, shape: Argument
) -> None:
    """Transpose a square of at most LANES x LANES, in registers."""
    builder, (height, width) = emit.builder, emit.indices(shape)

    def lines(side: int, many: Any, length: Any) -> list[tuple[list[Any], Any]]:
        corner, step = emit.indices(corners)[side], emit.indices(steps)[side]
        return [
            (
                [builder.add(corner, builder.mul(step, i))],
                builder.select(builder.icmp_signed("<", i, many), length, WORD(0)),
            )
            for i in map(WORD, range(LANES))
        ]

    rows = [emit.load_masked(x, *line) for line in lines(0, height, width)]
    # Riffling the top rows with the bottom ones rotates the bits of each element's (row, column)
    # by one place, so log2(LANES) riffles swap the two.
    half = LANES // 2
    riffle = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    for _ in range(LANES.bit_length() - 1):
        rows = [
            emit.shuffle(top, bottom, lanes)
            for top, bottom in zip(rows[:half], rows[half:], strict=True)
            for lanes in (riffle[:LANES], riffle[LANES:])
        ]
    for (place, count), row in zip(lines(1, width, height), rows, strict=True):
        with builder.if_then(builder.icmp_signed(">", count, WORD(0))):
            emit.store_masked(out, place, row, count)


@shared(FLAT, INDEX, FLAT, INDEX, INDEX, INDEX)
def transpose(x: Array, step: int, out: Array, out_step: int, rows: int, cols: int) -> None:
    """out[j * out_step + i] = x[i * step + j], for i in range(rows) and j in range(cols)."""
    for col in range(0, cols, LANES):
        for row in range(0, rows, LANES):
            corners = row * step + col, col * out_step + row
            if min(rows, cols) >= LANES:  # The last squares overlap the ones before.
                top, left = min(row, rows - LANES), min(col, cols - LANES)
                corners = top * step + left, left * out_step + top
                _transpose_tile(x, out, corners, (step, out_step), (LANES, LANES))
            else:
                shape = min(LANES, rows - row), min(LANES, cols - col)
                _transpose_tile(x, out, corners, (step, out_step), shape)
