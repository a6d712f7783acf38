"""Judges a run by its curves, and puts each cause before the symptoms that it explains."""

import math
from collections.abc import Iterator

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.viz.checks.findings import Finding, place
from tinygrad_cnn.viz.checks.measures import SIZE_FACTOR
from tinygrad_cnn.viz.watching.record import Layer, Run

# In this order, since each may be the reason for those after it.
CAUSES = """no_update cut_graph stale_gradients mixed_batch loss_mismatch input_scale bad_init
sorted_data rate_too_high rate_too_low wrong_mode""".split()  # noqa: SIM905
SYMPTOMS = ["nan", "exploding", "dead_relu", "saturation", "vanishing"]
ORDER = [*CAUSES, *SYMPTOMS, "overfitting"]

MIN_STEPS = 15  # before a loss that has not fallen says anything
POOR, STALLED = 0.5, 0.9  # the last loss, as a share of the first
SPIKE, BLOWN_UP = 3, 100  # a later loss, as a multiple of the first
LARGE_UPDATE, SMALL_UPDATE = 0.3, 1e-4  # as a share of the weight; about 0.001 is usual
MOSTLY, NEARLY_ALL = 0.7, 0.97  # of a layer's units


def in_order(findings: list[Finding]) -> list[Finding]:
    """The first of each kind, with causes first. A cause takes in the symptoms."""
    by_kind = {finding.kind: finding for finding in reversed(findings)}
    ordered = [by_kind[kind] for kind in ORDER if kind in by_kind]
    if not ordered or ordered[0].kind in ("rate_too_low", "wrong_mode", "overfitting"):
        return ordered
    cause, *rest = ordered
    explained = [finding for finding in rest if finding.kind in SYMPTOMS]
    if explained:
        also = "; ".join(finding.brief for finding in explained)
        cause = cause._replace(message=f"{cause.message} This also explains that {also}.")
    return [cause, *(finding for finding in rest if finding not in explained)]


def judge(run: Run, mistakes: list[Finding]) -> list[Finding]:
    """What the curves of `run` show. The rate is blamed only if no mistake accounts for them."""
    if not run.updates:
        return [run.fault] if run.fault else []
    symptoms = [*filter(None, [run.fault]), *_stuck_units(run), *_gradient_sizes(run)]
    if any(mistake.kind != "wrong_mode" for mistake in mistakes):
        return symptoms
    too_high = _rate_too_high(run, symptoms)
    fails = symptoms or too_high or _progress(run) > STALLED
    starts_badly = run.chance and run.loss.first > SPIKE * run.chance
    # Small weights make a run slow, and never wild.
    suspects = [one for one in run.suspects if not (too_high and one.brief == "small weights")]
    is_innocent = run.fault and not too_high and not _has_blown_up(run)
    causes = suspects if (fails or starts_badly) and not is_innocent else []
    causes = causes or too_high or ([] if symptoms else _rate_too_low(run))
    return [*causes, *symptoms, *_overfitting(run)]


