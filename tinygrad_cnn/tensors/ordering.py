"""What `max`, `min`, `sort` and `topk` return."""

from functools import cache
from typing import Generic, NamedTuple

from tinygrad_cnn.tensors.state import TensorT


class Found(NamedTuple, Generic[TensorT]):
    """Elements, and where along the axis they were."""

    values: TensorT
    indices: TensorT


@cache
def found_by(name: str) -> type[Found]:
    """A kind of `Found` that prints as PyTorch's result of the function `name` does."""

    def text(found: Found) -> str:
        return f"torch.return_types.{name}(\nvalues={found.values!r},\nindices={found.indices!r})"

    return type(name, (Found,), {"__repr__": text, "__reduce__": lambda f: (Found, tuple(f))})
