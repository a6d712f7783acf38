"""A tensor's shape."""

import math
from typing import Any


class Size(tuple[int, ...]):
    """A tuple of sizes that prints as PyTorch's does."""

    __slots__ = ()

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: Any) -> "Size":
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[int, ...]) -> "Size":
        return Size(other) + self

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"
