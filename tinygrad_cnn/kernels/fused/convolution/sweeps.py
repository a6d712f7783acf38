"""Where windows lie in an image, and in the copy of it that a product reads.

A channel (H, W, N) is a flat array here. A *site* is one position of the window on one sample,
and a *band* is a block of sites: the same stretch of a few rows. A *tap* is one element of the
window.

The pixels under a band are copied to a *sheet*, with the padding filled in and the stride taken
out. What a tap sees of the band is then a plain block of the sheet. Taps that see nearly the same
pixels share a *plane* of the sheet, so a 3 x 3 window costs about one copy where im2col makes nine.
"""

import math
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE, Steps
from tinygrad_cnn.kernels.fused.runtime.scratch import spaced
from tinygrad_cnn.kernels.fused.runtime.threads import cuts, record
from tinygrad_cnn.kernels.fused.simd.target import LANES
from tinygrad_cnn.kernels.fused.simd.tiles import TILE_WIDTH
from tinygrad_cnn.kernels.geometry import Pair

SHORTEST_LINE = 256  # sites; shorter stretches read memory slowly


BAND = record("row", "rows", "site", "sites")
# A plane's first pixel is (y, x) from the window's corner. It is larger than its band by a margin.
PLANE = record("start", "y", "x", "more_rows", "more_sites")


