"""Why is this gradient this number?"""

import math
import operator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import peak
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.viz.explaining import explanation_picture
from tinygrad_cnn.viz.explaining.replay import Index, Slope, finite_difference
from tinygrad_cnn.viz.explaining.shares import FILTERS, Shares, largest_first, take_apart
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.rendering import Displayed, Graph
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.phrases import factor, indexed, record_text
from tinygrad_cnn.viz.telling.story import Story
from tinygrad_cnn.viz.verifying.steps import blame

MAX_EDGES = 6  # that the text takes apart
MAX_DRAWN = 3  # that the picture does
MAX_PRODUCTS = 5  # listed for each


class Term(NamedTuple):
    """One addend of a gradient. Where it is a single product, its two factors are given too."""

    source: str  # the result that sent it
    element: Index | None  # of that result
    upstream: float | None
    local: float | None
    contribution: float

    def __repr__(self) -> str:
        return record_text(self)

    def __float__(self) -> float:
        return self.contribution


class Explanation(Displayed):
    """One number of a gradient: its `terms`, their `total`, and a `numeric` check.

    With no `index` it is the entry of largest magnitude.
    """

    def __init__(self, story: Story, value: Value, index: Any = None) -> None:
        self.story, self.value = story, value
        gradient = story.gradients[value]
        self.index = _checked(index, gradient)
        self.total = float(gradient[self.index])
        self.flows = story.backward.received[value]
        self.subject = indexed(story.partial(value), self.index)
        self._shares: dict[int, Shares | None] = {}

    def shares(self, flow: Flow) -> Shares | None:
        """An edge's products. None for a custom Function, or a rule that needs NumPy arrays."""
        if id(flow) not in self._shares:
            self._shares[id(flow)] = take_apart(self.story, flow, self.index)
        return self._shares[id(flow)]

    @cached_property
    def terms(self) -> list[Term]:
        """One for each incoming edge, or for a convolution's weight each sample and position."""
        terms = []
        if self.value in self.story.backward.seeds:
            seed = float(self.story.backward.seeds[self.value][self.index])
            terms.append(Term("backward()", None, None, None, seed))
        for flow in self.flows:
            name, shares = self.story.names[flow.sender], self.shares(flow)
            if shares and (shares.role in FILTERS or shares.products.size == 1):
                name = self.story.names[shares.flow.sender]
                arrays = shares.upstream, shares.local, shares.products
                numbers = zip(*(array.ravel().tolist() for array in arrays), strict=True)
                places = map(shares.place, np.ndindex(shares.products.shape))
                terms += [Term(name, at, *three) for at, three in zip(places, numbers, strict=True)]
            else:
                terms.append(Term(name, None, None, None, float(flow.gradient[self.index])))
        if self.value in self.story.backward.hooked:
            terms.append(Term("hook", None, None, None, self.total - self._before_hook()))
        return terms

    def _before_hook(self) -> float:
        return sum(float(part[self.index]) for part in self.story.backward.parts(self.value))

    @cached_property
    def numeric(self) -> Slope:
        """A float64 finite difference. It is a float, with `.kink`, `.left` and `.right`."""
        return finite_difference(self.story, self.value, self.index)

    # In words

    def headline(self) -> str:
        """∂L/∂x = 16 + 48 = 64."""
        return f"{self.subject} = {self.story.added_up(self.value, self.index)}"

    def about_edge(self, flow: Flow) -> tuple[str, str]:
        """The step that sent this contribution, and what the contribution is made of."""
        story, shares = self.story, self.shares(flow)
        worked = shares.flow if shares else flow
        step = f"Step {worked.step}: {story.definition(worked.sender)}"
        if worked is not flow:
            verb = "converted to" if flow.sender.op_name == "cast" else "rearranged as"
            step += f", with {story.names[self.value]} {verb} {story.names[worked.receiver]}"
        if shares is None:
            how = f"the result of {story.rule(flow)}"
        elif shares.role[0] in ("max_pool2d", "min_pool2d"):
            won = int(np.count_nonzero(shares.local))
            how = f"the gradient of {won} window{'s' * (won > 1)} that this entry won"
            how = how if won else "nothing, as this entry won no window"
        elif not shares.products.size:
            how = "nothing, as it ignores this entry"
        elif shares.products.size == 1:
            how = "one product"
        else:
            how = f"the sum of {shares.products.size:,} products"
            if shares.role in FILTERS:
                how += ", one for each sample and output position"
        if len(self.flows) > 1:  # else the headline has given the number
            how = f"{numeral(float(flow.gradient[self.index]))}, {how}"
        return step, f"It sends back {how}."

    def verdict(self) -> str:
        """The finite difference, and what it says about the total."""
        slope, gradient = self.numeric, self.story.gradients[self.value]
        words = f"Finite difference in float64: {slope.in_words()}"
        if slope.problem or slope.kink:
            return words + "."
        if not math.isfinite(self.total):
            return f"{words}. The slope exists, but a rule lost it; diagnose() says which."
        # Rounding goes by the size of the number, of its neighbours, and of terms that cancel.
        eps = float(np.finfo(gradient.dtype).eps)
        size = max(abs(slope), peak(gradient) / 100)
        edges = filter(None, map(self.shares, self.flows[:MAX_EDGES]))
        cancelling = sum(float(np.abs(shares.products).sum()) for shares in edges)
        tolerance = max(1e-4, 10 * eps**0.5) * size + 10 * eps * cancelling + slope.noise
        if abs(slope - self.total) <= tolerance:
            return f"{words}, which agrees."
        if abs(slope - self._before_hook()) <= tolerance:
            return f"{words}. That is the gradient before the hook changed it."
        if culprit := blame(self.story, self.value):
            return f"{words}, which differs. {culprit}"
        if slope.hooks:
            return f"{words}. It differs, as a hook changes only the backward pass."
        return f"{words}, which differs. No step is wrong by itself, so rounding may be the cause."

    def _text(self) -> str:
        lines = [self.headline()]
        for flow in self.flows[:MAX_EDGES]:
            step, sends = self.about_edge(flow)
            lines += [f"  {step}", f"    {sends}"]
            if shares := self.shares(flow):
                lines += self._products(shares)
        if len(self.flows) > MAX_EDGES:
            lines.append(f"  … and {len(self.flows) - MAX_EDGES:,} more edges")
        lines += filter(None, [self.story.about_loss(), self.verdict()])
        return "\n".join(map(printable, lines))

    def _products(self, shares: Shares) -> list[str]:
        name = self.story.names[shares.flow.sender]
        lines = []
        for flat in largest_first(shares.products)[:MAX_PRODUCTS]:
            at = np.unravel_index(flat, shares.products.shape)
            upstream, local = float(shares.upstream[at]), float(shares.local[at])
            product = f"upstream {numeral(upstream)} × local {factor(local)}"
            element = indexed(name, shares.place(at))
            lines.append(f"        {element}:  {product} = {numeral(float(shares.products[at]))}")
        rest = shares.products.size - MAX_PRODUCTS
        return lines + [f"        … and {rest:,} smaller"] * (rest > 0)

    def draw(self) -> Graph:
        """Upstream gradient ⊙ local derivative = contributions; for a pool, who received what."""
        edges = [(*self.about_edge(flow), self.shares(flow)) for flow in self.flows[:MAX_DRAWN]]
        rest = len(self.flows) - MAX_DRAWN
        more = f"{rest:,} more edges are not drawn. " * (rest > 0)
        notes = f"{more}{self.story.about_loss()} {self.verdict()}".strip()
        return explanation_picture.draw(self.story, self.headline(), edges, notes)


def _checked(index: Any, gradient: Any) -> Index:
    shape = gradient.shape
    if not gradient.size:
        raise InputError(f"a tensor of shape {shape} has no entry to explain")
    if index is None:
        return tuple(map(int, np.unravel_index(np.abs(gradient).argmax(), shape)))
    try:
        given = tuple(map(operator.index, index if isinstance(index, tuple | list) else [index]))
    except TypeError:
        given = None
    if given is None or len(given) != len(shape):
        raise InputError(f"index must be {len(shape)} whole numbers for {shape}, not {index!r}")
    if any(not -size <= i < size for i, size in zip(given, shape, strict=True)):
        raise InputError(f"index {given} is outside shape {shape}")
    return tuple(i % size for i, size in zip(given, shape, strict=True))
