"""What the page's script is told about each tensor: its numbers, its words and its op's wiring."""

from typing import Any

from tinygrad_cnn.viz.drawing import opening
from tinygrad_cnn.viz.drawing.timeline import Timeline
from tinygrad_cnn.viz.explaining import working
from tinygrad_cnn.viz.explaining.shares import ONLY_MOVES
from tinygrad_cnn.viz.explaining.wiring import Read, wiring
from tinygrad_cnn.viz.exploring.packing import Pack
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.style import printable

Json = dict[str, Any]


class Contents:
    """Describes tensors, and puts their arrays into `pack`."""

    def __init__(self, timeline: Timeline, pack: Pack) -> None:
        self.timeline, self.story, self.pack = timeline, timeline.story, pack

    def tensor(self, value: Value) -> Json:
        """One tensor, with the step that computed it."""
        story, backward = self.story, self.story.backward
        gradient, seed = story.gradients.get(value), backward.seeds.get(value)
        words = {
            "name": story.names[value],
            "partial": story.partial(value),
            "definition": story.definition(value),
            "missing": story.missing_gradient(value),
        }
        return {
            **{key: printable(text) for key, text in words.items()},
            "id": value.number,
            "isBatch": value in self.pack.choice.batched,
            "made": self.timeline.made.get(value, 0),
            "known": self.timeline.known.get(value, 0),
            "value": self.pack.add(value.array, value),
            "gradient": None if gradient is None else self.pack.add(gradient, value),
            "seed": None if seed is None else self.pack.add(seed, value),
            "isHooked": value in backward.hooked,
            "paths": len(backward.parts(value)),
            **(self._step(value) if story.is_step(value) else {"edges": []}),
        }

    def _step(self, value: Value) -> Json:
        tensors = ((at, arg) for at, arg in enumerate(value.args) if isinstance(arg, Value))
        places = [at for at, arg in tensors if arg in self.pack.choice.boxes]
        only_moves = value.op_name in ONLY_MOVES and self.story.backward.only_flow_to(value)
        return {
            "op": value.op_name,
            "edges": [self._edge(value, position) for position in places],
            "formula": [self._plain(piece) for piece in working.formula(value)],
            "onlyMoves": bool(only_moves),
            "window": value.argument("window")._asdict() if opening.can_open(value) else None,
        }

    def _edge(self, value: Value, position: int) -> Json:
        source, nests = value.args[position], wiring(value, position)
        edge = {
            "input": source.number,
            "read": self.pack.add(value.array_at(position), source),
            "nests": nests and [self._plain(nest._asdict()) for nest in nests],
            "isSummed": position in working.summed(value),
        }
        for flow in self.story.backward.sent[value]:
            if flow.position == position and flow.receiver in self.pack.choice.boxes:
                edge["receiver"], edge["step"] = flow.receiver.number, flow.step
                edge["frame"] = self.timeline.sent[id(flow)]
                edge["rule"] = printable(self.story.rule(flow))
                edge["sent"] = self.pack.add(flow.gradient, flow.receiver)
        return edge

    def _plain(self, thing: Any) -> Any:
        """`thing` as JSON can hold it."""
        if isinstance(thing, Read):
            array, axes, like = thing
            tensor = like.number if like and array is like.array else None
            return {"array": self.pack.add(array, like), "axes": axes, "tensor": tensor}
        if isinstance(thing, dict):
            return {key: self._plain(item) for key, item in thing.items()}
        return [self._plain(item) for item in thing] if isinstance(thing, list) else thing
