"""Medians, quantiles and histograms."""

from typing import Any, Generic, NamedTuple

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops import discrete, reductions
from tinygrad_cnn.tensors import devices
from tinygrad_cnn.tensors.arguments import axis_of, numpy_spellings
from tinygrad_cnn.tensors.methods.ordering import Ordering
from tinygrad_cnn.tensors.precision import in_float32
from tinygrad_cnn.tensors.state import TensorT

# The two ranks whose values a quantile mixes, for each kind of interpolation.
_RANKS = {
    "linear": ("floor", "ceil"),
    "midpoint": ("floor", "ceil"),
    "lower": ("floor", "floor"),
    "higher": ("ceil", "ceil"),
    "nearest": ("round", "round"),
}


class Histogram(NamedTuple, Generic[TensorT]):
    """The count in each of n bins, and the n + 1 edges."""

    hist: TensorT
    bin_edges: TensorT


def _span(name: str, values: Array, bins: Any, given: Any, margin: float) -> tuple[Any, Any]:
    """The ends of equal bins, in the values' dtype. A single point is widened by `margin`."""
    low, high = given or ((values.min(), values.max()) if values.size else (0, 1))
    low, high = (values.dtype.type(float(end)) for end in (low, high))
    if bins < 1 or not -np.inf < low <= high < np.inf:
        raise InputError(
            f"{name} needs at least one bin and a finite, rising range, but got {bins} bins "
            f"from {low} to {high}"
        )
    margin = max(margin, abs(np.spacing(low))) if low == high else 0
    return low - margin, high + margin


def _edges(bins: Any, low: Any, high: Any) -> Array:
    """Equal steps from the nearer end, rounded once. These are PyTorch's edges, to the last bit."""
    step, n = np.longdouble((high - low) / bins), np.arange(bins + 1)
    edges = np.where(n < (bins + 1) // 2, low + step * n, high - step * (bins - n))
    return np.maximum.accumulate(edges.astype(low.dtype))


class Statistics(Ordering[TensorT]):
    """A NaN makes a median or a quantile NaN."""

    @numpy_spellings
    def median(self, dim: int | None = None, keepdim: bool = False) -> Any:
        """The middle value, or the lower of the two middle ones; along `dim`, (values, indices)."""
        if dim is None:
            return reductions.median(self) if self.numel() else self.sum() * np.nan
        if not self.ndim:
            return self._found("median", dim, self.argmax(dim))
        if not self.size(dim):
            raise IndexError(f"median needs elements along dim {dim}; got {self.array.shape}")
        middle = discrete.argmedian(self, axis_of(dim, self.ndim)).long()
        return self._found("median", dim, middle, keepdim)

    @numpy_spellings
    def quantile(
        self,
        q: float | TensorT,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
    ) -> TensorT:
        """The value at rank q · (n − 1) in sorted order. A vector `q` gives a new first axis."""
        x = self._fractional("quantile")
        shares = q.to(x) if isinstance(q, Ordering) else x._wrap(np.array(q, x.array.dtype)).to(x)
        if shares.ndim > 1 or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"quantile takes a number or a vector q from 0 to 1, but got {q}")
        if interpolation not in _RANKS:
            raise InputError(f"interpolation is one of {list(_RANKS)}, not {interpolation!r}")
        if not x.numel():
            raise InputError(f"quantile needs elements, but got shape {x.array.shape}")
        axis = axis_of(dim or 0, x.ndim)
        rows = x.flatten() if dim is None or not x.ndim else x.movedim(axis, -1)
        # Only a gradient needs to know where each element came from, and that is far slower.
        ordered = rows.sort().values if rows.requires_grad else rows._wrap(np.sort(rows._read()))
        last = rows.size(-1) - 1
        ranks = shares.flatten() * last if last < 2**24 else shares.flatten().double() * last
        ranks = ranks.masked_fill(ordered[..., -1:].isnan(), last)
        low, high = (getattr(ranks.detach(), name)().long() for name in _RANKS[interpolation])
        result = ordered.gather(-1, low)
        if interpolation in ("linear", "midpoint"):
            share = (ranks - low).to(x) if interpolation == "linear" else 0.5
            result = result.lerp(ordered.gather(-1, high), share)
        kept = [1 if dim is None or i == axis else size for i, size in enumerate(x.shape)]
        return result.movedim(-1, 0).reshape(*shares.shape, *(kept if keepdim else rows.shape[:-1]))

    def histogram(
        self,
        bins: int | TensorT = 100,
        *,
        range: tuple[float, float] | None = None,
        weight: TensorT | None = None,
        density: bool = False,
    ) -> Histogram[TensorT]:
        """(hist, bin_edges), for a number of equal bins or their edges. The last bin is closed."""
        values = devices.on_host(self._fractional("histogram")._read())
        given: tuple[Any, Any] = bins, weight
        edges, weights = (t.numpy(force=True) if isinstance(t, Ordering) else t for t in given)
        if isinstance(edges, int | np.integer):
            edges = _edges(edges, *_span("histogram", values, edges, range, 0.5))
        try:
            with np.errstate(all="ignore"):
                parts = np.histogram(values, edges, None, density, weights)
        except ValueError as error:
            raise InputError(f"histogram: {error}") from None
        return Histogram(*(self._wrap(np.array(part)).to(self) for part in parts))

    @in_float32
    def histc(self, bins: int = 100, min: float = 0, max: float = 0) -> TensorT:
        """The counts in equal bins from `min` to `max`; if those are equal, over all the values."""
        values = devices.on_host(self._fractional("histc")._read())
        low, high = _span("histc", values, bins, None if min == max else (min, max), 1)
        inside = values[(values >= low) & (values <= high)]
        # PyTorch's order of operations, which decides the bin of a value on an edge.
        places = (inside - low) * bins / (high - low)
        counts = np.bincount(np.minimum(places.astype(np.intp), bins - 1), minlength=bins)
        return self._wrap(counts).to(self)

    def bucketize(
        self, boundaries: TensorT, *, out_int32: bool = False, right: bool = False
    ) -> TensorT:
        """For each element, how many of the rising `boundaries` are below it; with `right`, ≤."""
        if self._tensor("bucketize", boundaries).ndim != 1:
            raise InputError(f"bucketize takes a vector of boundaries, not {boundaries.shape}")
        places = discrete.bucketize(*self._promoted(boundaries), "right" if right else "left")
        return places.int() if out_int32 else places.long()
