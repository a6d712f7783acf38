"""`check`, and the report that it returns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_cnn.autograd import Function
from tinygrad_cnn.autograd.verifying.subject import same_random_numbers
from tinygrad_cnn.autograd.verifying.verdicts import Verdict
from tinygrad_cnn.engine import Op
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.checks.findings import listing
from tinygrad_cnn.viz.recording.recorder import unobserved
from tinygrad_cnn.viz.rendering import Displayed, Graph
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.verifying import picture
from tinygrad_cnn.viz.verifying.on_arrays import Pair, check_arrays
from tinygrad_cnn.viz.verifying.on_tensors import check_tensors, fresh


class Report(Displayed):
    """A verdict for each argument. `report["w"]` is one, with `.hint`, `.yours` and `.right`.

    It is true if some gradient is right and none is wrong, so a test can `assert` it.
    """

    def __init__(self, title: str, verdicts: list[Verdict]) -> None:
        self.title, self.verdicts = title, verdicts

    @property
    def wrong(self) -> list[str]:
        """The names of the arguments whose gradient is wrong."""
        return [verdict.name for verdict in self.verdicts if verdict.status == "wrong"]

    @property
    def right(self) -> list[str]:
        """The names of those whose gradient is right. The others were not checked."""
        return [verdict.name for verdict in self.verdicts if verdict.status == "right"]

    def __getitem__(self, name: str) -> Verdict:
        return {verdict.name: verdict for verdict in self.verdicts}[name]

    def __bool__(self) -> bool:
        return bool(self.right) and not self.wrong

    def headline(self) -> str:
        """conv_backward is wrong for x, w."""
        if self.wrong:
            return f"{self.title} is wrong for {listing(self.wrong)}"
        if not self.right:
            return f"{self.title} could not be checked"
        some = f" for {listing(self.right)}" * (len(self.right) < len(self.verdicts))
        return f"{self.title} is right{some}"

    def _text(self) -> str:
        lines = [f"{self.headline()}.", *(f"  {verdict}" for verdict in self.verdicts)]
        return "\n".join(map(printable, lines))

    def draw(self) -> Graph:
        """For each argument: your gradient, the right one and the difference."""
        return picture.draw(self.headline(), self.verdicts)


@unobserved()
@quietly
def check(function: Callable[..., Any] | Sequence[Callable[..., Any]], *inputs: Any) -> Report:
    """Test a backward against finite differences in float64, and name the likely mistake.

    `function` is one of these:

        MyFunction.apply, an @op, a layer, or any other function of tensors
        (forward, backward), in NumPy: out, cache = forward(x, w); dx, dw = backward(dout, cache)
        a NumPy loss that returns (loss, dx)

    If some inputs require a gradient, those are checked. Otherwise all that get one are.
    The function runs many times, on copies. Nothing that you pass is changed.
    """
    if isinstance(function, type) and issubclass(function, Function):
        function = function.apply
    if _is_plain(function) and inputs and _is_plain(inputs[0]):  # check(forward, backward, x)
        function, inputs = [function, inputs[0]], inputs[1:]  # type: ignore[list-item]
    if callable(function):
        title = f"The backward of {_name(function)}"
        if _is_plain(function) and _is_numpy_loss(function, inputs):
            return Report(title, check_arrays(Pair(function, None, inputs)))
        return Report(title, check_tensors(function, inputs))
    if not (isinstance(function, tuple | list) and [*map(callable, function)] == [True, True]):
        raise InputError(
            f"check expects a function, or a pair (forward, backward), but got {function!r:.60}"
        )
    forward, backward = function
    verdicts = check_arrays(Pair(forward, backward, inputs))
    return Report(f"The backward of {_name(forward)}", verdicts)


def _is_plain(function: Any) -> bool:
    """Whether it is a function that could be written for NumPy arrays."""
    is_apply = getattr(function, "__func__", None) is vars(Function)["apply"].__func__
    return callable(function) and not (is_apply or isinstance(function, Op | Module))


def _is_numpy_loss(function: Callable[..., Any], inputs: Sequence[Any]) -> bool:
    """Whether it takes these arrays, and returns a number and its gradients."""
    if any(isinstance(value, Tensor) for value in inputs):
        return False
    try:
        with same_random_numbers():
            returned = function(*map(fresh, inputs))
    except (AttributeError, TypeError):  # it is written for tensors
        return False
    loss, *rest = returned if isinstance(returned, tuple) else (returned,)
    if isinstance(loss, Tensor) or not rest:
        return False
    if np.ndim(loss):
        name = _name(function)
        raise InputError(f"check needs the backward too: check(({name}, its_backward), *inputs)")
    return True


def _name(function: Any) -> str:
    owner = getattr(function, "__self__", function)
    name = getattr(owner, "__name__", type(owner).__name__)
    return "the function" if name in ("<lambda>", "partial") else name
