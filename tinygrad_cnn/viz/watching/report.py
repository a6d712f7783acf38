"""A watch in words: the findings, and a table for each run."""

import math

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.viz.checks.findings import Finding
from tinygrad_cnn.viz.watching.record import Layer, Run, Series

MAX_ROWS = 12
NO_STEPS = "The watch saw no backward(). It sees only its own thread, and only while it is open."


def labelled(run: Run, most: int) -> dict[str, Layer]:
    """At most `most` layers of a run, evenly spread, each under a name of its own."""
    one_model = len({layer.name.model for layer in run.layers}) == 1
    places = np.linspace(0, len(run.layers) - 1, min(most, len(run.layers))).round().astype(int)
    layers: dict[str, Layer] = {}
    for number in places:
        layer = run.layers[number]
        name = (layer.name.path if one_model else str(layer.name)).removesuffix(".weight")
        name = f"layer {name}" if name.isdigit() else name.removeprefix("the tensor of shape ")
        layers[f"{name} #{number + 1}" if name in layers else name] = layer
    return layers


def report(findings: list[Finding], runs: dict[str, Run]) -> str:
    """The whole text."""
    parts = [f"{n}. {finding.kind}: {finding.message}" for n, finding in enumerate(findings, 1)]
    parts = parts or ["No mistake found." if runs else NO_STEPS]
    return "\n\n".join([*parts, *(_run_text(name, run) for name, run in runs.items())])


def _course(series: Series) -> str:
    first, last = numeral(series.first, 3), numeral(series.last, 3)
    return first if first == last else f"{first} → {last}"


def _run_text(name: str, run: Run) -> str:
    facts = [f"{run.steps:,} step{'s' * (run.steps != 1)}"]
    if run.loss:
        last = run.loss.recent if run.steps > 10 else run.loss.last
        end = "NaN or inf" if run.fault else numeral(last, 3)
        facts.append(f"loss {numeral(run.loss.first, 3)} → {end}")
    facts += [f"evaluation loss {_course(run.evaluation)}"] * bool(run.evaluation)
    if run.rate:
        has_peak = run.rate.peak > max(run.rate.first, run.rate.last)
        top = f" (at most {numeral(run.rate.peak, 3)})" if has_peak else ""
        facts.append(f"rate {_course(run.rate)}{top}")
    rows = [("layer", "gradient", "update ÷ weight", "dead or saturated")]
    for label, layer in labelled(run, MAX_ROWS).items():
        sizes = (numeral(one.recent, 2) if one else "" for one in (layer.gradient, layer.update))
        share = "" if math.isnan(layer.stuck.recent) else f"{layer.stuck.recent:.0%}"
        rows.append((label, next(sizes), next(sizes), share))
    width = max(len(row[0]) for row in rows)
    lines = [f"  {a:{width}}  {b:>8}  {c:>15}  {d:>17}".rstrip() for a, b, c, d in rows]
    lines += [f"  ({MAX_ROWS} of {len(run.layers)} layers)"] * (len(run.layers) > MAX_ROWS)
    return "\n".join([f"{name}: {', '.join(facts)}", *(lines if run.layers else [])])
