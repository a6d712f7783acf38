"""Arrays that viz hands out are in C order, whatever order the kernels chose."""

import numpy as np

import tinygrad_cnn as tg
from tinygrad_cnn import nn, viz
from tinygrad_cnn.tensors import wrap


def channels_last(*shape):
    values = tg.randn(*shape).numpy()
    return wrap(np.ascontiguousarray(values.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2))


def test_maps_and_kernels():
    sheets = viz.feature_maps(nn.ReLU(), channels_last(1, 4, 5, 6)), viz.kernels(nn.Conv2d(2, 4, 3))
    assert all(row.maps.flags.c_contiguous for sheet in sheets for row in sheet.rows)


def test_values_gradients_and_edges():
    x = channels_last(2, 4, 5, 6).requires_grad_()
    with viz.trace() as t:
        (x * x).backward(channels_last(2, 4, 5, 6))
    arrays = [t.value(x), t.gradient(x), *(array for edge in t.edges() for array in edge[-2:])]
    assert len(arrays) == 6 and all(array.flags.c_contiguous for array in arrays)
