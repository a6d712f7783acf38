"""Normalization, where x̂ = (x - mean) / sqrt(var + eps) within each group of a `Grouping`.

`mean` and `var` arrive as constants, computed once by `moments(x, grouping)`. They do depend on x,
so every rule for x in this file, but for the frozen ops', includes what flows through them.
`stats` stands for the four arguments (mean, var, eps, grouping).
"""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import Op, op
from tinygrad_cnn.engine.op import Operand
from tinygrad_cnn.engine.sums import expand, sum_to
from tinygrad_cnn.kernels import normalization as kernels
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.normalization import Grouping
from tinygrad_cnn.ops.reductions import spread
from tinygrad_cnn.ops.reuse import may_reuse_g
from tinygrad_cnn.ops.shapes import reshape


class _Normalization(Op):
    """An op whose three rules need the same sums. On arrays, one kernel serves them all."""

    def gradient(self, position: int, values: list[Any]) -> Any:
        """The rule for x comes first, and leaves the other two results at the end of `values`."""
        if position == 0 and not isinstance(values[0], Operand):
            values.append(kernels.gradients(*self.rules["x"].pick(values)))
        if len(values) > len(self.names):
            shape = values[self.names.index("x_shape") + position]
            return values[-1][position].reshape(shape)
        return super().gradient(position, values)


def _normalization(name: str) -> Op:
    """The kinds differ only in their grouping, and in the name that a trace shows."""

    def forward(
        x: Array,
        weight: Array | None,
        bias: Array | None,
        mean: Array,
        var: Array,
        eps: float,
        grouping: Grouping,
    ) -> Array:
        """weight * x̂ + bias, with each group's own mean and variance."""
        return kernels.normalize(x, weight, bias, mean, var, eps, grouping)

    forward.__name__ = name
    rules: dict[str, Any] = {
        "x": lambda g, x, weight, mean, var, eps, grouping: norm_input_grad(
            g, x, weight, mean, var, eps, grouping
        ),
        "weight": lambda g, x, weight_shape, mean, var, eps, grouping: norm_weight_grad(
            g, x, weight_shape, mean, var, eps, grouping
        ),
        "bias": lambda g, bias_shape, grouping: affine_sum(g, bias_shape, grouping),
    }
    return may_reuse_g(_Normalization(forward, rules))


batch_norm, instance_norm = _normalization("batch_norm"), _normalization("instance_norm")
group_norm, layer_norm = _normalization("group_norm"), _normalization("layer_norm")


@op(
    x=lambda g, weight, var, eps: frozen_batch_norm(g, weight, None, None, var, eps),
    weight=lambda g, x, mean, var, eps: frozen_weight_grad(g, x, mean, var, eps),
    bias=lambda g: channel_sum(g),
    notation="({x} − {mean}) × {weight} / σ + {bias}",
)
def frozen_batch_norm(
    x: Array, weight: Array | None, bias: Array | None, mean: Array | None, var: Array, eps: float
) -> Array:
    """weight * x̂ + bias, with a mean and variance for each channel that do not depend on x."""
    return kernels.normalize(x, weight, bias, mean, var, float(eps), Grouping.by_channel(x.shape))


@op(
    upstream=lambda g, x, mean, var, eps: frozen_batch_norm(x, g, None, mean, var, eps),
    x=lambda g, upstream, var, eps: frozen_batch_norm(upstream, g, None, None, var, eps),
    notation="Σ ({upstream} ⊙ x̂)",
)
def frozen_weight_grad(
    upstream: Array, x: Array, mean: Array | None, var: Array, eps: float
) -> Array:
    """Each channel's sum of upstream * x̂, with a mean and variance that do not depend on x."""
    mean, channels = np.zeros_like(var) if mean is None else mean, Grouping.by_channel(x.shape)
    return kernels.gradients(upstream, x, None, mean, var, float(eps), channels)[1]


@op(x=lambda g, x_shape: spread(g, x_shape, (0, *range(2, len(x_shape)))), notation="Σ {x}")
def channel_sum(x: Array) -> Array:
    """(N, C, ...) -> (C,)."""
    return kernels.channel_sum(x)


