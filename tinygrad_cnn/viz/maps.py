"""What a network sees: every layer's feature maps, and a layer's filters, as grey pictures."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.picture import Picture
from tinygrad_cnn.viz.probe import Layer, find_layers, probe_image, run_layers
from tinygrad_cnn.viz.rendering import new_figure
from tinygrad_cnn.viz.telling.phrases import times

# The layout, in inches.
LABELS, TILES, LARGEST = 1.5, 9.0, 1.6  # the width of the labels, of a line of tiles, and of one
GAP, MARGIN, LINE = 0.05, 0.15, 0.19
PER_LINE = 16  # tiles, before a row wraps
NUMBERED = 20  # the longest vector whose places are numbered, as a model's classes


class Row(NamedTuple):
    """One layer's pictures."""

    name: str
    note: str
    maps: Array  # uint8: (count, H, W), or (count, H, W, 3) in colour


class Sheet(Picture):
    """Rows of small pictures."""

    def __init__(self, rows: list[Row], legend: str, max_maps: int) -> None:
        if max_maps < 1 or not rows:
            raise InputError("nothing to draw: ask for at least 1 layer, map and channel")
        self.rows, self.legend, self.max_maps = rows, legend, max_maps

    def __repr__(self) -> str:
        lines = (f"{row.name}: {row.note}".replace("\n", ", ") for row in self.rows)
        return legible("\n".join(lines))

    def figure(self) -> Any:
        """The sheet as a Matplotlib figure."""
        figure = new_figure()
        axes = figure.add_axes((0, 0, 1, 1))
        across = min(max(len(row.maps) for row in self.rows), self.max_maps, PER_LINE)
        pitch, top = min(TILES / across, LARGEST), MARGIN
        names = max(len(line) for row in self.rows for line in [row.name, *row.note.splitlines()])
        left = max(LABELS, 2 * MARGIN + 0.085 * names)
        for row in self.rows:
            top += self._draw_row(axes, row, left, top, across, pitch) + 2 * GAP
        _write(axes, MARGIN, top, self.legend, color=style.GREY)
        width, height = left + max(across * pitch, TILES / 2) + MARGIN, top + LINE + MARGIN
        axes.set(xlim=(0, width), ylim=(height, 0), aspect="auto")
        axes.set_axis_off()
        figure.set_size_inches(width, height)
        return figure

    def _draw_row(
        self, axes: Any, row: Row, left: float, top: float, across: int, pitch: float
    ) -> float:
        """Draw one row with its label, and return its height."""
        shown, note = row.maps[: self.max_maps], row.note
        if len(shown) < len(row.maps):
            note += f"\nfirst {len(shown)} of {len(row.maps):,}"
        _write(axes, MARGIN, top, style.printable(row.name), color=style.INK, weight="bold")
        _write(axes, MARGIN, top + LINE, note, color=style.GREY)

        rows, columns = shown.shape[1:3]
        width, height = ((pitch - GAP) * n / max(rows, columns) for n in (columns, rows))
        if rows == 1 and len(row.maps) == 1:  # a vector is a strip across the sheet
            width, height = max(across * pitch, TILES / 2) - GAP, 0.3
            for index in range(columns if columns <= NUMBERED else 0):
                ink = "black" if shown[0, 0, index].mean() > 127 else "white"
                middle = left + (index + 0.5) * width / columns
                _write(axes, middle, top + 0.09, str(index), color=ink, ha="center")
        for position, tile in enumerate(shown):
            x, y = left + position % across * pitch, top + position // across * (height + GAP)
            extent = (x, x + width, y + height, y)
            enlarged = tile.shape[1] <= 100 * width
            smoothing = "nearest" if enlarged else "antialiased"
            axes.imshow(tile, "gray", vmin=0, vmax=255, extent=extent, interpolation=smoothing)
            outline = [x, x + width, x + width, x, x], [y, y, y + height, y + height, y]
            axes.plot(*outline, color=style.LINE, linewidth=0.5)
        lines = math.ceil(len(shown) / across)
        return max(lines * (height + GAP), (note.count("\n") + 2) * LINE)


def _write(axes: Any, x: float, y: float, words: str, **look: Any) -> None:
    axes.text(x, y, words, va="top", fontsize=9, parse_math=False, **look)


