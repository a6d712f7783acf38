"""Reading an image at any points, as a spatial transformer does.

A grid holds (x, y) pairs, from −1 at the image's left or top to 1 at its right or bottom. With
`align_corners`, those are the centres of the outer pixels, and not their outer edges.
"""

from collections.abc import Sequence

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import one_of, require_float
from tinygrad_cnn.nn.functional.padding import pad
from tinygrad_cnn.ops import indexing
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.precision import in_float32


@in_float32
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """theta @ (x, y, 1) at each pixel of `size` (N, C, H, W): (N, 2, 3) → (N, H, W, 2)."""
    require_float("affine_grid", theta)
    if len(size) != 4 or min(size) < 1 or theta.shape != (size[0], 2, 3):
        raise InputError(
            "affine_grid takes theta (N, 2, 3) and a size (N, C, H, W), but got "
            f"{tuple(theta.shape)} and {tuple(size)}"
        )
    ends = [(1 if align_corners and n > 1 else 1 - 1 / n, n) for n in size[2:]]
    y, x = T.meshgrid(*(T.linspace(-e, e, n, dtype=theta.dtype) for e, n in ends), indexing="ij")
    points = T.stack([x, y, T.ones_like(x)], -1).to(theta.device)
    return (points.view(-1, 3) @ theta.mT).view(size[0], *size[2:], 2)


@in_float32
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """`input` (N, C, H, W) at the points of `grid` (N, h, w, 2) → (N, C, h, w).

    `mode` is "bilinear" or "nearest". Outside it are "zeros", its "border" or a "reflection".
    """
    require_float("grid_sample", input, grid=grid)
    one_of("grid_sample's mode", mode, ("bilinear", "nearest"))
    one_of("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    if not (input.ndim == grid.ndim == 4 and grid.shape[::3] == (len(input), 2)):
        raise InputError(
            "grid_sample takes images (N, C, H, W) and a grid (N, h, w, 2), but got "
            f"{tuple(input.shape)} and {tuple(grid.shape)}"
        )
    N, C, H, W = input.shape
    x = _pixels(grid[:, None, :, :, 0], W, padding_mode, bool(align_corners))
    y = _pixels(grid[:, None, :, :, 1], H, padding_mode, bool(align_corners))
    # Two rings of zeros, so that a point outside and its three neighbours all find a zero.
    flat, row = pad(input, (2, 2, 2, 2)).flatten(), W + 4
    left, top = (c.detach().round() if mode == "nearest" else c.detach().floor() for c in (x, y))
    planes = T.arange(N * C, device=input.device).view(N, C, 1, 1) * ((H + 4) * row)
    corner = (planes + (2 * row + 2)) + (_within(top, H) * row + _within(left, W))
    if mode == "nearest":
        return indexing.gather(flat, corner) + 0 * (x + y)  # the grid's gradient is 0
    a, b, c, d = (indexing.gather(flat[offset:], corner) for offset in (0, 1, row, row + 1))
    across = x - left
    return a.lerp(b, across).lerp(c.lerp(d, across), y - top)


def _pixels(points: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """Coordinates from −1 to 1 as pixel numbers, folded or clamped into the image if asked."""
    if padding_mode == "reflection":
        points = 1 - ((points + 1) % 4 - 2).abs()
    pixels = (points + 1) * ((size - align_corners) / 2) - (0 if align_corners else 0.5)
    if padding_mode == "zeros":
        return pixels
    return pixels.masked_fill(pixels <= 0, 0).masked_fill(pixels >= size - 1, size - 1)


def _within(pixels: Tensor, size: int) -> Tensor:
    """Whole pixel numbers as integers. NaN and those beyond the padding go to its edge."""
    return pixels.masked_fill(pixels.isnan(), -2).clamp(-2, size).long()
