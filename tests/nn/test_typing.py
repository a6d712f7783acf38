"""What a type checker and `help()` know about layers."""

import inspect
from pathlib import Path

import pytest

from tinygrad_cnn import nn

# With `warn_unused_ignores`, each ignored line must be an error.
PROGRAM = """
from typing import assert_type
from tinygrad_cnn import Tensor, nn
from tinygrad_cnn.nn import functional as F

class Net(nn.Module):
    def forward(self, x: Tensor, times: int = 1) -> tuple[Tensor, int]:
        return x, times

def use(x: Tensor, unknown: nn.Module) -> None:
    assert_type(nn.Linear(3, 4)(x), Tensor)
    assert_type(nn.Conv2d(1, 2, 3)(x), Tensor)
    assert_type(nn.Sequential(nn.ReLU())(x), Tensor)
    assert_type(nn.CrossEntropyLoss()(x, x), Tensor)
    assert_type(F.mse_loss(x, x), Tensor)
    assert_type(Net().eval()(x, times=2), tuple[Tensor, int])
    unknown(x, 1, anything=2).at_all
    use(x, Net())
    nn.parallel.DistributedDataParallel(unknown)
    F.foo  # type: ignore[attr-defined]
    nn.Foo  # type: ignore[attr-defined]
"""


def test_calling_a_layer_has_its_forwards_type(monkeypatch, tmp_path):
    mypy = pytest.importorskip("mypy.api", reason="mypy is not installed")
    monkeypatch.chdir(Path(__file__).parents[2])  # for the project's settings and mypy's cache
    program = tmp_path / "program.py"
    program.write_text(PROGRAM, encoding="utf-8")
    report, errors, status = mypy.run([str(program)])
    assert status == 0, report + errors


@pytest.mark.parametrize("module", [nn, nn.functional])
def test_all_lists_every_public_name(module):
    public = {name for name, value in vars(module).items() if callable(value) and name[0] != "_"}
    assert public == {name for name in module.__all__ if callable(getattr(module, name))}


def test_every_method_of_a_module_has_a_docstring():
    methods = inspect.getmembers(nn.Sequential, inspect.isfunction)
    assert not [name for name, method in methods if name[0] != "_" and not method.__doc__]
