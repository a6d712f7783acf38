"""`watch`: follow a training run, and then print it, draw it or ask why it does not learn."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, Self

from tinygrad_cnn.engine import observing
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.viz.checks.findings import Finding
from tinygrad_cnn.viz.watching import symptoms
from tinygrad_cnn.viz.watching.follower import Follower
from tinygrad_cnn.viz.watching.record import Run
from tinygrad_cnn.viz.watching.report import report
from tinygrad_cnn.viz.watching.showing import Shown
from tinygrad_cnn.viz.watching.taps import tapping


class Watch(Shown):
    """All that was trained inside `with watch() as w:`. Enter it again to carry on.

    `reported` says whether the report was printed because an exception ended the block.
    """

    def __init__(self, model: Module | None = None) -> None:
        if model is not None and not isinstance(model, Module):
            raise InputError(f"watch takes a Module or nothing, but got a {type(model).__name__}")
        self.reported = False
        self._follower = Follower(model)
        self._block: ExitStack | None = None

    def __enter__(self) -> Self:
        if self._block:
            raise InputError("this watch is already open; make a new one with viz.watch()")
        self._block, self.reported = ExitStack(), False
        self._block.enter_context(tapping())
        self._block.enter_context(observing(self._follower))
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if self._block:
            self._block.close()
        self._block = None
        self._follower.finish(kind is not None)
        if kind:
            with suppress(Exception):  # the user's own exception matters more
                print(self, file=sys.stderr)
                self.reported = True

    def diagnose(self) -> list[Finding]:
        """Why it does not learn: each finding has a `kind` and a `message`. Causes come first."""
        follower = self._follower
        found = [*follower.certain.values(), *follower.updates.doubts()]
        judged = [finding for run in follower.runs for finding in symptoms.judge(run, found)]
        return symptoms.in_order(found + judged)

    def _runs(self) -> dict[str, Run]:
        """Passes that train nothing, such as an attack's, are left out if others do."""
        runs: dict[str, Run] = {}
        for run in [run for run in self._follower.runs if run.updates] or self._follower.runs:
            runs[f"{run.name} (run {len(runs) + 1})" if run.name in runs else run.name] = run
        return runs

    def _heading(self) -> str:
        found = [f"{finding.kind} ({finding.brief})" for finding in self.diagnose()]
        return f"Found: {', '.join(found)}" if found else "No mistake found"

    def _text(self) -> str:
        text = report(self.diagnose(), self._runs())
        if failure := self._follower.failure:
            text = f"The watch stopped early, by an error of its own ({failure}).\n\n{text}"
        return text


class Comparison(Shown):
    """Several watches side by side, on the same scales."""

    def __init__(self, watches: Mapping[Any, Watch]) -> None:
        given = list(watches.values()) if isinstance(watches, Mapping) else []
        if not given or not all(isinstance(one, Watch) for one in given):
            raise InputError('compare takes a dict of name -> watch, such as {"relu": w}')
        self._watches = {str(name): one for name, one in watches.items()}

    def _runs(self) -> dict[str, Run]:
        runs = {name: one._runs() for name, one in self._watches.items()}
        return {
            name if len(own) == 1 else f"{name}: {model}": run
            for name, own in runs.items()
            for model, run in own.items()
        }

    def _heading(self) -> str:
        found = {name: [f.kind for f in one.diagnose()] for name, one in self._watches.items()}
        parts = (f"{n}: {', '.join(kinds) or 'no mistake found'}" for n, kinds in found.items())
        return ".  ".join(parts)

    def _text(self) -> str:
        return "\n\n".join(f"== {name} ==\n{one._text()}" for name, one in self._watches.items())


def watch(model: Module | None = None) -> Watch:
    """Follow the training in the `with` block. It finds the models, optimizers and losses itself.

    Give it a `model` only to name layers that run outside the model's own methods. For example:

        with viz.watch() as w:
            train()
        print(w)
    """
    return Watch(model)


def compare(watches: Mapping[Any, Watch]) -> Comparison:
    """Put watches side by side, as in `compare({"sigmoid": w1, "relu": w2})`."""
    return Comparison(watches)
