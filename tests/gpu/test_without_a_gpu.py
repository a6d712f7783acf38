"""What can be checked of the GPU path with no GPU: its imports, its names, and what it calls."""

import ast
import importlib
import inspect
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from tests.kernels.layers import make_case
from tinygrad_cnn import kernels
from tinygrad_cnn.kernels import pieces, pooling
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.geometry import Window

FILES = sorted(Path(kernels.__file__).with_name("gpu").glob("[!_]*.py"))
HELPERS = {  # what one file there takes from another
    (node.module, alias.name)
    for path in FILES
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_each_gpu_form_imports_and_matches_a_definition(path):
    def compiler(function=None, **options):
        return function or compiler

    cupy = SimpleNamespace(fuse=compiler)
    cupyx = SimpleNamespace(jit=SimpleNamespace(rawkernel=compiler))
    with mock.patch.dict(sys.modules, cupy=cupy, cupyx=cupyx):
        module = importlib.import_module(f"{kernels.__name__}.gpu.{path.stem}")
    for name, form in vars(module).items():
        own = getattr(form, "__module__", None) == module.__name__
        if own and not name.startswith("_") and (module.__name__, name) not in HELPERS:
            definitions = importlib.import_module(f"{kernels.__name__}.{path.stem}")
            definition = getattr(definitions, name).__wrapped__
            assert parameters(form) == parameters(definition), name


def parameters(function):
    return list(inspect.signature(function).parameters)


class OnCard(np.lib.mixins.NDArrayOperatorsMixin):
    """A stand-in for CuPy's array. Add a name to its lists only if CuPy has that name too."""

    ATTRIBUTES = """T any astype dtype itemsize max ndim ravel reshape shape size sum swapaxes
    transpose view"""
    FUNCTIONS = "broadcast_to empty_like full_like ones_like zeros_like"
    UFUNCS = """add bitwise_and divide divmod equal invert isnan matmul maximum multiply negative
    not_equal"""

    def __init__(self, array):
        self.held = array

    def __getattr__(self, name):
        if name not in self.ATTRIBUTES.split():
            raise AttributeError(name)
        found = getattr(self.held, name)
        return (lambda *args, **kw: on_card(found, *args, **kw)) if callable(found) else put(found)

    def __array__(self, *args, **kwargs):
        raise TypeError("an array cannot leave the card by itself")

    def __array_function__(self, function, types, args, kwargs):
        assert function.__name__ in self.FUNCTIONS.split()
        return on_card(function, *args, **kwargs)

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        assert method == "__call__" and ufunc.__name__ in self.UFUNCS.split()
        return on_card(ufunc, *args, **kwargs)

    def __len__(self):
        return len(self.held)

    def __getitem__(self, index):
        return on_card(self.held.__getitem__, index)

    def __setitem__(self, index, value):
        on_card(self.held.__setitem__, index, value)


def put(value):
    if isinstance(value, tuple):
        return tuple(map(put, value))
    return OnCard(value) if isinstance(value, np.ndarray) else value


def take(value):
    assert not isinstance(value, np.ndarray), "an array on the CPU met one on the card"
    if isinstance(value, tuple):
        return tuple(map(take, value))
    return value.held if isinstance(value, OnCard) else value


def on_card(function, *args, **kwargs):
    return put(function(*take(args), **{name: take(value) for name, value in kwargs.items()}))


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("entries", [100, 10**6], ids=["in pieces", "whole"])
def test_the_definitions_keep_to_what_cupy_has(monkeypatch, groups, entries):
    def results(case, x):
        window, g = Window.of((3, 2), 2, 1, ceil_mode=True), case.x[:, :, :3, :4]
        out, winners = pooling.max_pool2d(x, window)
        return (
            *case.results(),
            *(out, winners, *pooling.min_pool2d(x, window), pooling.max_indices(x, window)),
            pooling.to_winners(g, winners, x.shape, window),
            pooling.from_winners(x, winners, window),
            pooling.avg_pool2d(x, window, True, None),
            pooling.avg_pool2d_grad(g, x.shape, window, False, None),
        )

    cupy = SimpleNamespace(
        asarray=lambda *args: OnCard(np.asarray(*args)),
        arange=lambda n, dtype=None: OnCard(np.arange(n, dtype=dtype)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(pieces, "GPU_ENTRIES", entries)
    case = make_case((2, 4, 5, 6), 6, Window.of((2, 3), (2, 1), 1), groups).double()
    x = np.where(case.x > 1, np.nan, case.x)
    with use_kernels("numpy"):
        found, expected = results(case.with_arrays(OnCard), OnCard(x)), results(case, x)
    for got, right in zip(take(found), expected, strict=True):
        np.testing.assert_allclose(got, right, atol=1e-12, strict=True)
