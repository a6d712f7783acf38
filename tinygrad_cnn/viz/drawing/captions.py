"""What is written on the cards and arrows of a network's picture."""

import inspect
import math
import re
from typing import NamedTuple

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.nn import Module
from tinygrad_cnn.viz.drawing.folding import Card, Link
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.telling.phrases import NOT_COMPUTED, norm, quietly, size_change, times
from tinygrad_cnn.viz.telling.story import Story

MAX_LISTED = 4  # parameters on a card
LONGEST_RULE = 16  # letters that fit beside a parameter's maps


class Title(NamedTuple):
    """The words in a card's first column."""

    name: str
    kind: str
    settings: str
    shape: str


class Note(NamedTuple):
    """Words on a card about its parameters: what they are, and how their gradient came out."""

    tensors: list[Value]
    what: str
    how: str


class Caption(NamedTuple):
    """A backward arrow's words."""

    steps: str
    rule: str
    change: str = ""


def title(story: Story, card: Card) -> Title:
    """What to call a card: by its Module, or else by its op or its variable."""
    value = card.output
    name, shape = story.names[value], "" if value.is_scalar else str(value.array.shape)
    steps = f"{sum(map(story.is_step, card.values)):,} steps"
    if card.folded:
        return Title(f"… {steps}", "", f"up to {name}", shape)
    if card.call:
        module = card.call.module
        kind = type(module).__name__
        settings = steps if card.call.has_calls else _settings(value) or _chosen_settings(module)
        shape = f"{_held(story, card)} {shape}".strip()
        return Title(card.call.path or kind, kind if card.call.path else "", settings, shape)
    if value.op and story.is_step(value):
        # The heading has named the op.
        formula = re.sub(rf"^{re.escape(value.op.name)}\((.*)\)$", r"of \1", story.formula(value))
        details = filter(None, [formula, _settings(value)])
        return Title(value.op.name, name, ", ".join(details), shape)
    if value in story.cuts:
        return Title("detach", name, "no gradient passes here", shape)
    return Title(name, "input", "", shape)


def _held(story: Story, card: Card) -> str:
    """The names that the text uses for a layer's results, where its own name does not give them."""
    assert card.call is not None
    names = [story.names[value] for value in card.values]
    names = [name for name in names if not name.startswith(f"{card.call.path}.")]
    return ", ".join(names if len(names) <= MAX_LISTED else [names[0], "…", names[-1]])


def _settings(value: Value) -> str:
    """The settings of a dense layer, a convolution or a pool, in short."""
    parts = []
    if value.op_name in ("linear", "conv2d"):
        parts.append(f"{value.argument('x').array.shape[1]} → {value.array.shape[1]}")
    for window in (arg for arg in value.args if isinstance(arg, Window)):
        parts.append(times(window.kernel))
        for setting, usual in (("stride", 1), ("padding", 0), ("dilation", 1)):
            down, across = getattr(window, setting)
            if (down, across) != (usual, usual):
                parts.append(f"{setting} {down}" + f"×{across}" * (across != down))
        if window.ceil_mode:
            parts.append("ceil_mode")
    if value.op_name == "conv2d" and value.argument("groups") > 1:
        parts.append(f"{value.argument('groups')} groups")
    return ", ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)


def _chosen_settings(module: Module) -> str:
    """What `print(module)` shows, less the settings that were left at their defaults."""
    defaults = inspect.signature(type(module).__init__).parameters.values()
    usual = {f"{setting.name}={setting.default}" for setting in defaults} | {"bias=True"}
    brief = re.sub(r"=\((\d+)(?:,|, \1)\)", r"=\1", module.extra_repr())  # (3, 3) and (3,) are 3
    return ", ".join(part for part in brief.split(", ") if part not in usual)


def parameter_notes(story: Story, card: Card) -> list[Note]:
    """For each parameter, or for all of them if there are many: what it is, and its gradient."""
    if len(card.parameters) > MAX_LISTED:
        count = sum(value.array.size for value in card.parameters)
        sizes = [norm(story.gradients[p]) for p in card.parameters if p in story.gradients]
        missing = NOT_COMPUTED if any(p.node for p in card.parameters) else "frozen"
        size = f"size {numeral(math.hypot(*sizes), 3)}" if sizes else missing
        return [Note(card.parameters, f"{len(card.parameters)} tensors, {count:,} numbers", size)]
    prefix = f"{card.call.path}." if card.call else ""
    notes = []
    for value in card.parameters:
        size = times(value.array.shape) if value.array.ndim > 1 else value.array.shape
        what = f"= {story.value_text(value)}" if value.is_scalar else size
        name = story.names[value].removeprefix(prefix)
        notes.append(Note([value], f"{name} {what}", _gradient(story, card, value)))
    return notes


def _gradient(story: Story, card: Card, parameter: Value) -> str:
    gradient = story.gradients.get(parameter)
    if gradient is None:
        return NOT_COMPUTED if parameter.node else "frozen"
    flows = story.backward.received[parameter]
    how = f"sum of {len(flows)} uses"
    if len(flows) == 1:
        how = story.rule(_worked(story, card, flows[0]), by_role=card.call is not None)
    if parameter.is_scalar:
        return f"{how} = {numeral(gradient.item(), 3)}"
    return f"{how}, " * (len(how) <= LONGEST_RULE) + f"size {numeral(norm(gradient), 3)}"


def _worked(story: Story, card: Card, flow: Flow) -> Flow:
    """The flow that did the arithmetic, where a layer's reshapes or casts only handed it on."""
    onward = story.backward.only_flow_to(flow.sender) if flow.sender.only_hands_on else None
    return _worked(story, card, onward) if onward and onward.sender in card.values else flow


@quietly
def caption(story: Story, link: Link, opened: bool) -> Caption | None:
    """The rule that a card applied on the way back, and what that did to the gradient's size."""
    if not link.flows:
        return None
    card, last = link.user, link.flows[-1]
    first = next(flow for v in reversed(card.values) for flow in story.backward.sent[v])
    steps = str(last.step) if first.step == last.step else f"{first.step}–{last.step}"
    work = sum(not value.only_hands_on for value in card.values)
    if first.step == last.step or (card.call and work == 1):
        flows = [_worked(story, card, flow) for flow in link.flows]
        rules = [story.rule(flow, by_role=card.call is not None) for flow in flows]
        rule = " + ".join(rules if len(rules) <= 3 else [*rules[:3], "…"])
    else:
        rule = f"back through {last.step - first.step + 1:,} steps"
    if any(flow.receiver is not last.receiver for flow in link.flows):
        return Caption(steps, rule, "to several tensors")
    sent = sum((flow.gradient for flow in link.flows[:-1]), last.gradient)
    change = size_change(story.gradients[first.sender], sent)
    if opened and _worked(story, card, last).position == 0:  # the arrow to its images
        rule, change = "col2im(g)", f"whole layer: {change}"
    others = len(story.backward.parts(last.receiver)) - len(link.flows)
    return Caption(steps, rule, change + f", one of {others + 1} paths" * bool(others))
