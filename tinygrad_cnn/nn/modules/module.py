"""`Module`: a layer, or a network of layers, that knows its parameters.

This file holds the idea. Assigning an attribute registers it, so a network is a tree. Calling a
module runs its `forward`. `parameters()`, `train()` and `zero_grad()` walk the tree.

The rest of PyTorch's methods come from the base classes, each in a file of its own.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self, TypeVar

from tinygrad_cnn.engine import mode
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import describe
from tinygrad_cnn.nn.casting import Casting
from tinygrad_cnn.nn.hooks import Hooking
from tinygrad_cnn.nn.parameter import Parameter, clear_gradients
from tinygrad_cnn.nn.printing import Printing
from tinygrad_cnn.nn.registry import BUFFERS, unique
from tinygrad_cnn.nn.state import Saving
from tinygrad_cnn.tensors import Tensor

Output = TypeVar("Output", covariant=True)


class HasForward(Protocol[Output]):
    """Tells a type checker that calling a module returns what its `forward` returns."""

    @property
    def forward(self) -> Callable[..., Output]: ...
    def __getattr__(self, name: str) -> Any: ...


class Module(Hooking, Saving, Casting, Printing):
    """Subclass it, assign layers and `Parameter`s as attributes, and write `forward`.

    For example:

        class Scaled(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc = nn.Linear(4, 2)
                self.scale = nn.Parameter(torch.ones(2))

            def forward(self, x):
                return self.fc(x) * self.scale
    """

    def __init__(self) -> None:
        self._roles = {}  # which attributes are parameters, buffers and child modules
        self._hook_table = {}
        self.training = True

    def __setattr__(self, name: str, value: Any) -> None:
        """`self.name = value` also notes the role of a parameter, a child module or a buffer."""
        role = vars(self).get("_roles", {}).get(name)
        if isinstance(value, Parameter):
            self._set_member(name, None, "parameter")  # it may replace an ordinary attribute
            self.register_parameter(name, value)
        elif isinstance(value, Module):
            self._set_member(name, value, "module")
        elif role in BUFFERS:
            self.register_buffer(name, value, role == "buffer")
        elif role:
            self._set_member(name, value, role)
        else:
            super().__setattr__(name, value)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What the module computes. Write it in a subclass, and run it as `module(x)`."""
        raise NotImplementedError(f'{type(self).__name__} has no "forward" method; define one')

    def __call__(self: HasForward[Output], *args: Any, **kwargs: Any) -> Output:
        """Run `forward`. Hooks, and observers such as `viz.trace`, see the call."""
        if self._hook_table or mode.observers:
            return self._call_watched(args, kwargs)
        return self.forward(*args, **kwargs)

    # Training

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The tensors to train: this module's own and, with `recurse`, those of all below it."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, since `backward()` adds to what is there."""
        clear_gradients(self.parameters(), set_to_none)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on, or off with `mode=False`."""
        if not isinstance(mode, bool):
            raise InputError(f"train sets a mode: pass True or False, not {describe(mode)}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`: no dropout, and batch norm uses its running statistics."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze every parameter with `False`, or train them again with `True`."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    # Walking the tree. Whatever is shared is listed once, unless `remove_duplicate` is False.

    def named_modules(
        self, memo: set["Module"] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, "Module"]]:
        """This module and all below it, each parent before its children, with dotted paths."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for path, child in self._members("module", prefix=prefix):
            yield from child.named_modules(seen, path, remove_duplicate)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter with its dotted path, such as "fc.weight"."""
        if recurse:
            self._refuse_unregistered()
        return self._named_tensors(("parameter",), prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer with its dotted path, such as "bn.running_mean"."""
        return self._named_tensors(BUFFERS, prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules directly below this one, with their attribute names."""
        return unique(self._members("module"))

    def modules(self) -> Iterator["Module"]:
        """This module and all below it."""
        return (module for _, module in self.named_modules())

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are kept but not trained, such as batch norm's running mean."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def children(self) -> Iterator["Module"]:
        """The modules directly below this one."""
        return (child for _, child in self.named_children())

    def get_submodule(self, target: str) -> "Module":
        """The module at a dotted path, such as "layer1.0.conv1"."""
        return self._find(target, "module") if target else self

    def apply(self, fn: Callable[["Module"], Any]) -> Self:
        """Call `fn` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self
