"""`trace`: record a forward and backward pass, and then print it, draw it or ask about it."""

import copy
import math
import operator
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from tinygrad_cnn.engine import observing
from tinygrad_cnn.errors import GradientError, InputError, within
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz import rendering
from tinygrad_cnn.viz.checks.findings import Finding
from tinygrad_cnn.viz.drawing import expressions, networks, opening
from tinygrad_cnn.viz.drawing.folding import Folding
from tinygrad_cnn.viz.drawing.landscape import Landscape
from tinygrad_cnn.viz.drawing.timeline import Timeline
from tinygrad_cnn.viz.drawing.views import Slide, View
from tinygrad_cnn.viz.explaining.explanation import Explanation
from tinygrad_cnn.viz.exploring import page
from tinygrad_cnn.viz.recording.recorder import Recorder
from tinygrad_cnn.viz.recording.records import Backward, Value
from tinygrad_cnn.viz.rendering import FilePath, Graph
from tinygrad_cnn.viz.telling.diagnosis import diagnose
from tinygrad_cnn.viz.telling.narration import narrate
from tinygrad_cnn.viz.telling.phrases import record_text
from tinygrad_cnn.viz.telling.story import Story
from tinygrad_cnn.viz.verifying.steps import wrong_backwards

Subject = Tensor | Module | str


class Edge(NamedTuple):
    """What one op sent to one of its inputs, before it was added to anything else."""

    step: int
    sender: str
    receiver: str
    rule: str
    upstream: Array
    contribution: Array

    def __repr__(self) -> str:
        return record_text(self)


class Trace(rendering.Displayed):
    """All that ran inside `with trace(model) as t:`.

    `source` gives names: a Module, a dict of name -> tensor, or nothing. Variables name the rest.
    After several backward passes it shows the last, and `t[0]` is the same trace on the first.
    """

    def __init__(self, source: Any = None) -> None:
        self._recorder = Recorder(source)
        self._chosen: Backward | None = None
        self._block = ExitStack()
        self._stories: dict[Backward | None, Story] = {}

    def __enter__(self) -> Self:
        if self._recorder.namer.home:
            raise InputError("this trace is already recording; make a new one with viz.trace()")
        self._recorder.namer.home = sys._getframe(1)
        self._block.enter_context(observing(self._recorder))
        self._block.enter_context(observing(self._recorder.inspector))
        return self

    def __exit__(self, *exception: object) -> None:
        self._block.close()
        self._recorder.read_names()
        self._recorder.namer.home = None
        self._stories.clear()

    def __getitem__(self, number: int) -> Self:
        if not hasattr(number, "__index__"):
            raise TypeError(f"t[n] takes a backward pass's number; try t.value({number!r})")
        passes = self._recorder.traced_passes()
        if not -len(passes) <= number < len(passes):
            raise IndexError(f"there is no backward pass {number}; the trace has {len(passes)}")
        view = copy.copy(self)
        view._chosen = passes[number]
        return view

    def _story(self, backward: Backward | None = None) -> Story:
        backward = backward or self._chosen or next(reversed(self._recorder.traced_passes()), None)
        if self._recorder.namer.home:  # still recording, so names and values may have changed
            self._recorder.read_names()
            self._stories.clear()
        if backward not in self._stories:
            self._stories[backward] = Story(self._recorder, backward)
        return self._stories[backward]

    # Numbers

    def _locate(self, subject: Subject) -> tuple[Story, Value]:
        """The record of `subject`, in the latest pass that gave it a gradient if one did."""
        kind = type(subject).__name__
        if not isinstance(subject, Tensor | Module | str):
            raise InputError(f"expected a tensor, a layer or a name but got a {kind}")
        fallback = None
        passes = [self._chosen] if self._chosen else self._recorder.traced_passes()[::-1]
        for story in map(self._story, passes) if passes else [self._story()]:
            value = story.find(subject)
            if value in story.gradients:
                return story, value
            fallback = fallback or (value and (story, value))
        if not fallback:
            what = repr(subject) if isinstance(subject, str) else f"this {kind}"
            raise InputError(f"{what} is not part of the traced computation; see print(trace)")
        return fallback

    def value(self, subject: Subject) -> Array:
        """The numbers that a tensor had in the forward pass. A layer stands for its input."""
        return self._locate(subject)[1].array.copy()

    def gradient(self, subject: Subject) -> Array | None:
        """What the backward pass computed for any tensor, leaf or not; None if it did not."""
        story, value = self._locate(subject)
        return story.gradients[value].copy() if value in story.gradients else None

    def edges(self) -> list[Edge]:
        """Every application of the chain rule, in the order that backward made them."""
        story, edges = self._story(), []
        for flow in story.backward.flows:
            ends = story.names[flow.sender], story.names[flow.receiver]
            arrays = story.gradients[flow.sender].copy(), flow.gradient.copy()
            edges.append(Edge(flow.step, *ends, story.rule(flow), *arrays))
        return edges

    def explain(self, tensor: Subject, index: Any = None) -> Explanation:
        """Why the gradient of `tensor` at `index` is what it is; by default its largest entry."""
        story, value = self._locate(tensor)
        if value not in story.gradients:
            cure = "a traced backward() must reach it" if value.node else "set requires_grad=True"
            raise GradientError(f"{story.partial(value)} was not computed: {cure}")
        return Explanation(story, value, index)

    def diagnose(self) -> list[Finding]:
        """What one step can show, such as a softmax applied twice, a NaN or dead ReLUs."""
        return diagnose(self._story())

    def check(self) -> list[Finding]:
        """Test each step's backward by itself. The picture and `diagnose` then show those found."""
        return wrong_backwards(self._story())

    # Words and pictures

    def _text(self) -> str:
        saw_ops = any(value.op for value in self._recorder.values)
        return narrate(self._story()) if saw_ops else Story.EMPTY

    def draw(
        self,
        depth: int | None = None,
        open: Any = (),
        sample: int = 0,
        max_cards: int | None = None,
        landscape: bool = False,
        worksheet: bool = False,
    ) -> Graph:
        """The picture, as a `graphviz.Digraph`.

        Modules `depth` levels below the model become one card each. `open` takes layers, by object
        or by name, to show from inside: a convolution or pool as im2col → product → reshape, any
        other as its ops. Heat maps show one `sample` of the batch. A picture folds itself to at
        most `max_cards` cards. A `landscape` runs from left to right, to fit a slide, and a
        `worksheet` has blanks in place of the gradients.
        """
        return _Plan(self._story(), depth, open, sample, max_cards, landscape).draw(View(worksheet))

    def save(self, path: FilePath, **options: Any) -> Path:
        """Write .svg, .png, .pdf, .jpg, .dot, .txt or the .html explorer; `options` are `draw`'s.

        The explorer holds about `max_numbers` numbers at most, and says what it left out.
        Returns the path that was written: a .dot file if Graphviz is missing or takes too long.
        """
        path, format = rendering.target(path, (*rendering.FORMATS, "txt", "html"))
        if format != "html":
            return super().save(path, **options)
        most = _whole("max_numbers", options.pop("max_numbers", page.MAX_NUMBERS), 1000)
        if refused := [name for name in ("landscape", "worksheet") if options.pop(name, False)]:
            raise InputError(f"{refused[0]} is for pictures such as .svg or .pdf, not {path.name}")
        plan = _Plan(self._story(), **options)
        return rendering.write_drawn(plan.draw(View()), path, lambda: plan.page(most).encode())

    def save_steps(self, path: FilePath, **options: Any) -> list[Path]:
        """Write a picture for each step of both passes: step.png gives step-01.png and so on.

        `options` are `draw`'s, but for `worksheet`. Returns the paths that were written.
        """
        path, _ = rendering.target(path, rendering.FORMATS)
        if options.pop("worksheet", False):
            raise InputError("a worksheet is one picture: write it with save(path, worksheet=True)")
        plan = _Plan(self._story(), **options)
        timeline = Timeline(plan.folding)
        count, paths = len(timeline.frames), []
        for number in range(1, count + 1):
            name = path.with_stem(f"{path.stem}-{number:0{max(2, len(str(count)))}}")
            paths.append(rendering.render(plan.draw(Slide(timeline, number)), name))
        return paths

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(*args, **kwargs)
        if svg := bundle.get("image/svg+xml"):
            with suppress(rendering.CannotDraw):  # then the picture alone is shown
                explorer = _Plan(self._story()).page(page.MAX_NUMBERS_IN_NOTEBOOK)
                bundle["text/html"] = page.for_notebook(explorer, svg)
        return bundle


