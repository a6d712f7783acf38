"""Transposition, a square of LANES x LANES at a time."""

from typing import Any

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import FLAT, INDEX, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, WORD
from tinygrad_cnn.kernels.fused.simd.vectors import keep_rolled


@instruction(types.none)
def _transpose_square(
    emit: Emitter, x: Argument, out: Argument, corners: Argument, steps: Argument
) -> None:
    """Transpose LANES x LANES elements, in registers."""

    def lines(side: int) -> list[list[Any]]:
        corner, step = emit.indices(corners)[side], emit.indices(steps)[side]
        return [[emit.builder.add(corner, emit.builder.mul(step, WORD(i)))] for i in range(LANES)]

    rows = [emit.load(x, line) for line in lines(0)]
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
    for line, row in zip(lines(1), rows, strict=True):
        emit.store(out, line, row)


@shared(FLAT, INDEX, FLAT, INDEX, INDEX, INDEX)
def transpose(x: Array, step: int, out: Array, out_step: int, rows: int, cols: int) -> None:
    """out[j * out_step + i] = x[i * step + j], for i in range(rows) and j in range(cols)."""
    if min(rows, cols) < LANES:  # Single elements are then quicker than parts of vectors.
        by_rows = rows < cols
        lines, length = (rows, cols) if by_rows else (cols, rows)
        read, written = (1, out_step) if by_rows else (step, 1)
        for line in range(lines):
            source, target = (line * step, line) if by_rows else (line, line * out_step)
            for i in range(length):
                out[np.uintp(target + i * written)] = x[np.uintp(source + i * read)]
                keep_rolled()
        return
    for col in range(0, cols, LANES):
        for row in range(0, rows, LANES):
            top, left = min(row, rows - LANES), min(col, cols - LANES)  # The last squares overlap.
            _transpose_square(x, out, (top * step + left, left * out_step + top), (step, out_step))
