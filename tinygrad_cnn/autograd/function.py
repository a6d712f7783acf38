"""Ops that users write in PyTorch's way: a class with `forward` and `backward`."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Op, is_grad_enabled, no_grad
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.tensors import Tensor, gradients
from tinygrad_cnn.tensors.core import record, wrap


class Context:
    """Carries what `backward` needs from `forward`. Any attribute may be set on it."""

    def __init__(self, name: str, args: Sequence[Any]) -> None:
        self.needs_input_grad = tuple(isinstance(a, Tensor) and a.requires_grad for a in args)
        self._name = name
        self._saved: list[Any] = []
        self._versions: list[tuple[Any, int]] = []
        self._constants: Sequence[Tensor] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which reads them as `saved_tensors`."""
        self._saved = list(tensors)
        self._versions = [(t.memory, t.memory.version) for t in tensors if t is not None]

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Say that these outputs need no gradient."""
        self._constants = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, if none of it has been edited since."""
        if any(memory.version != version for memory, version in self._versions):
            raise GradientError(
                f"{self._name} saved a tensor for its gradient, but it has since been modified "
                "by an inplace operation"
            )
        return tuple(self._saved)


class Function:
    """Subclass it with static `forward(ctx, *args)` and `backward(ctx, *grads)`; call `apply`."""

    @staticmethod
    def forward(*args: Any) -> Any:
        """Compute the outputs from `(ctx, *inputs)`. Nothing in it is recorded."""
        raise NotImplementedError("a Function needs a static forward(ctx, ...)")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Given a gradient for each output, return one for each input, or None."""
        raise NotImplementedError("a Function needs a static backward(ctx, ...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and put the call on the tape."""
        ctx = Context(cls.__name__, args)
        with no_grad():
            if hasattr(cls, "setup_context"):
                returned = cls.forward(*args)
                cls.setup_context(ctx, args, returned)
            else:
                returned = cls.forward(ctx, *args)
        outputs = list(returned) if isinstance(returned, tuple) else [returned]
        call = _Call(cls, ctx, outputs)
        if call.slots and any(ctx.needs_input_grad):
            outputs = call.record(args, outputs)
        return tuple(outputs) if isinstance(returned, tuple) else outputs[0]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that cannot be recorded. A second derivative is then an error."""

    @functools.wraps(backward)
    def unrecorded(ctx: Any, *grads: Any) -> Any:
        results = no_grad(backward)(ctx, *grads)
        if not is_grad_enabled():
            return results
        sources = T.zeros((), requires_grad=True), *grads, *ctx.saved_tensors
        results = results if isinstance(results, tuple | list) else (results,)
        return tuple(x if x is None else _DeadEnd.apply(x, *sources) for x in results)

    return unrecorded


class _DeadEnd(Function):
    """Its first input, tied to all the others, so that no derivative passes it unnoticed."""

    @staticmethod
    def forward(*args: Any) -> Any:
        return args[1]

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise GradientError("cannot differentiate twice a Function marked @once_differentiable")


class _Call:
    """One use of a Function, as one node. Several outputs travel as one flat vector."""

    def __init__(self, function: type[Function], ctx: Context, outputs: list[Any]) -> None:
        self.function, self.ctx = function, ctx
        self.kinds = [(y.shape, y.dtype) if isinstance(y, Tensor) else None for y in outputs]
        self.slots = [
            i
            for i, y in enumerate(outputs)
            if isinstance(y, Tensor) and y.is_floating_point()
            if not any(y is constant for constant in ctx._constants)
        ]
        self.saved_outputs: dict[int, int] = {}  # place among the saved tensors -> output number
        self.waiting: dict[int, Any] = {}  # gradients that the engine has yet to ask for

    def record(self, args: Sequence[Any], outputs: list[Any]) -> list[Any]:
        parts = [outputs[i].detach() for i in self.slots]
        packed = parts[0] if len(parts) == 1 else T.cat([part.flatten() for part in parts])
        for (place, saved), i in itertools.product(enumerate(self.ctx._saved), self.slots):
            if saved is outputs[i] and not any(saved is arg for arg in args):
                self.saved_outputs[place] = i
        # The call rides in the node's `extra`, so that backward frees it with the saved values.
        ready = [(packed.array.copy(order="K"), self)]
        op = _op(self.function.__name__, ready, bool(self.saved_outputs))
        return self.unpacked(record(op, tuple(args), already_adapted=True), outputs)

    def unpacked(self, packed: Tensor, others: list[Any]) -> list[Any]:
        """`others`, with the differentiable outputs taken from `packed`."""
        outputs, start = list(others), 0
        for i in self.slots:
            shape, dtype = self.kinds[i]  # type: ignore[misc]
            part = packed if len(self.slots) == 1 else packed[start : start + shape.numel()]
            outputs[i] = part if part is packed else part.view(shape).to(dtype, copy=True)
            start += shape.numel()
        return outputs

    def gradient(self, g: Any, out: Any, position: int) -> Any:
        """One input's gradient. The first request runs the user's `backward` for all of them."""
        if self.waiting.get(-1) is not g or position not in self.waiting:
            self.waiting = dict(enumerate(self.backward(g, out))) | {-1: g}
        result = self.waiting.pop(position)
        return None if result is None else gradients.for_engine(result, g)

    def backward(self, g: Any, out: Any) -> Sequence[Any]:
        upstream, ctx = gradients.for_user(g, wrap), self.ctx
        zeros = [kind and upstream.new_zeros(kind[0], dtype=kind[1]) for kind in self.kinds]
        # In a recorded pass a saved output must be on the tape, or higher derivatives are wrong.
        saved = ctx._saved
        if isinstance(out, Tensor):
            outputs = self.unpacked(out, zeros)
            rejoined = {place: outputs[i] for place, i in self.saved_outputs.items()}
            ctx._saved = [rejoined.get(place, tensor) for place, tensor in enumerate(saved)]
        try:
            results = self.function.backward(ctx, *self.unpacked(upstream, zeros))
        finally:
            ctx._saved = saved
        results = results if isinstance(results, tuple | list) else (results,)
        count = len(ctx.needs_input_grad)
        if len(results) < count or any(spare is not None for spare in results[count:]):
            raise GradientError(
                f"{self.function.__name__}.backward returned {len(results)} gradients for "
                f"{count} inputs; return None for an input that needs none"
            )
        if not all(isinstance(result, Tensor | None) for result in results):
            raise TypeError(f"{self.function.__name__}.backward must return Tensors or None")
        return results


def _op(name: str, ready: list[Any], saves_out: bool) -> Op:
    """An op whose forward hands over, once, a result that has already been computed."""

    def forward(*inputs: Any) -> Any:
        if not ready:
            raise GradientError(f"the custom Function {name} cannot be run again from the tape")
        return ready.pop()

    def rule(g: Any, out: Any, call: Any, position: int) -> Any:
        return call.gradient(g, out, position)

    def rule_without_out(g: Any, call: Any, position: int) -> Any:
        return rule(g, None, call, position)  # the result is not saved, so it may be edited

    forward.__name__ = name
    return Op(forward, {"inputs": rule if saves_out else rule_without_out}, extra="call")
