"""Transforms that are made of other transforms, or of any function."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import ModuleList
from tinygrad_cnn.vision.transforms.base import Params, Sometimes, Transform


@dataclass(eq=False, repr=False)
class _Several(Transform):
    transforms: Sequence[Callable[..., Any]]

    def __post_init__(self) -> None:
        name = type(self).__name__
        if not isinstance(self.transforms, Sequence | ModuleList):
            raise TypeError(f"{name} takes a list of transforms but got {self.transforms!r}")
        for step in self.transforms:
            if isinstance(step, type) and issubclass(step, Transform):
                raise TypeError(f"{name} got the class {step.__name__}; write {step.__name__}()")

    def extra_repr(self) -> str:
        """List the transforms, one to a line."""
        lines = [*([f"p={self.p}"] if hasattr(self, "p") else []), *self.transforms]
        return "".join(f"\n{line}" for line in lines).replace("\n", "\n    ") + "\n"


def _in_turn(steps: Iterable[Callable[..., Any]], img: Any, others: tuple[Any, ...]) -> Any:
    sample = (img, *others) if others else img
    for step in steps:
        sample = step(*sample) if others else step(sample)
    return sample


class Compose(_Several):
    """Several transforms, one after another."""

    def forward(self, img: Any, *others: Any) -> Any:
        """Pass the inputs through each transform in turn."""
        return _in_turn(self.transforms, img, others)


@dataclass(eq=False, repr=False)
class RandomApply(Sometimes, _Several):
    """With probability `p`, all of `transforms`; otherwise none."""

    def __post_init__(self) -> None:
        _Several.__post_init__(self)
        Sometimes.__post_init__(self)

    def forward(self, img: Any, *others: Any) -> Any:
        """Pass the inputs through each transform in turn, or through none."""
        return _in_turn(self.transforms if self._happens() else [], img, others)


@dataclass(eq=False, repr=False)
class RandomChoice(_Several):
    """One of `transforms`, in proportion to `p`. As in torchvision, Python's `random` picks it."""

    p: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.transforms or (self.p is not None and len(self.p) != len(self.transforms)):
            raise InputError(
                "RandomChoice needs at least one transform, and a p for each; got "
                f"{len(self.transforms)} and p={self.p}"
            )

    def forward(self, img: Any, *others: Any) -> Any:
        """Pick a transform and apply it."""
        return self._pick()(img, *others)

    def _pick(self) -> Callable[..., Any]:
        return random.choices(self.transforms, self.p)[0]


class RandomChoiceV2(RandomChoice):
    """`v2.RandomChoice`, which follows `manual_seed`."""

    def _pick(self) -> Callable[..., Any]:
        weights = [1.0] * len(self.transforms) if self.p is None else self.p
        return self.transforms[int(T.multinomial(T.tensor(weights, dtype=T.float32), 1))]


@dataclass(eq=False, repr=False)
class Lambda(Transform):
    """Any function of an image, or of a whole sample."""

    lambd: Callable[[Any], Any]

    def _on_sample(self, sample: Any) -> Any:
        return self.transform(sample, {})

    def transform(self, inpt: Any, params: Params) -> Any:
        """Call the function."""
        return self.lambd(inpt)


class LambdaV2(Lambda):
    """`v2.Lambda`, which calls the function on each part of a sample that has one of `types`."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    _transformed_types = (object,)
    _on_sample = Transform._on_sample

    def transform(self, inpt: Any, params: Params) -> Any:
        """Call the function, if `inpt` has one of `types`."""
        return self.lambd(inpt) if isinstance(inpt, self.types) else inpt
