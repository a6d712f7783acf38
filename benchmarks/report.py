"""The results as Markdown tables and as a chart."""

import importlib.util
import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import GROUPS, ROOT, Row
from tinygrad_cnn import get_num_threads

Results = dict[str, list[Row]]

USER_PAGE, OUR_PAGE = ROOT / "docs" / "performance.md", ROOT / "benchmarks" / "README.md"
CHART = ROOT / "benchmarks" / "results.png"
FAMILIES = {"families": "Ratio", "families_last": "channels_last", "families_avx2": "AVX2"}
FOR_USERS = ("train", "script", "inference", "photo", "loading", "numpy", "memory", "start_up")
BEGIN, END = "<!-- results: python -m benchmarks --write -->", "<!-- end of results -->"
BLUE, AMBER, RED = "#2b6cb0", "#d69e2e", "#c53030"
BEHIND_TEXT = {"color": "white", "pad": 0}


def machine() -> str:
    """One paragraph on the hardware and the software."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "numpy", "numba"))
    text = (
        f"Measured on {get_num_threads()} threads of {model[1] if model else platform.machine()}, "
        f"{platform.system()}, Python {platform.python_version()}, {packages}."
    )
    if importlib.util.find_spec("torchvision") is None:
        text += (
            "\ntorchvision was not installed, so PyTorch's MNIST and transforms are the per-sample"
            "\nPillow code in `benchmarks/per_sample.py`."
        )
    return text


def table(group: str, rows: list[Row], with_goal: bool = True) -> str:
    """One group's rows. A ratio short of the goal, or else below 1, is in bold."""
    title, goal = GROUPS[group].title, GROUPS[group].goal if with_goal else None
    heading = f"{title} (goal: {goal:.3g}×)" if goal else title
    cells = [[heading, "tinygrad_cnn", "PyTorch", "Ratio"]]
    return _markdown(cells + [[*_amounts(row), _ratio(row.ratio, goal or 1)] for row in rows])


def family_table(results: Results) -> str:
    """The families' times, and their ratios in each of the three comparisons."""
    columns = [_ratios(results[group]) for group in FAMILIES]
    cells = [["Training step with AdamW", "tinygrad_cnn", "PyTorch", *FAMILIES.values()]]
    for row, *ratios in zip(results["families"], *columns, strict=True):
        cells.append([*_amounts(row), *map(_ratio, ratios)])
    for name, summary in ("Geometric mean", statistics.geometric_mean), ("Worst", min):
        cells.append([name, "", "", *(_ratio(summary(column)) for column in columns)])
    return _markdown(cells)


def _amounts(row: Row) -> list[str]:
    return [row.name, _amount(row.ours, row.unit), _amount(row.theirs, row.unit)]


def _ratio(ratio: float | None, least: float = 1) -> str:
    return "" if ratio is None else f"{ratio:.2f}×" if ratio >= least else f"**{ratio:.2f}×**"


def _markdown(cells: list[list[str]]) -> str:
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    return "\n".join(
        f"| {name:{first}} | {' | '.join(map(str.rjust, numbers, rest))} |"
        for name, *numbers in cells
    )


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit != "s":
        return f"{value:.0f} {unit}"
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return (
        f"{value * scale:.{2 if value * scale < 10 else 1 if value * scale < 100 else 0}f} {unit}"
    )


def sweep_summary(rows: list[Row]) -> str:
    ratios = _ratios(rows)
    return (
        f"Of the {len(ratios)} cases in the sweep of every other op, "
        f"{sum(ratio < 1 for ratio in ratios)} are slower than PyTorch. The median ratio is "
        f"{statistics.median(ratios):.2f}× and the worst {min(ratios):.2f}×."
    )


def _ratios(rows: list[Row]) -> list[float]:
    return [row.ratio for row in rows if row.ratio]


def write(results: Results) -> None:
    """Replace the results on both pages, and the chart."""
    draw(results, CHART)
    tables = (table(group, results[group], with_goal=False) for group in FOR_USERS)
    _replace(USER_PAGE, machine(), family_table(results), *tables)
    sweep = sorted(results["sweep"], key=lambda row: row.ratio or 0)
    _replace(
        OUR_PAGE,
        f"![PyTorch's time over this package's, for each row]({CHART.name})",
        *(
            table(g, rows)
            for g, rows in results.items()
            if g not in (*FAMILIES, *FOR_USERS, "sweep")
        ),
        sweep_summary(sweep),
        "<details><summary>The whole sweep, worst first</summary>",
        table("sweep", sweep),
        "</details>",
    )


def _replace(page: Path, *parts: str) -> None:
    before, rest = page.read_text("utf-8").split(BEGIN)
    page.write_text(before + "\n\n".join([BEGIN, *parts, END]) + rest.split(END)[1], "utf-8")


def draw(results: Results, path: Path) -> None:
    """A bar for each row with a goal for its time, from 1× so that a loss points left."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 14), layout="constrained")
    axes = figure.subplots()
    labels: list[str] = []
    for group, rows in results.items():
        title, goal, _ = GROUPS[group]
        if goal is None or rows[0].unit != "s":
            continue
        labels.append(title)
        top = len(labels)
        if group == "sweep" or group in FAMILIES:
            for size in "small", "large":
                ratios = _ratios([row for row in rows if row.name.endswith(size)])
                colours = [_colour(ratio, goal) for ratio in ratios]
                axes.scatter(ratios, [len(labels)] * len(ratios), 14, colours, alpha=0.6, lw=0)
                labels.append(f"{size} inputs, a dot each")
        else:
            for row, ratio in zip(rows, _ratios(rows), strict=True):
                bar = axes.barh(len(labels), ratio - 1, 0.7, left=1, color=_colour(ratio, goal))
                axes.bar_label(bar, [f"{ratio:.2f}×"], padding=4, fontsize=8, bbox=BEHIND_TEXT)
                labels.append(row.name)
        axes.vlines(goal, top - 0.5, len(labels) - 0.5, "black", "dotted")

    axes.set_xscale("log")
    ticks = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    titles = {group.title for group in GROUPS.values()}
    for label in axes.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in titles else "normal")
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_ylim(len(labels), -1)
    axes.set_title("PyTorch's time over tinygrad_cnn's: further right is faster")
    axes.set_xlabel("Dotted line: the goal. Amber: short of it. Red: slower than PyTorch too.")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)


def _colour(ratio: float, goal: float) -> str:
    return BLUE if ratio >= goal else AMBER if ratio >= 1 else RED