class Bands(NamedTuple):
    """The sites, cut into bands."""

    table: Array  # of BAND
    rows: int  # in the largest band, and ...
    sites: int  # ... sites in each of them
    flat: bool  # whether each row of a band continues the last, in the sheet too

    @classmethod
    def of(cls, positions: list[int], batch: int, unit: int, size: int, square: bool) -> "Bands":
        """Bands of about `size` sites. They hold whole `unit`s of sites, or a part of one.

        In a `square` band, windows share pixels with their neighbours above and below too.
        """
        down, across = positions[0], positions[1] * batch
        width = max(SHORTEST_LINE, math.isqrt(size * batch)) if square and down > 1 else size
        units = across // unit
        columns = units * math.ceil(unit / width) if unit > width else max(1, round(across / width))
        rows = min(down, max(1, round(down * across / columns / size)))
        choices = [(rows + more, columns) for more in (0, 1, -1)]
        choices += [(rows, 2 * columns), (rows // 2, 2 * columns), (rows, columns + 1)]
        if unit >= 2 * TILE_WIDTH:
            choices.append((1, 2 * units))
        tables = (_cut(down, across, unit, *choice) for choice in choices)
        table = min(tables, key=lambda table: _cost(table["rows"] * table["sites"], size))
        rows, sites = int(table["rows"].max()), int(table["sites"].max())
        return cls(table, rows, sites, sites == across < SHORTEST_LINE and across % TILE_WIDTH > 0)


def _cut(down: int, across: int, unit: int, rows: int, columns: int) -> Array:
    """About `rows` x `columns` bands."""
    if columns > across // unit:
        most = unit // (2 * LANES)  # so that no part of a unit is shorter than a vector
        parts = cuts(unit, min(most, math.ceil(columns * unit / across)), LANES)
        spans = [(at + a, at + b) for at in range(0, across, unit) for a, b in parts]
    else:
        whole_tiles = math.lcm(unit, TILE_WIDTH)
        spans = cuts(across, columns, whole_tiles if whole_tiles * columns <= across else unit)
    table = [(top, bottom - top, a, b - a) for top, bottom in cuts(down, rows) for a, b in spans]
    return np.array(table, BAND)


def _cost(sites: Array, size: int) -> float:
    """The time for bands of so many sites, where 1 is that of two equal halves in bands of `size`.

    Threads wait for the larger half. If they must share one band, each repeats its copying.
    """
    misfit = 0.05 * abs(math.log2(sites.mean() / size))
    if len(sites) == 1:
        return 1.25 + misfit
    first, too_short = sites[: len(sites) // 2].sum() / sites.sum(), sites.max() < SHORTEST_LINE / 2
    return 2 * max(first, 1 - first) + misfit + too_short


class Sweep(NamedTuple):
    """A window sliding over images of one size, in the numbers that compiled code needs."""

    size: Pair
    batch: int
    length: int  # of a channel
    stride: Pair
    taps: Array  # of each, (y, x) from the window's corner and its start in the sheet
    # One channel's sheet:
    planes: Array
    line: int  # from one row of a plane to the next
    area: int
    # A row of the sheet is copied `piece` sites at a time, from places `step` apart in the image.
    piece: int
    step: int
    orders: Array  # if a vector holds several pixels: its lanes in the sheet, and in the image
    transform: int  # of each window, for Winograd's algorithm
    # The product's operand is the sheet, the transformed windows, or the image itself.
    in_place: bool
    starts: Array  # of each tap or point in it
    spacing: int  # between its channels
    pitch: int  # between its rows
    extent: int  # of all of it
    most_runs: int  # rows of the sheet
    most_vectors: int  # of sites in a band

    @classmethod
    def of(
        cls,
        shape: Shape,
        down: Steps,
        across: Steps,
        bands: Bands,
        transform: int,
        points: int,
        held: int,
    ) -> "Sweep":
        """Slide over images (N, C, H, W). The operand holds `held` channels; 0 is in place."""
        batch, _, height, width = shape
        if across.stride == 1:  # Samples and pixels then need not be told apart.
            across, width, batch = Steps(1, [x * batch for x in across.offsets]), width * batch, 1
        ys = _shared(down, bands.rows)
        xs = _shared(across, 0 if bands.flat else (bands.sites - 1) // batch)
        line = bands.sites + max(shift for _, shift in xs) * batch
        line += 0 if bands.flat else -line % LANES
        planes, starts, area = [], {}, 0
        for y, more_rows in _largest(ys).items():
            for x, more in _largest(xs).items():
                planes.append((area, y, x, more_rows, more * batch))
                starts[y, x] = area
                area += (bands.rows + more_rows) * line
                area += -area % LANES  # A whole vector may be stored at a plane's end.
        taps = [
            (y + i * down.stride, x + j * across.stride, starts[y, x] + i * line + j * batch)
            for y, i in ys
            for x, j in xs
        ]
        length, in_place = height * width * batch, transform == NONE and not held
        if transform != NONE:
            spacing, pitch = spaced(bands.rows * bands.sites + LANES), 0
            places = np.arange(points) * spaced(spacing * held)
        elif in_place:
            places, spacing, pitch = np.zeros(1, np.intp), length, width * batch
        else:
            places, spacing, pitch = np.array(taps)[:, 2].copy(), spaced(area + LANES), line
        piece, step, orders = _pieces(batch, across.stride, line)
        return cls(
            size=(height, width),
            batch=batch,
            length=length,
            stride=(down.stride, across.stride),
            taps=np.array(taps),
            planes=np.array(planes, PLANE),
            line=line,
            area=area + LANES,
            piece=piece,
            step=step,
            orders=orders,
            transform=transform,
            in_place=in_place,
            starts=places,
            spacing=spacing,
            pitch=pitch,
            extent=int(places.max()) + held * spacing,
            most_runs=area // line,
            most_vectors=bands.rows * (2 * bands.sites // LANES + 1),
        )


def _shared(steps: Steps, reach: int) -> list[Pair]:
    """For each tap along an axis: the offset of its plane, and its shift in it, in strides.

    A tap joins the plane of another that is at most `reach` strides before it.
    """
    found: dict[int, Pair] = {}
    latest: dict[int, int] = {}
    for offset in sorted(steps.offsets):
        before = latest.get(offset % steps.stride)
        near = before is not None and offset - before <= reach * steps.stride
        plane = found[before][0] if before is not None and near else offset
        found[offset] = plane, (offset - plane) // steps.stride
        latest[offset % steps.stride] = offset
    return [found[offset] for offset in steps.offsets]


def _largest(taps: list[Pair]) -> dict[int, int]:
    """Each plane's largest shift."""
    return dict(sorted(taps))


def _pieces(batch: int, stride: int, line: int) -> tuple[int, int, Array]:
    """A piece is a whole row, one pixel of a large batch, or all the pixels in a vector."""
    if stride == 1 or batch >= LANES:
        return line if stride == 1 else batch, batch * stride, np.empty(0, np.float32)
    lanes, step = np.arange(LANES), batch * stride
    pixels = (LANES - batch) // step + 1
    wanted = lanes[lanes % step < batch][: pixels * batch]
    orders = np.full((2, LANES), -1, np.float32)
    orders[0, : len(wanted)], orders[1, wanted] = wanted, np.arange(len(wanted))
    return pixels * batch, pixels * step, orders.ravel()