def _progress(run: Run) -> float:
    """The last loss as a share of the first, or NaN where a loss need not fall, as in a GAN."""
    start = min(run.loss.first, run.chance or math.inf)
    if run.steps < MIN_STEPS or run.contested > 2 or not start > 0:
        return math.nan
    if run.chance and start < POOR * run.chance:  # it was trained before
        start = run.chance
    values, end = run.loss.values, run.loss.recent
    midway = float(np.median(values[len(values) * 2 // 5 : len(values) * 3 // 5]))
    is_on_its_way = end < STALLED * min(start, midway)
    return min(end / start, POOR) if is_on_its_way else end / start


def _has_blown_up(run: Run) -> bool:
    start = max(run.loss.first, run.chance or 0)
    return start > 0 and run.loss.peak > BLOWN_UP * start and not run.loss.recent < POOR * start


def _trained(run: Run) -> list[Layer]:
    return [layer for layer in run.layers if layer.update]


def _rate(run: Run, value: float) -> str:
    where = place(run.step_line or run.line)
    return f"The learning rate{f' of {numeral(value, 2)}' * bool(run.rate)} ({where})"


def _rate_too_high(run: Run, symptoms: list[Finding]) -> list[Finding]:
    layers = [layer for layer in _trained(run) if not layer.from_zero]
    worst = max(layers or _trained(run), key=lambda layer: layer.update.peak, default=None)
    if not worst or not worst.update.peak > LARGE_UPDATE:
        return []
    loss, progress = run.loss, _progress(run)
    spiked = loss.peak > SPIKE * max(loss.first, run.chance or 0) > 0 and run.contested <= 2
    # Units that were alive at first, and were pushed out of their range.
    harmed = symptoms and any(one.stuck.recent > one.stuck.first + 0.3 for one in layers)
    flails = run.chance and layers and worst.update.peak > 1 and progress > STALLED
    if not (_has_blown_up(run) or flails or ((spiked or harmed) and progress > POOR)):
        if not (spiked and run.fault):
            return []
    message = (
        f"{_rate(run, run.rate.peak)} is too high. One step changed {worst.name} by "
        f"{numeral(worst.update.peak, 2)} times its own size, where about 0.001 is usual. The loss "
        f"began at {numeral(loss.first, 3)}, reached {numeral(loss.peak, 3)} and ended at "
        f"{'NaN or inf' if run.fault else numeral(loss.recent, 3)}. Try a rate 10 or 100 times lower."
    )
    return [Finding("rate_too_high", "the rate is too high", message)]


def _rate_too_low(run: Run) -> list[Finding]:
    layers = [layer for layer in _trained(run) if not layer.from_zero]
    is_warming_up = run.rate and run.rate.last >= run.rate.peak > run.rate.first
    is_new = run.is_new or (run.chance and run.loss.first > STALLED * run.chance)
    if not layers or is_warming_up or not is_new or not _progress(run) > STALLED:
        return []
    fastest = max(float(np.median(layer.update.values)) for layer in layers)
    if not fastest < SMALL_UPDATE or run.updates < MIN_STEPS:
        return []
    message = (
        f"{_rate(run, run.rate.recent)} is too low. A step changes no layer by more than "
        f"{numeral(fastest, 2)} of its size, where about 0.001 is usual, and in {run.steps:,} steps "
        f"the loss went only from {numeral(run.loss.first, 3)} to {numeral(run.loss.recent, 3)}. "
        "Try a rate 100 times higher."
    )
    return [Finding("rate_too_low", "the rate is too low", message)]


def _stuck_units(run: Run) -> Iterator[Finding]:
    """A network that learns can spare many units, and its last activation may well saturate."""
    does_badly = _progress(run) > POOR
    for layer in run.layers:
        share, where = layer.stuck.recent, f"after {layer.name} ({place(layer.line)})"
        if len(layer.stuck) < 3 or not share > MOSTLY:
            continue
        if layer.activation == "relu" and (does_badly or share == 1):
            brief = f"{share:.0%} of the ReLUs after {layer.name} are dead"
            message = (
                f"{share:.0%} of the ReLUs {where} are off for a whole batch, and pass no gradient. "
                "Check the layer's first bias, lower the learning rate, or use LeakyReLU."
            )
            yield Finding("dead_relu", brief, message)
        elif layer.activation != "relu" and does_badly and layer is not run.layers[-1]:
            brief = f"{share:.0%} of the {layer.activation}s after {layer.name} are saturated"
            message = (
                f"{share:.0%} of the {layer.activation}s {where} are at the flat ends of the curve, "
                "and pass almost no gradient. Use smaller weights or inputs, batch norm, or ReLU."
            )
            yield Finding("saturation", brief, message)


def _gradient_sizes(run: Run) -> Iterator[Finding]:
    if len(run.layers) < 3:
        return
    first, last, progress = run.layers[0], run.layers[-1], _progress(run)
    sizes = first.gradient.recent, last.gradient.recent
    ratio = sizes[0] / sizes[1] if sizes[1] else math.nan
    course = (
        f"Its size is {numeral(sizes[1], 2)} at {last.name} and {numeral(sizes[0], 2)} at "
        f"{first.name} ({place(first.line)})"
    )
    limit = 10 / SIZE_FACTOR if progress > STALLED else 1 / SIZE_FACTOR
    if progress > POOR and ratio < limit and len(run.layers) > 3:
        message = (
            f"The gradient vanishes on its way back. {course}, so the first layers hardly learn. "
            "Use ReLU with nn.init.kaiming_normal_, batch norm, or shortcuts."
        )
        yield Finding("vanishing", f"the gradient vanishes before {first.name}", message)
    if progress > POOR and ratio > SIZE_FACTOR / 10:
        message = (
            f"The gradient explodes on its way back. {course}. Use smaller first weights, "
            "shortcuts, or nn.utils.clip_grad_norm_."
        )
        yield Finding("exploding", f"the gradient explodes towards {first.name}", message)


def _overfitting(run: Run) -> list[Finding]:
    values = run.evaluation.values
    if len(values) < 4 or run.contested > 2:
        return []
    best, last = int(np.argmin(values)), min(values[-2:])
    step = run.evaluation.steps[best]
    then = float(np.interp(step, run.loss.steps, run.loss.values))
    has_risen = last > 1.2 * values[best] and last - values[best] > 0.04 * run.loss.first
    if not (has_risen and run.loss.recent < min(then, POOR * values[best])):
        return []
    message = (
        f"The model learns its training data by heart. The evaluation loss was lowest at step "
        f"{step:,.0f}, and has since risen from {numeral(values[best], 3)} to "
        f"{numeral(values[-1], 3)}, while the training loss ({place(run.line)}) fell to "
        f"{numeral(run.loss.recent, 2)}. Stop earlier, or use more data, augmentation, dropout or "
        "weight decay."
    )
    return [Finding("overfitting", "it overfits", message)]


def sorted_data(run: Run) -> Finding | None:
    """Batches that hold far fewer classes than the data, and carry on where the last one ended."""
    labels = run.labels
    if labels.batches < 6 or not labels.line or run.updates < 3:
        return None
    shares = np.array(list(labels.counts.values())) / sum(labels.counts.values())
    purity, chance = labels.purity / labels.batches, float(np.square(shares).sum())
    continued = labels.continued / (labels.batches - 1)
    if sum(labels.counts.values()) < 64:
        return None
    if purity < chance + 0.25 or continued < max(0.6, chance + 0.2):
        return None
    message = (
        f"The training data is sorted by class. On average {labels.commonest / labels.batches:.0%} "
        f"of a batch has one label ({place(labels.line)}), although {len(shares)} classes have "
        "come so far, so the model forgets each class as it learns the next. Pass shuffle=True to "
        "the DataLoader."
    )
    return Finding("sorted_data", "the data is sorted", message)
