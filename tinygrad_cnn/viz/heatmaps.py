"""Arrays as small pictures in a label: coloured numbers if there are few, else a heat map."""

import base64
import math
import struct
import zlib
from collections.abc import Collection

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import peak
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.style import cell, table, text
from tinygrad_cnn.viz.telling.phrases import is_hand_sized

LEVELS = 24  # shades on each side of zero
NOT_FINITE, FRAME, PAPER = range(2 * LEVELS + 1, 2 * LEVELS + 4)  # the palette's last entries
PIXELS = 2  # to a point
GAP = 2 * PIXELS  # between tiles
SMALLEST_TILE = 16 * PIXELS
PANEL, PANEL_ROWS, PANEL_COLUMNS = 150, 10, 7  # a panel's side in points, or the most numbers in it
KEY = 72  # the width of a colour key, in points


def _palette(negative: str, positive: str) -> Array:
    """(colours, 3): from `negative` through white to `positive`, and then the special ones."""
    colors = [negative, "#FFFFFF", positive, style.YELLOW, "#C9D0D8"]
    low, white, high, alarm, frame = (np.array(list(bytes.fromhex(c[1:]))) for c in colors)
    ramp = [*np.linspace(low, white, LEVELS, endpoint=False), *np.linspace(white, high, LEVELS + 1)]
    return np.array([*ramp, alarm, frame, white]).round().astype(np.uint8)


# Grey and blue, and purple and orange, differ for every kind of colour vision.
VALUES = _palette("#57534E", style.BLUE)
GRADIENTS = _palette("#54278F", "#D95F02")


def _shades(array: Array, scale: float | None = None) -> Array:
    """Each number's place in a palette. Small ones are lifted, so that only 0 is white."""
    finite = np.isfinite(array)
    share = np.where(finite, array, 0).astype(np.float64) / ((scale or peak(array)) or 1)
    steps = np.sign(share) * np.ceil(np.abs(share) ** 0.8 * LEVELS)
    return np.where(finite, LEVELS + steps, NOT_FINITE).astype(np.uint8)


def numbers(
    array: Array,
    palette: Array,
    marked: Collection[tuple[int, int]] = (),
    digits: int = 3,
    size: float = 10,
    blank: bool = False,
) -> str:
    """A table of the numbers of a small array, tinted by size. `marked` ones are framed.

    Its images are one under another. A `blank` table has the same cells, to be filled in.
    """
    matrix = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    tints = (255 - (255 - palette[_shades(matrix)].astype(int)) * 0.45).astype(np.uint8)
    room = {"width": int(size * _cell_width(matrix, digits, blank)), "height": int(size * 2.1)}
    rows = []
    for i, row in enumerate(matrix.tolist()):
        if i and array.ndim > 2 and i % array.shape[-2] == 0:
            rows.append(style.space(height=3, colspan=len(row), cellpadding=0))
        cells = []
        for j, number in enumerate(row):
            fill = "#" + tints[i, j].tobytes().hex() if math.isfinite(number) else style.YELLOW
            words = text(numeral(number, digits), size=size)
            frame = {"border": 2, "color": style.INK} if (i, j) in marked else {}
            words, fill = ("", "white") if blank else (words, fill)
            cells.append(cell(words, bgcolor=fill, **room, **frame))
        rows.append("".join(cells))
    return table(*rows, cellpadding=1, cellspacing=1, bgcolor="#B8C0CA" if blank else "#E3E7EC")


def _cell_width(array: Array, digits: int, blank: bool = False) -> float:
    """In multiples of the size of the font."""
    letters = 4 if blank else max(len(numeral(n, digits)) for n in array.ravel().tolist())
    return max(2.8, 0.6 + 0.64 * letters)


def fitted_numbers(
    array: Array, palette: Array, width: int, height: float = math.inf, blank: bool = False
) -> str:
    """The numbers of a hand-sized tensor within `width` × `height` points; "" if they cannot be."""
    if not is_hand_sized(array):
        return ""
    if array.ndim == 1 and array.size > 5 and array.size % 2 == 0:
        array = array.reshape(2, -1)
    columns = array.shape[-1]
    for digits, smallest in (3, 8), (2, 5):
        across = (width / columns - 2) / _cell_width(array, digits, blank)
        size = min(10, across, (height * columns / array.size - 2) / 2.1)
        if size >= smallest:
            return numbers(array, palette, (), digits, math.floor(size * 2) / 2, blank)
    return ""


