"""Derivatives that are returned, rather than left in `.grad`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.engine.backward import walk
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.tensors import Tensor, gradients


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs' sum at each input.

    An input that the outputs do not depend on is an error; with `allow_unused` it gets None, and
    with `materialize_grads` zeros.
    """
    if not only_inputs:
        raise GradientError("only_inputs=False is not supported; use backward()")
    inputs = gradients.as_sequence(inputs)
    nodes = [gradients.node_of(tensor) for tensor in inputs]
    with gradients.BackwardPass(outputs, grad_outputs, retain_graph, create_graph, inputs) as run:
        found = run.as_tensors(walk(run.seeds, run.retain_graph, run.targets))
    for position, node in enumerate(nodes):
        if node not in found and materialize_grads:
            found[node] = T.zeros_like(inputs[position])
        elif node not in found and not allow_unused:
            raise GradientError(
                f"input {position} appears to not have been used in the graph; "
                "pass allow_unused=True to get None for it"
            )
    return tuple(map(found.get, nodes))


def jacobian_rows(output: Tensor, inputs: Sequence[Tensor], create_graph: bool) -> list[Tensor]:
    """For each input, d output / d input, of shape (*output.shape, *input.shape)."""
    if not output.requires_grad or not output.numel():
        return [x.new_zeros(output.shape + x.shape) for x in inputs]
    rows = []
    for position in range(output.numel()):
        seed = output.new_zeros(output.numel())
        seed[position] = 1
        seed = seed.view(output.shape)
        rows.append(grad(output, inputs, seed, True, create_graph, materialize_grads=True))
    columns = zip(inputs, zip(*rows, strict=True), strict=True)
    return [T.stack(column).view(output.shape + x.shape) for x, column in columns]


def _tracked(inputs: Any, create_graph: bool) -> list[Tensor]:
    return [
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in gradients.as_sequence(inputs)
    ]


@enable_grad
def vjp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False
) -> tuple[Any, Any]:
    """(func(*inputs), v times its Jacobian). `v` has the shapes of the outputs."""
    points = _tracked(inputs, create_graph)
    result = func(*points)
    outputs = gradients.as_sequence(result)
    seeds = [None] * len(outputs) if v is None else gradients.as_sequence(v)
    if len(seeds) != len(outputs):
        raise GradientError(f"vjp got {len(seeds)} tensors in v for {len(outputs)} outputs")
    live = {i: y for i, y in enumerate(outputs) if y.requires_grad}
    found = tuple(map(T.zeros_like, points))
    if live:
        ends, seeds = list(live.values()), [seeds[i] for i in live]
        found = grad(ends, points, seeds, create_graph=create_graph, materialize_grads=True)
    values = tuple(y if create_graph else y.detach() for y in outputs)
    return (
        values[0] if isinstance(result, Tensor) else values,
        found[0] if isinstance(inputs, Tensor) else found,
    )


@enable_grad
def jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool = False) -> Any:
    """All first derivatives of `func` at `inputs`, by one backward pass per output element."""
    points = _tracked(inputs, create_graph)
    outputs = func(*points)
    blocks = [jacobian_rows(y, points, create_graph) for y in gradients.as_sequence(outputs)]
    nested = tuple(row[0] if isinstance(inputs, Tensor) else tuple(row) for row in blocks)
    return nested[0] if isinstance(outputs, Tensor) else nested


def hessian(func: Callable[..., Tensor], inputs: Any, create_graph: bool = False) -> Any:
    """All second derivatives of a function that returns one number."""

    def slopes(*points: Tensor) -> Any:
        found = grad(func(*points), points, create_graph=True, materialize_grads=True)
        return found[0] if isinstance(inputs, Tensor) else found

    return jacobian(slopes, inputs, create_graph)
