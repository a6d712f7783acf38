"""Draws runs side by side: a column for each run, and one scale along each row."""

from typing import Any

import numpy as np

from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.rendering import new_figure
from tinygrad_cnn.viz.watching.record import Layer, Run, Series
from tinygrad_cnn.viz.watching.report import labelled

MAX_LAYERS = 10  # drawn, of one run
USUAL_UPDATE = 1e-3
TITLES = {
    "loss": "Loss",
    "rate": "Learning rate",
    "gradient": "Size of each layer's gradient",
    "update": "Update ÷ weight (about 0.001 is usual)",
    "activations": "Activations: first step (line), last step (filled)",
    "stuck": "Dead or saturated share",
}


def figure(runs: dict[str, Run], heading: str) -> Any:
    """A Matplotlib figure. One run fills three columns of two charts."""
    alone = len(runs) == 1
    rows, columns = (2, 3) if alone else (len(TITLES), len(runs))
    drawn = new_figure(figsize=(4.4 * columns + 1.4 * alone, 2.9 * rows), layout="constrained")
    drawn.suptitle(style.printable(heading), color=style.INK, parse_math=False, wrap=True)
    grid = drawn.subplots(rows, columns, squeeze=False)
    grid = grid.T.reshape(-1, 1) if alone else grid
    limit = _activation_limit(list(runs.values()))
    for charts, (name, run) in zip(grid.T, runs.items(), strict=True):
        _draw_run(dict(zip(TITLES, charts, strict=True)), run, limit)
        for chart, title in zip(charts, TITLES.values(), strict=True):
            title = title if alone else f"{style.printable(name)}\n{title}"
            chart.set_title(title, fontsize=10, color=style.INK, loc="left", parse_math=False)
            chart.spines[["top", "right"]].set_visible(False)
            chart.tick_params(which="both", labelsize=8, colors=style.GREY)
    for kind, charts in zip(TITLES, grid, strict=True):
        if kind != "activations":
            _share_scale(list(charts), kind)
    return drawn


def _draw_run(charts: dict[str, Any], run: Run, limit: tuple[float, float]) -> None:
    _plot(charts["loss"], run.loss, color=style.BLUE, label="training")
    _plot(charts["loss"], run.evaluation, color=style.ORANGE, label="evaluation", marker=".")
    _plot(charts["rate"], run.rate, color=style.BLUE)
    layers = list(labelled(run, MAX_LAYERS).items())
    for number, (name, layer) in enumerate(layers):
        color = _color(number / max(len(layers) - 1, 1))
        for kind in ("gradient", "update", "stuck"):
            _plot(charts[kind], getattr(layer, kind), color=color, label=name)
        _histograms(charts["activations"], layer, -number, limit, color)
    charts["update"].axhline(USUAL_UPDATE, color=style.LINE, linestyle="--", zorder=0)
    names = [_plain(f"{name} {layer.activation}".strip()) for name, layer in layers]
    charts["activations"].set_yticks(-np.arange(len(layers)), names)
    charts["activations"].set_xlim(limit)
    for kind, chart in charts.items():
        if kind != "activations":
            chart.set_xlim(0, run.steps + 1)
            chart.set_xlabel("step", fontsize=8, color=style.GREY)
    outside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    for chart, where in ((charts["loss"], {}), (charts["gradient"], outside)):
        if lines := chart.get_lines():
            names = [_plain(line.get_label()) for line in lines]
            chart.legend(lines, names, fontsize=8, frameon=False, **where)


def _plain(name: str) -> str:
    """A user's name in a form that Matplotlib reads as text."""
    return style.printable(name).replace("$", r"\$").lstrip("_")


def _color(depth: float) -> Any:
    """From blue for the first layer to orange for the last, by way of purple."""
    stops = np.array([(11, 60, 140), (60, 160, 220), (150, 110, 190), (245, 160, 50), (170, 55, 0)])
    return [np.interp(depth, np.linspace(0, 1, len(stops)), part) / 255 for part in stops.T]


def _plot(chart: Any, series: Series, **look: Any) -> None:
    if series:
        values = np.array(series.values)
        values[~(abs(values) < 1e30)] = np.nan
        chart.plot(
            series.steps, values, linewidth=1.2, **({"marker": "." * (len(series) < 2)} | look)
        )


def _share_scale(charts: list[Any], kind: str) -> None:
    values = np.concatenate([[], *(line.get_ydata() for one in charts for line in one.get_lines())])
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    is_wide = positive.size and values.min() >= 0 and positive.max() > 200 * positive.min()
    for chart in charts:
        if not chart.get_lines():
            chart.text(0.5, 0.5, "none", color=style.GREY, ha="center", transform=chart.transAxes)
        if kind == "stuck":
            chart.set_ylim(-0.03, 1.03)
            chart.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        elif positive.size and (kind in ("gradient", "update") or (kind == "loss" and is_wide)):
            chart.set_ylim(positive.min() / 2, positive.max() * 2)
            chart.set_yscale("log")
        elif values.any():
            chart.set_ylim(min(values.min(), 0) * 1.05, max(values.max(), 0) * 1.05)


def _activation_limit(runs: list[Run]) -> tuple[float, float]:
    """A range that holds nearly all the activations of every layer."""
    parts = [part for run in runs for one in run.layers for part in (one.first, one.last)]
    values = np.concatenate([[-0.1, 0.1], *(part for part in parts if part is not None)])
    low, high = np.quantile(values[np.isfinite(values)], [0.005, 0.995])
    margin = 0.03 * (high - low) or 1
    return low - margin, high + margin


def _histograms(
    chart: Any, layer: Layer, base: int, limit: tuple[float, float], color: Any
) -> None:
    edges = np.linspace(*limit, 61)
    for values, look in ((layer.last, {"fill": True, "alpha": 0.45}), (layer.first, {})):
        if values is not None:
            heights = np.sqrt(np.histogram(values[np.isfinite(values)], edges)[0])
            heights = base + 0.85 * heights / max(heights.max(), 1)
            chart.stairs(heights, edges, baseline=base, color=color, linewidth=0.8, **look)