class _Plan:
    """The cards that `draw`'s options ask for."""

    def __init__(
        self,
        story: Story,
        depth: int | None = None,
        open: Any = (),
        sample: int = 0,
        max_cards: int | None = None,
        landscape: bool = False,
    ) -> None:
        depth = None if depth is None else _whole("depth", depth, 0)
        max_cards = None if max_cards is None else _whole("max_cards", max_cards, 3)
        modules, self.taken_apart = opening.chosen(story, open)
        as_layers = bool(self.taken_apart) or not expressions.fits(story)
        self.folding = Folding(story, as_layers, depth, modules, max_cards)
        last = max(networks.batch_size(self.folding) - 1, 0)
        self.sample, self.landscape = _whole("sample", sample, 0, last), landscape

    def draw(self, view: View) -> Graph:
        if not self.folding.as_layers:
            return expressions.draw(self.folding, view, self.landscape or None)
        layout = Landscape if self.landscape else networks.Drawing
        return layout(self.folding, view, self.taken_apart, self.sample).graph

    def page(self, max_numbers: int) -> str:
        return page.page(self.folding, self.sample, max_numbers)


def _whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """An option as an int. It may come from NumPy or a tensor, as `losses.argmax()` does."""
    try:
        return within(name, operator.index(value), least, most)
    except TypeError:
        raise InputError(f"{name} must be a whole number; got {value!r}") from None


def trace(source: Any = None) -> Trace:
    """Record the `with` block. `source` is a Module, a dict of name -> tensor, or nothing.

    For example:

        with viz.trace(model) as t:
            F.cross_entropy(model(x), y).backward()
        t.save("backprop.svg")
    """
    return Trace(source)