def heat_map(
    planes: Array, palette: Array, width: int, height: int, scale: float | None = None
) -> str:
    """A cell of `width` × `height` points that shows a vector, a matrix, or a stack of images.

    Of a stack it shows as many as fit, from the first.
    """
    canvas = np.full((height * PIXELS, width * PIXELS), PAPER, np.uint8)
    if planes.size and planes.ndim > 2:
        _tile(canvas, planes.reshape(-1, *planes.shape[-2:]), scale)
    elif planes.size:
        matrix = planes if planes.ndim == 2 else _wrapped(planes.ravel(), width / height)
        _paint(canvas, _shades(matrix, scale))
    data = base64.encodebytes(_png(canvas, palette)).decode()
    source = f"data:image/png;base64,{data}"  # `rendering.picture` makes an image of it
    return cell(cellpadding=0, **style.fixed(width, height), target=source)


def panel(
    matrix: Array,
    palette: Array,
    scale: float | None = None,
    marked: Collection[tuple[int, int]] = (),
    digits: int = 3,
) -> str:
    """A cell for one matrix: its `numbers` if there are few, else a heat map of its own shape."""
    rows, columns = matrix.shape
    if not matrix.size:
        return cell(text("empty", style.GREY))
    if rows <= PANEL_ROWS and columns <= PANEL_COLUMNS:
        return cell(numbers(matrix, palette, marked, digits))
    width, height = (max(30, PANEL * n // max(rows, columns)) for n in (columns, rows))
    return cell(table(heat_map(matrix, palette, width, height, scale)))


def _wrapped(vector: Array, aspect: float) -> Array:
    """A vector in equal rows, so that its cells come out about square."""
    ideal = math.sqrt(vector.size / aspect)
    counts = [rows for rows in range(1, int(2 * ideal) + 2) if vector.size % rows == 0]
    return vector.reshape(min(counts, key=lambda rows: abs(rows - ideal)), -1)


def _tile(canvas: Array, images: Array, scale: float | None) -> None:
    """Lay out `images` (count, h, w) as large as they can be, but never too small to see."""
    room_h, room_w = canvas.shape[0] + GAP, canvas.shape[1] + GAP
    aspect = images.shape[2] / images.shape[1]

    def tile_height(rows: int) -> float:
        return min(room_h / rows - GAP, (room_w / math.ceil(len(images) / rows) - GAP) / aspect)

    most_rows = max(1, room_h // (SMALLEST_TILE + GAP))
    rows = max(range(1, most_rows + 1), key=tile_height)
    height = int(tile_height(rows))
    if height < SMALLEST_TILE:
        rows, height = most_rows, room_h // most_rows - GAP
    width = max(3, min(int(height * aspect), canvas.shape[1]))
    columns = min(room_w // (width + GAP), math.ceil(len(images) / rows))
    top = (room_h - rows * (height + GAP)) // 2
    for number, shades in enumerate(_shades(images[: rows * columns], scale)):
        y, x = top + number // columns * (height + GAP), number % columns * (width + GAP)
        _paint(canvas[y : y + height, x : x + width], shades)


def _paint(area: Array, shades: Array) -> None:
    """Stretch or thin `shades` to fill `area`, inside a thin frame."""
    area[...] = FRAME
    inner = area[1:-1, 1:-1]
    rows, columns = (np.arange(n) * m // n for n, m in zip(inner.shape, shades.shape, strict=True))
    inner[...] = shades[np.ix_(rows, columns)]


def _png(canvas: Array, palette: Array) -> bytes:
    """An indexed PNG. It is written here so that DOT output needs no more than NumPy."""
    height, width = canvas.shape
    rows = np.pad(canvas, ((0, 0), (1, 0)))  # each row starts with its filter type, 0
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + palette.tobytes(),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def color_key(palette: Array) -> str:
    """A cell of a legend, `KEY` points wide: − ramp +."""
    minus, plus = (cell(text(sign, style.GREY, 9), width=12) for sign in "−+")
    ramp = heat_map(np.linspace(-1, 1, 49)[None], palette, KEY - 26, 9)
    return cell(table(minus + ramp + plus, align="left", **style.fixed(KEY, 16)))
