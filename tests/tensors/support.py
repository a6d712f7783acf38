"""Runs one piece of code under this package and under PyTorch, and compares everything."""

import warnings

import numpy as np
import pytest

import tinygrad_cnn as tg

REFUSALS = (RuntimeError, ValueError, IndexError, TypeError)


def assert_same(ours, theirs):
    """Equal in structure, shape, dtype and value."""
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b)
    elif hasattr(theirs, "requires_grad"):
        assert (str(ours.dtype), ours.shape) == (str(theirs.dtype), tuple(theirs.shape))
        assert ours.requires_grad == theirs.requires_grad
        got, expected = ours.numpy(force=True), theirs.numpy(force=True)
        tolerance = {"float32": 2e-5, "float64": 1e-11}.get(expected.dtype.name, 0)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance / 10)
    else:
        assert (type(ours), ours) == (type(theirs), theirs)


def as_tensors(library, arrays, device="cpu"):
    return [library.tensor(a, requires_grad=a.dtype.kind == "f", device=device) for a in arrays]


def outcome(library, function, arrays, device="cpu"):
    """`function(library, *tensors)`, and its gradients for a seed that differs in every element."""
    inputs = as_tensors(library, arrays, device)
    result = function(library, *inputs)
    for part in result if isinstance(result, tuple | list) else [result]:
        if getattr(part, "requires_grad", False):
            seed = np.cos(np.arange(part.numel())).reshape(tuple(part.shape))
            part.backward(library.tensor(seed, dtype=part.dtype, device=device), retain_graph=True)
    return result, [tensor.grad for tensor in inputs]


def compare(torch, function, *arrays, device="cpu"):
    """Both libraries give the same values and gradients, or both refuse. True if they ran."""
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = outcome(torch, function, arrays)
    except REFUSALS:
        with pytest.raises(REFUSALS):
            outcome(tg, function, arrays, device)
        return False
    assert_same(outcome(tg, function, arrays, device), expected)
    return True


def leaf(value):
    return tg.tensor(value, dtype=tg.float32, requires_grad=True)
