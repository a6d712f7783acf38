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

LONG_PLATEAU = 1500  # steps; some healthy networks begin with hundreds in which little happens
MIN_STEPS = 15  # before a loss that has not fallen says anything
RECOVERY = 50  # steps; a large network's loss may leap at first, and then fall
POOR, STALLED = 0.5, 0.9  # the last loss, as a share of the first
SPIKE, LEAP, BLOWN_UP = 3, 10, 100  # a later loss, as a multiple of the first
# Updates, as a share of the weight:
HUGE_UPDATE, LARGE_UPDATE, BOLD_UPDATE, USUAL_UPDATE = 1.5, 0.3, 0.05, 1e-3
MIN_WEIGHTS = 50  # a few weights may all be near 0, so that any update looks huge
DEEP = 6  # layers
MOSTLY, NEARLY_ALL = 0.7, 0.9  # of a layer's units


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
    if any(ORDER.index(mistake.kind) < ORDER.index("rate_too_high") for mistake in mistakes):
        return symptoms
    too_high = _rate_too_high(run, symptoms)
    # Small weights make a run slow, and never wild.
    is_slow = not too_high and (symptoms or _progress(run) > STALLED)
    starts_badly = run.chance and run.loss.first > SPIKE * run.chance
    fails = symptoms or too_high or starts_badly or _progress(run) > POOR
    suspects = [one for one in run.suspects if (is_slow if one.brief == "small weights" else fails)]
    has_own_reason = run.fault and not too_high and not _has_blown_up(run)  # as log(0) is
    causes = [] if has_own_reason else suspects or _large_start(run)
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
    midway = float(np.median(values[len(values) * 2 // 5 : len(values) * 3 // 5 + 1]))
    is_on_its_way = end < STALLED * min(start, midway)
    return min(end / start, POOR) if is_on_its_way else end / start


def _has_blown_up(run: Run) -> bool:
    """One batch may be lucky, so a peak must stand out from the others too."""
    loss, start = run.loss, max(run.loss.first, run.chance or 0)
    if not start > 0 or (loss.recent < POOR * start and not run.fault):
        return False
    usual = min(np.median(loss.values[:3]), loss.recent) if run.fault else np.median(loss.values)
    grew = loss.recent > SPIKE * LEAP * max(start, np.median(loss.values[:3]))
    return bool(grew or loss.peak > BLOWN_UP * max(start, 0 if run.chance else usual))


def _trained(run: Run) -> list[Layer]:
    return [layer for layer in run.layers if layer.update]


def _large_start(run: Run) -> list[Finding]:
    """No rate is to blame for the loss that comes before the first update."""
    if not (run.chance and run.loss.first > LEAP * run.chance):
        return []
    if not (run.fault or _progress(run) > POOR):
        return []
    message = (
        f"Before any update the loss is {numeral(run.loss.first, 3)} ({place(run.line)}), where an "
        f"even guess gives {numeral(run.chance, 3)}. The values explode from layer to layer. Use "
        "smaller first weights, or batch norm."
    )
    return [Finding("bad_init", "the first scores are huge", message)]


def _rate(run: Run, value: float) -> str:
    where = place(run.step_line or run.line)
    return f"The learning rate{f' of {numeral(value, 2)}' * bool(run.rate)} ({where})"


def _rate_too_high(run: Run, symptoms: list[Finding]) -> list[Finding]:
    layers = [layer for layer in _trained(run) if not layer.from_zero]
    worst = max(layers or _trained(run), key=lambda layer: layer.update.peak, default=None)
    if not worst:
        return []
    loss, progress, update = run.loss, _progress(run), worst.update.peak
    rise = loss.peak / max(loss.first, run.chance or 0) if loss.first > 0 else 0
    # Only a classifier's loss has a natural scale, and a NaN ends a run before it can be judged.
    spiked = (run.chance and progress > POOR) or (run.fault and run.contested <= 2)
    # Units that were alive at first, and were pushed out of their range:
    is_stuck = any(one.kind in ("dead_relu", "saturation") for one in symptoms)
    is_stuck = is_stuck and not any(one.stuck.first > NEARLY_ALL for one in layers)
    harmed = is_stuck and any(one.stuck.recent > one.stuck.first + 0.3 for one in layers)
    widest = max((one.update.peak for one in layers if one.size >= MIN_WEIGHTS), default=0)
    had_time = run.fault or run.steps >= RECOVERY
    too_far = BOLD_UPDATE if rise > LEAP and had_time else LARGE_UPDATE
    signs = [
        _has_blown_up(run) and update > LARGE_UPDATE,
        spiked and rise > SPIKE and update > too_far,
        harmed and update > BOLD_UPDATE,
        run.chance and progress > STALLED and widest > HUGE_UPDATE,
        progress > POOR / 2 and widest > SPIKE * HUGE_UPDATE,
    ]
    if not any(signs):
        return []
    update = next((size for size in worst.update.values if size > LARGE_UPDATE), update)
    message = (
        f"{_rate(run, run.rate.peak)} is too high. One step changed {worst.name} by "
        f"{numeral(update, 2)} times its own size, where about 0.001 is usual. The loss "
        f"began at {numeral(loss.first, 3)}, reached {numeral(loss.peak, 3)} and ended at "
        f"{'NaN or inf' if run.fault else numeral(loss.recent, 3)}. "
        "Try a rate 10 or 100 times lower."
    )
    return [Finding("rate_too_high", "the rate is too high", message)]


def _rate_too_low(run: Run) -> list[Finding]:
    layers = [layer for layer in _trained(run) if not layer.from_zero]
    is_warming_up = run.rate and run.rate.last >= run.rate.peak > run.rate.first
    is_new = run.is_new or (run.chance and run.loss.first > STALLED * run.chance)
    if not layers or is_warming_up or not _progress(run) > STALLED:
        return []
    fastest = max(float(np.median(layer.update.values)) for layer in layers)
    # A usual rate gets the benefit of the doubt: a run may start slowly, and speed up.
    is_usual = run.rate.peak > 5e-4 and run.steps < LONG_PLATEAU
    limit = USUAL_UPDATE / (100 if is_usual else 1 if 0 <= run.rate.peak < 2e-5 else 10)
    if not is_new:  # fine-tuning is meant to be gentle
        limit = USUAL_UPDATE / 1000 * (0 <= run.rate.peak < 2e-5)
    if not fastest < limit or run.updates < MIN_STEPS:
        return []
    cure = "Try a rate 100 times higher."
    if run.rate.recent < run.rate.peak / 100:
        cure = (
            f"The rate has fallen from {numeral(run.rate.peak, 2)}. Is scheduler.step() called "
            "after each batch, where it is meant for each epoch?"
        )
    message = (
        f"{_rate(run, run.rate.recent)} is too low. A step changes no layer by more than "
        f"{numeral(fastest, 2)} of its size, where about 0.001 is usual, and in {run.steps:,} "
        f"steps the loss went from {numeral(run.loss.first, 3)} to "
        f"{numeral(run.loss.recent, 3)}. {cure}"
    )
    return [Finding("rate_too_low", "the rate is too low", message)]


def _stuck_units(run: Run) -> Iterator[Finding]:
    """A network that learns can spare many units, and its last activation may well saturate."""
    does_badly, is_unfinished = _progress(run) > POOR, _progress(run) > POOR / 2
    has_leapt = any(layer.update.peak > LARGE_UPDATE for layer in run.layers)
    for layer in run.layers:
        share, where = layer.stuck.recent, f"after {layer.name} ({place(layer.line)})"
        if len(layer.stuck) < 3 or not share > MOSTLY:
            continue
        matters = is_unfinished and share > 0.99 if layer is run.layers[-1] else does_badly
        is_harmed = share > NEARLY_ALL or layer.stuck.first > MOSTLY or has_leapt
        if layer.activation == "relu" and ((does_badly and is_harmed) or share == 1):
            brief = f"{share:.0%} of the ReLUs after {layer.name} are dead"
            message = (
                f"{share:.0%} of the ReLUs {where} are off for a whole batch, and pass no "
                "gradient. Check the layer's bias, lower the learning rate, or use LeakyReLU."
            )
            yield Finding("dead_relu", brief, message)
        elif layer.activation != "relu" and matters:
            brief = f"{share:.0%} of the {layer.activation}s after {layer.name} are saturated"
            message = (
                f"{share:.0%} of the {layer.activation}s {where} are at the curve's flat ends, "
                "and pass almost no gradient. Use smaller weights or inputs, batch norm, or ReLU."
            )
            yield Finding("saturation", brief, message)


def _gradient_sizes(run: Run) -> Iterator[Finding]:
    if len(run.layers) < 3:
        return
    early, last, progress = run.layers[:2], run.layers[-1], _progress(run)
    choose = min if early[0].gradient.recent < last.gradient.recent else max
    first = choose(early, key=lambda layer: layer.gradient.recent)
    sizes = first.gradient.recent, last.gradient.recent
    ratio = sizes[0] / sizes[1] if sizes[1] else math.nan
    course = (
        f"Its size is {numeral(sizes[1], 2)} at {last.name} and {numeral(sizes[0], 2)} at "
        f"{first.name} ({place(first.line)})"
    )
    is_stuck = progress > STALLED and (len(run.layers) >= DEEP or run.steps > LONG_PLATEAU)
    limit = (10 if is_stuck else 1) / SIZE_FACTOR
    if progress > POOR and ratio < limit and len(run.layers) > 3:
        flat = next((one for one in run.layers[:-1] if one.activation in ("sigmoid", "tanh")), None)
        swap = f"ReLU in place of {flat.activation}, " if flat else ""
        message = (
            f"The gradient vanishes on its way back. {course}, so the first layers hardly learn. "
            f"Use {swap}nn.init.kaiming_normal_, batch norm, or shortcuts."
        )
        yield Finding("vanishing", f"the gradient vanishes towards {first.name}", message)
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
    if labels.batches < 6 or labels.counts.total() < 64 or not labels.line or run.updates < 3:
        return None
    shares = np.array(list(labels.counts.values())) / labels.counts.total()
    purity, chance = labels.purity / labels.batches, float(np.square(shares).sum())
    continued = labels.continued / (labels.batches - 1)
    if purity < chance + 0.25 or continued < max(0.6, chance + 0.2):
        return None
    message = (
        f"The training data is sorted by class. The first {labels.batches} batches hold "
        f"{len(shares)} classes, but on average {labels.commonest / labels.batches:.0%} of a batch "
        f"has one label ({place(labels.line)}). The model forgets each class as it learns the "
        "next. Shuffle the samples and their labels in each epoch: index both with one "
        "randperm(len(labels)), or if a DataLoader makes the batches, give it shuffle=True."
    )
    return Finding("sorted_data", "the data is sorted", message)