def scale_to_bytes(maps: Array) -> Array:
    """Stretch each of `maps` from its least value, 0, to its greatest, 255.

    A constant map is all 0. NaN and −inf are 0, and +inf is 255.
    """
    values = maps.reshape(len(maps), -1).astype(np.float64)
    finite = np.isfinite(values)
    low = np.where(finite, values, np.inf).min(axis=1, keepdims=True)
    high = np.where(finite, values, -np.inf).max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        shares = np.where(finite, np.nan_to_num((values - low) / (high - low)), values > 0)
    return (shares * 255).round().astype(np.uint8, order="C").reshape(maps.shape)


def _row(name: str, note: str, maps: Array) -> Row:
    warning = "" if np.isfinite(maps).all() else "\nhas NaN or inf"
    return Row(name, note + warning, scale_to_bytes(maps))


def feature_maps(
    model: Module,
    image: Tensor,
    max_maps: int = 32,
    *,
    layers: Layer | Iterable[Layer] | None = None,
) -> Sheet:
    """Every layer's output for one image, (H, W), (C, H, W) or (1, C, H, W).

    `layers` chooses some, as modules or names; they may be whole blocks, such as "layer1".
    Each map is scaled to 0–255 by itself. At most `max_maps` of a layer are drawn, but `rows`
    holds them all. The model runs in eval mode, and is left as it was.
    """
    if layers is not None:
        layers = [layers] if isinstance(layers, Layer) else list(layers)
    rows = probe_image("feature_maps", model, image, partial(_layer_rows, layers=layers))
    legend = "Each map runs from its least value (black) to its greatest (white)."
    return Sheet(rows, legend, max_maps)


def _layer_rows(model: Module, x: Tensor, layers: Iterable[Layer] | None) -> list[Row]:
    rows, ran = [], set()

    def add_row(name: str, kind: str, output: Tensor, layer: Module | None) -> None:
        ran.add(layer)
        values = on_host(output.array)
        values = values[0] if values.ndim > 1 and len(values) == 1 else values
        if values.size:
            plane = np.atleast_2d(values).shape[-2:]
            # Maps of one pixel, as after global pooling, say something only beside each other.
            maps = values.reshape(1, 1, -1) if plane == (1, 1) else values.reshape(-1, *plane)
            rows.append(_row(f"{name} {kind}".strip(), times(values.shape), maps))

    if layers is not None:
        chosen = find_layers(model, layers)
        run_layers(model, [x], add_row, chosen)
        if idle := [name for module, name in chosen.items() if module not in ran]:
            raise InputError(f"the model's forward got no tensor from {idle}; choose other layers")
        return rows
    if x.ndim == 4 and x.shape[1] == 3:
        rows.append(_row("input", times(x.shape[1:]), on_host(x.array).transpose(0, 2, 3, 1)))
    else:
        add_row("", "input", x, None)
    run_layers(model, [x], add_row)
    return rows


def kernels(layer: Module | Tensor, max_maps: int = 64, max_channels: int = 8) -> Sheet:
    """A convolution's filters, each scaled to 0–255: in colour if they read three channels.

    Otherwise each input channel has a row, with a column for each filter. At most `max_maps`
    filters and `max_channels` rows are drawn. `layer` may also be a convolution's weight.
    """
    weight = layer if isinstance(layer, Tensor) else getattr(layer, "weight", None)
    if not isinstance(weight, Tensor) or len(weight.shape) not in (3, 4):
        got = f"{type(layer).__name__} {tuple(getattr(weight, 'shape', ())) or ''}".strip()
        raise InputError(f"kernels expects a convolution (model.conv1) or its weight; got {got}")
    values = on_host((weight if weight.ndim == 4 else weight.unsqueeze(2)).array)
    count, channels = values.shape[:2]
    note = f"{count} of {times(values.shape[1:])}"
    legend = "Each filter runs from its least weight (black) to its greatest (white)."
    if channels == 3:
        legend = "Each filter is scaled by itself; its three channels are red, green and blue."
        return Sheet([_row("filters", note, values.transpose(0, 2, 3, 1))], legend, max_maps)
    whole = _row("filters", note, values)  # a filter's channels share one scale
    names = [f"channel {channel} of {channels}" for channel in range(min(channels, max_channels))]
    names = ["filters"] if channels == 1 else names
    rows = [Row(name, whole.note, whole.maps[:, i].copy()) for i, name in enumerate(names)]
    return Sheet(rows, legend, max_maps)
