"""Where a sliding window sits: the arithmetic that convolution and pooling share."""

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from tinygrad_cnn.errors import InputError

Pair: TypeAlias = tuple[int, int]


def pair(name: str, value: Any, least: int) -> Pair:
    """Return the setting `name` as (height, width); one number stands for both."""
    match value:
        case [height, width]:
            pass
        case [side] | side:
            height = width = side
    if not (isinstance(height, (int, Integral)) and isinstance(width, (int, Integral))):
        raise InputError(f"{name} must be an int or a (height, width) pair of ints, got {value!r}")
    if height < least or width < least:
        raise InputError(f"{name} must be at least {least}, got {value!r}")
    return int(height), int(width)


class Window(NamedTuple):
    """A window that slides over an image. Each setting is a (height, width) pair.

    Along either axis, kernel element `i` of output position `o` reads the input at

        o * stride + i * dilation - padding

    So a kernel of 3 with stride 2 and padding 1 reads places -1, 0, 1, then 1, 2, 3, and so on.
    """

    kernel: Pair
    stride: Pair
    padding: Pair
    dilation: Pair
    ceil_mode: bool = False
    end_padding: Pair | None = None  # below and to the right, for a piece cut out of an image

    @classmethod
    def of(
        cls,
        kernel: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilation: int | Sequence[int] = 1,
        ceil_mode: bool = False,
    ) -> "Window":
        """Make a window from ints or pairs, refusing impossible settings."""
        return cls(
            pair("kernel_size", kernel, least=1),
            pair("stride", stride, least=1),
            pair("padding", padding, least=0),
            pair("dilation", dilation, least=1),
            bool(ceil_mode),
        )

    @property
    def extent(self) -> Pair:
        """The height and width that one window covers, the gaps of dilation included."""
        (kernel_h, kernel_w), (dilation_h, dilation_w) = self.kernel, self.dilation
        return (kernel_h - 1) * dilation_h + 1, (kernel_w - 1) * dilation_w + 1

    @lru_cache(maxsize=256, typed=True)  # noqa: B019
    def output_size(self, height: int, width: int) -> Pair:
        """Count the window's positions (OH, OW): (size + 2 · padding − extent) // stride + 1.

        With `ceil_mode`, a last window may overhang the edge, if it starts before the padding.
        """
        counts = []
        ends = self.end_padding or self.padding
        for size, extent, stride, before, after in zip(
            (height, width), self.extent, self.stride, self.padding, ends, strict=True
        ):
            overhang = stride - 1 if self.ceil_mode else 0
            count = (before + size + after + overhang - extent) // stride + 1
            if self.ceil_mode and (count - 1) * stride >= before + size:
                count -= 1
            if count < 1 or (size < 1 and not self.end_padding):  # a piece may be all padding
                raise InputError(
                    f"kernel_size {self.kernel} with dilation {self.dilation} does not fit an "
                    f"input of size {(height, width)} with padding {self.padding}; "
                    "use a larger input, a smaller kernel or more padding"
                )
            counts.append(count)
        return counts[0], counts[1]

    @lru_cache(maxsize=256, typed=True)  # noqa: B019
    def padded_size(self, height: int, width: int) -> Pair:
        """The size of the input together with all the padding that a window reads."""
        out_h, out_w = self.output_size(height, width)
        return (
            max(self.padding[0] + height, (out_h - 1) * self.stride[0] + self.extent[0]),
            max(self.padding[1] + width, (out_w - 1) * self.stride[1] + self.extent[1]),
        )
