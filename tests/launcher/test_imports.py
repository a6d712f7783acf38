"""`torch` and `torchvision` lead to this package's own modules, and never to PyTorch's."""

import multiprocessing
import pickle

import pytest

import tinygrad_cnn as tg
from tests.launcher.support import NOTICE, launch, passes, python, write
from tinygrad_cnn.launcher.imports import MOVED
from tinygrad_cnn.launcher.torch_names import Version


@pytest.fixture
def folder(tmp_path):
    """A place where another `torch` and `torchvision` are installed, each with a submodule."""
    for name in ("torch/__init__", "torch/fx", "torchvision/__init__", "torchvision/ops"):
        write(tmp_path / f"site/{name}.py", "other = True")
    return tmp_path


def test_every_form_of_import_gives_the_same_objects(folder):
    script = """
import torch.backends.cudnn as cudnn
import torch.nn.functional as F
import torch.nn.parallel, torch.utils.data.sampler, torch.cuda
from torch.nn.modules import Conv2d, flatten
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.utils import _pair
from torch.nn.parameter import Parameter
from torch.optim.lr_scheduler import *
from torchvision.models import resnet
from torchvision.transforms import v2
import torchvision.transforms.v2.functional as TF
import importlib.util, subprocess, sys, tinygrad_cnn as tg, torchvision

assert torch is tg and torchvision is tg.vision and cudnn is tg.backends.cudnn
assert F is tg.nn.functional and v2 is tg.vision.transforms.v2 and TF is v2.functional
assert Conv2d is tg.nn.Conv2d and flatten.Flatten is tg.nn.Flatten and Parameter is tg.nn.Parameter
assert StepLR is tg.optim.lr_scheduler.StepLR and resnet.resnet18 is tg.vision.models.resnet18
assert issubclass(tg.nn.BatchNorm2d, _BatchNorm) and _pair(3) == _pair([3, 3]) == (3, 3)
assert F.__spec__.name == F.__name__ == "tinygrad_cnn.nn.functional"
assert importlib.util.find_spec("torch") and importlib.util.find_spec("torch.jit")
assert "tinygrad_cnn.viz" not in sys.modules
subprocess.run([sys.executable, "-c", "import torch; print(torch.other)"])
"""
    assert passes(folder, script) == "True\n"


def test_moved_modules_hold_what_pytorchs_do(folder):
    names = """no_grad Variable Categorical kl_divergence Multinomial Normal
    Flatten Unfold InstanceNorm2d ZeroPad2d PixelShuffle Embedding
    Upsample clip_grad_norm_ Adadelta Adagrad AdamW RMSprop manual_seed RemovableHandle
    VisionDataset Compose resize"""
    pairs = zip(MOVED, names.split(), strict=True)
    passes(folder, "\n".join(f"from {module} import {name}" for module, name in pairs))


def test_what_is_missing_says_so(folder):
    script = """
import importlib, torch
for name in ["torch.fx", "torch.cuda.amp", "torch.jit.frontend", "torchvision.ops"]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        print(error.name == name and "tinygrad_cnn stands in" in str(error))
for use in ["nn.MultiheadAttention(4, 2)", "jit.ScriptModule()", "jit.script", "nn.LSTM",
            "ones(1, dtype=torch.bfloat16)", "ones(1).to(torch.bfloat16)"]:
    try:
        eval("torch." + use)
    except (NotImplementedError, AttributeError, TypeError) as error:
        print("tinygrad_cnn" in str(error))
import torch.nn.modules.rnn
"""
    write(folder / "train.py", script)
    code, out, err = launch(folder, "train.py")
    assert (code, out.split()) == (1, ["True"] * 10)
    assert err.count("  File ") == 1 and "No module named 'torch.nn.modules.rnn'" in err


def test_versions_are_ordered_by_their_numbers():
    version = Version("2.13.0+tinygrad.cnn.0.1.0")
    assert version > "2.9" and version > (1, 12) and version >= "2.13.0" and version > "2.4.0a0"
    assert version < "2.13.1" and version <= "2.13" and version < "10" and not version < "2.13"


def test_what_is_saved_under_the_launcher_opens_without_it(folder):
    script = """
import pathlib, pickle, torch, torchvision
assert torch.__version__ > "2.9" and torch.version.cuda is None
print(torch.__version__, torchvision.__version__)
things = [torch.ones(2), torch.nn.Linear(1, 1).weight]
torch.save([*things, torch.__version__], "saved.pt")
pathlib.Path("pickled").write_bytes(pickle.dumps(things))
try:
    torch.nn.Sequential(things[0])
except TypeError as error:
    assert "PyTorch" not in str(error)
"""
    versions = passes(folder, script).split()
    assert versions == [f"{start}+tinygrad.cnn.{tg.__version__}" for start in ("2.13.0", "0.28.0")]
    *saved, version = tg.load(folder / "saved.pt")
    assert version == versions[0]
    for things in (saved, pickle.loads((folder / "pickled").read_bytes())):
        assert [type(thing) for thing in things] == [tg.Tensor, tg.nn.Parameter]
        assert things[0].tolist() == [1, 1]


def test_pytorchs_checkpoints_open(tmp_path, torch):
    torch.save([torch.nn.Parameter(torch.ones(2)), torch.__version__], tmp_path / "real.pt")
    out = passes(tmp_path, "import torch\nw, v = torch.load('real.pt')\nprint(w.tolist(), v)")
    assert out == f"[1.0, 1.0] {torch.__version__}\n"


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_get_this_package_too(folder, method):
    script = """
import multiprocessing, sys, torch
from concurrent.futures import ProcessPoolExecutor

class Net(torch.nn.Linear): pass

def work(size):
    return torch.__name__, Net(size, 1)

if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[1])) as pool:
        name, net = pool.submit(work, 3).result()
    print(name, type(net) is Net, net.in_features)
"""
    assert passes(folder, script, method) == "tinygrad_cnn True 3\n"


LINE = "import tinygrad_cnn; tinygrad_cnn.use_as_torch()\n"


def test_the_notebook_line_may_run_twice(folder):
    show = "import torch; print(torch.__version__, torch is tinygrad_cnn)\n"
    code, out, err = python(folder, "-c", (LINE + show) * 2)
    assert (code, err) == (0, NOTICE)
    assert out == f"2.13.0+tinygrad.cnn.{tg.__version__} True\n" * 2


@pytest.mark.parametrize("name", ["torch", "torchvision"])
def test_the_notebook_line_comes_too_late(folder, name):
    code, _, err = python(folder, "-c", f"import {name}\n{LINE}")
    assert code == 1 and f"the real {name} is already imported" in err and NOTICE not in err