@op(x=lambda g, x_shape, grouping: _copies(g, grouping.affine, grouping, x_shape), notation="Σ {x}")
def affine_sum(x: Array, shape: Shape, grouping: Grouping) -> Array:
    """Add up the elements that share a weight, into a weight's `shape`."""
    return sum_to(x.reshape(grouping.view), grouping.affine).reshape(shape)


@op(
    upstream=lambda g, x, mean, var, eps, grouping: batch_norm(
        x, g, None, mean, var, eps, grouping
    ),
    x=lambda g, upstream, x, mean, var, eps, grouping: norm_input_grad(
        upstream, x, g, mean, var, eps, grouping
    ),
    notation="Σ ({upstream} ⊙ x̂)",
)
def norm_weight_grad(
    upstream: Array, x: Array, shape: Shape, mean: Array, var: Array, eps: float, grouping: Grouping
) -> Array:
    """The sum of upstream * x̂ for each weight."""
    return kernels.gradients(upstream, x, None, mean, var, eps, grouping)[1].reshape(shape)


def _through_x(
    g: Any, upstream: Any, x: Any, weight: Any, out: Any, shape: Shape, *stats: Any
) -> Any:
    """How `norm_input_grad` changes with x: through 1 / std, then through its two x̂."""
    grouping, normal = stats[-1], batch_norm(x, None, None, *stats)

    def mean(values: Any) -> Any:
        sums = sum_to(reshape(values, grouping.view), grouping.statistics)
        return _copies(sums / grouping.members(), grouping.statistics, grouping, shape)

    through_factor = norm_input_grad(g, x, None, *stats) * mean(
        upstream * batch_norm(x, weight, None, *stats)
    )
    changes = normal * mean(g * out) + through_factor + out * mean(g * normal)
    return -changes * _copies(inverse_std(x, *stats), grouping.statistics, grouping, shape)


@op(
    upstream=lambda g, x, weight, x_shape, mean, var, eps, grouping: _weighted(
        norm_input_grad(g, x, None, mean, var, eps, grouping), weight, grouping, x_shape
    ),
    x=lambda g, upstream, x, weight, out, x_shape, mean, var, eps, grouping: _through_x(
        g, upstream, x, weight, out, x_shape, mean, var, eps, grouping
    ),
    weight=lambda g, upstream, x, weight_shape, mean, var, eps, grouping: affine_sum(
        upstream * norm_input_grad(g, x, None, mean, var, eps, grouping), weight_shape, grouping
    ),
    notation="({upstream} − mean({upstream}) − x̂ ⊙ mean({upstream} ⊙ x̂)) × {weight} / σ",
)
def norm_input_grad(
    upstream: Array,
    x: Array,
    weight: Array | None,
    mean: Array,
    var: Array,
    eps: float,
    grouping: Grouping,
) -> Array:
    """(g - mean(g) - x̂ * mean(g * x̂)) / sqrt(var + eps), where g = upstream * weight."""
    return kernels.gradients(upstream, x, weight, mean, var, eps, grouping)[0]


@op(
    x=lambda g, x, mean, var, eps, grouping, out, x_shape: (
        batch_norm(x, None, None, mean, var, eps, grouping)
        * _copies(g * out**2 / -grouping.members(), grouping.statistics, grouping, x_shape)
    )
)
def inverse_std(x: Array, mean: Array, var: Array, eps: float, grouping: Grouping) -> Array:
    """Each group's 1 / sqrt(var + eps), as a function of the x that `var` was taken from."""
    return 1 / np.sqrt(var + eps)


def _weighted(values: Any, weight: Any, grouping: Grouping, shape: Shape) -> Any:
    return values if weight is None else values * _copies(weight, grouping.affine, grouping, shape)


def _copies(values: Any, kept: Shape, grouping: Grouping, shape: Shape) -> Any:
    """Copy the value of each group, or each weight, to all of its elements."""
    return reshape(expand(reshape(values, kept), grouping.view), shape)
