"""Loops over a tensor's parts touch memory in proportion to the tensor, not to its square."""

from unittest import mock

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.engine import sums
from tinygrad_cnn.ops import indexing

ROWS = 200


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "parts",
    [list, tg.unbind, lambda x: x.split(1), lambda x: x.chunk(ROWS), lambda x: [*x, x[:0], x * 0]],
)
def test_backward_through_parts_fills_one_whole_tensor(parts, create_graph):
    x = tg.ones(ROWS, 3, requires_grad=True)
    loss = sum((i * part**2).sum() for i, part in enumerate(parts(x)))
    with mock.patch.object(sums.place, "forward", wraps=sums.place.forward) as place:
        (gradient,) = tg.autograd.grad(loss, x, create_graph=create_graph)
    assert gradient[:, 0].tolist() == list(range(0, 2 * ROWS, 2)) and place.call_count <= 2
    if create_graph:
        assert tg.autograd.grad(gradient.sum(), x)[0].equal(gradient)


def test_large_overlapping_parts_are_not_all_held():
    x = tg.ones(ROWS, requires_grad=True)
    with mock.patch.object(sums.place, "forward", wraps=sums.place.forward) as place:
        sum(x[i:].sum() for i in range(ROWS // 2)).backward()
    assert x.grad.tolist() == np.minimum(np.arange(1, ROWS + 1), ROWS // 2).tolist()
    assert max(len(call.args) for call in place.call_args_list) < 10


@pytest.mark.parametrize(
    "write", ["out[i] = w * i", "out[i] += w * i", "out.t()[0][i].add_(w * i)"]
)
def test_filling_a_tensor_row_by_row_does_not_copy_it(write):
    out, w = tg.zeros(ROWS, 1), tg.tensor(1.0, requires_grad=True)
    with mock.patch.object(indexing.put, "forward", side_effect=AssertionError):
        for i in range(ROWS):
            exec(write, {"out": out, "w": w, "i": i})
    out.sum().backward()
    assert out.sum().item() == w.grad.item() == sum(range(ROWS))
