"""What imports what."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tinygrad_cnn as tg

PACKAGE = Path(tg.__file__).parent

# Each may import only those before it.
ORDER = """errors kernels engine ops tensors compat autograd linalg columns distributed nn optim
distributions testing utils serialization vision hub viz onnx launcher __init__
__main__""".split()  # noqa: SIM905


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", ORDER)
def test_each_part_imports_only_those_above_it(part):
    allowed = ORDER[: ORDER.index(part) + 1]
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert paths
    for path in paths:
        for top, *rest in (name.split(".") for name in imported(path)):
            assert top not in ("torch", "torchvision"), path
            assert top != "tinygrad_cnn" or rest[0] in allowed, f"{path} imports {rest[0]}"


def test_no_file_imports_itself_by_way_of_others():
    """Imports inside functions and under TYPE_CHECKING count too."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imported(path)}
        for module, path in paths.items()
    }
    assert "tinygrad_cnn.engine.backward" in graph["tinygrad_cnn.tensors.core"]
    TopologicalSorter(graph).prepare()  # raises CycleError, with the files


def public_things():
    owners = [tg, tg.autograd, tg.autograd.functional, tg.linalg, tg.distributed, tg.cuda, tg.viz]
    owners += [tg.nn, tg.nn.functional, tg.nn.init, tg.nn.utils, tg.optim, tg.optim.lr_scheduler]
    owners += [tg.distributions, tg.testing, tg.utils.checkpoint]
    owners += [tg.utils.data, tg.vision.datasets, tg.vision.transforms, tg.vision.transforms.v2]
    owners += [tg.vision.transforms.functional, tg.vision.io, tg.vision.models, tg.vision.utils]
    for owner in [*owners, tg.vision.filters, tg.vision.tv_tensors, tg.onnx, tg.hub]:
        for name, thing in inspect.getmembers(owner):
            if not name.startswith("_"):
                yield f"{owner.__name__}.{name}", thing
                for member, _ in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                    if not member.startswith("_"):
                        yield f"{name}.{member}", getattr(thing, member, None)


def test_public_functions_classes_and_methods_have_docstrings():
    def is_ours(thing):
        code = thing.fget if isinstance(thing, property) else thing
        kind = inspect.isroutine(code) or inspect.isclass(code)
        return kind and (getattr(code, "__module__", None) or "").startswith("tinygrad_cnn")

    found = {name: thing for name, thing in public_things() if is_ours(thing)}
    assert len(found) > 1000
    assert [name for name, thing in found.items() if not inspect.getdoc(thing)] == []


def test_every_method_of_tensor_is_a_def_in_a_class():
    for name, method in inspect.getmembers(tg.Tensor, inspect.isfunction):
        source = inspect.unwrap(method)
        assert source.__qualname__.count(".") == 1 and source.__name__ != "<lambda>", name


def test_every_part_has_a_place():
    found = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert found == set(ORDER)


def test_training_and_dot_need_only_numpy_and_graphviz():
    script = """
import sys
absent = "numba PIL safetensors tqdm matplotlib pygraphviz torch scipy mpi4py cupy"
sys.modules.update(dict.fromkeys(absent.split()))
import tinygrad_cnn as tg
assert "graphviz" not in sys.modules
model = tg.nn.Sequential(tg.nn.Conv2d(1, 8, 3), tg.nn.ReLU(), tg.nn.MaxPool2d(2))
loss = model(tg.randn(32, 1, 28, 28)).mean()
loss.backward()
tg.optim.Adam(model.parameters()).step()
print(ascii(tg.viz.make_dot(loss).source))
"""
    assert "conv2d" in subprocess.check_output([sys.executable, "-c", script], text=True)
