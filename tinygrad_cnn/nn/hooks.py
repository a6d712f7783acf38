"""Running a module's forward with the user's hooks around it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tinygrad_cnn.autograd import Function
from tinygrad_cnn.engine import mode
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.nn.registry import Registering
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.aliasing.layout import twin
from tinygrad_cnn.tensors.gradients import RemovableHandle

Gradients: TypeAlias = tuple[Any, ...]  # with None for each value that has no gradient


class Hook(NamedTuple):
    """A user's function, and when to call it."""

    when: Literal["before", "after", "backward"]
    function: Callable[..., Any]
    with_kwargs: bool = False

    def call(self, module: Any, args: Any, kwargs: Any, *output: Any) -> Any:
        """Call a forward hook with the arguments that it asked for."""
        return self.function(module, args, *[kwargs] * self.with_kwargs, *output)


class Hooking(Registering):
    """Each method returns a handle, whose `remove()` takes the hook away again."""

    _hook_table: dict[object, Hook]

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. A result replaces the arguments."""
        return self._add_hook(Hook("before", hook, with_kwargs), prepend)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. A result replaces the output."""
        return self._add_hook(Hook("after", hook, with_kwargs), prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`. A result replaces `grad_input`."""
        return self._add_hook(Hook("backward", hook), prepend)

    register_backward_hook = register_full_backward_hook

    def _add_hook(self, hook: Hook, prepend: bool) -> RemovableHandle:
        hooks = self._hook_table
        earlier = list(hooks) if prepend else []
        handle = RemovableHandle(hooks, hook)
        for key in earlier:
            hooks[key] = hooks.pop(key)
        return handle

    def _call_watched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        observers, output = mode.observers, None
        for observer in observers:
            observer.enter(self, args)
        try:
            output = _call_with_hooks(self, list(self._hook_table.values()), args, kwargs)
            return output
        finally:
            for observer in reversed(observers):
                observer.leave(self, output)


def _call_with_hooks(module: Any, hooks: Sequence[Hook], args: Any, kwargs: Any) -> Any:
    for hook in hooks:
        if hook.when == "before" and (result := hook.call(module, args, kwargs)) is not None:
            args, kwargs = result if hook.with_kwargs else (_as_tuple(result), kwargs)

    backward = [hook for hook in hooks if hook.when == "backward" and mode.grad_enabled]
    watch = _BackwardWatch(module, backward, args) if backward else None
    args = watch.copies if watch else args
    output = module.forward(*args, **kwargs)

    for hook in hooks:
        if hook.when == "after" and (result := hook.call(module, args, kwargs, output)) is not None:
            output = result
    if watch is None:
        return output
    if isinstance(output, Tensor):
        return watch.finish((output,))[0]
    if not isinstance(output, tuple):
        raise GradientError(
            f"a backward hook needs {type(module).__name__} to return a Tensor or a tuple, "
            f"not a {type(output).__name__}"
        )
    return getattr(output, "_make", tuple)(watch.finish(output))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _is_view(output: Tensor, base: Tensor) -> bool:
    return base.memory in (output.memory.twins or [output.memory])


class _BackwardWatch:
    """For one call: note the outputs' gradients, and call the hooks once the inputs' are known.

    The module works on copies of its inputs, so that only its own gradients reach the hooks.
    """

    def __init__(self, module: Any, hooks: Sequence[Hook], args: tuple[Any, ...]) -> None:
        self.module, self.hooks, self.input_count = module, hooks, len(args)
        self.grad_output: Gradients | None = None
        self.copies = _tapped(args, self.at_inputs)
        pairs = zip(args, self.copies, strict=True)
        self.copied = [(given, copy, copy.node) for given, copy in pairs if copy is not given]
        self.inputs_wait = bool(self.copied)

    def finish(self, outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        """Watch the outputs, and let the caller's inputs take every write made to their copies."""
        results, copied = list(_tapped(outputs, self.at_outputs)), self.copied
        self.copies, self.copied = (), []  # the tape holds this object, but must not hold these
        changed = [not np.array_equal(x.array, y.array, equal_nan=True) for x, y, _ in copied]
        for (given, copy, node), differs in zip(copied, changed, strict=True):
            place = next((i for i, output in enumerate(outputs) if output is copy), None)
            if copy.node is not node and place is not None:  # an in-place layer
                results[place] = given.copy_(results[place])
            elif copy.node is not node:
                given.copy_(copy)
            elif differs:  # written off the tape
                given.data.copy_(copy.data)
            for output, result in zip(outputs, results, strict=True):
                if result is not output and result is not given and _is_view(output, copy):
                    twin(result, given)  # without the hook, the two would share memory
        return tuple(results)

    def at_outputs(self, grad_output: Gradients) -> Gradients:
        """Note the gradients that arrive at the module's outputs."""
        self.grad_output = grad_output
        if not self.inputs_wait:  # no gradient will reach the inputs, as in a first layer
            self.at_inputs((None,) * self.input_count)
        return grad_output

    def at_inputs(self, grad_input: Gradients) -> Gradients:
        """Call the hooks, which may replace the gradients that leave through the inputs."""
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks if grad_output else ():
            result = hook.function(self.module, grad_input, grad_output)
            grad_input = grad_input if result is None else _as_tuple(result)
            if len(grad_input) != self.input_count:
                raise GradientError(
                    f"a backward hook returned {len(grad_input)} gradients "
                    f"for {self.input_count} inputs"
                )
        return grad_input


class BackwardHook(Function):
    """Passes tensors through, and their gradients back through `callback`, all at once."""

    @staticmethod
    def forward(ctx: Any, callback: Callable[[Gradients], Gradients], *tensors: Tensor) -> Any:
        """The tensors, unchanged."""
        ctx.callback = callback
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        """What the callback makes of the gradients."""
        return None, *ctx.callback(gradients)


def _tapped(values: tuple[Any, ...], callback: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    """Copies of `values` whose gradients, lined up with them, will go through `callback`."""
    places = [i for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]
    count = len(values)

    def relay(gradients: Gradients) -> Gradients:
        found = dict(zip(places, gradients, strict=True))
        returned = callback(tuple(found.get(place) for place in range(count)))
        return tuple(returned[place] for place in places)

    copies = BackwardHook.apply(relay, *(values[place] for place in places))
    # The clones may be edited in place, where the Function's own results may not.
    replaced = {place: copy.clone() for place, copy in zip(places, copies, strict=True)}
    return tuple(replaced.get(place, value) for place, value in enumerate(values))
