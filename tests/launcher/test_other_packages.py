"""Packages that import `torch` themselves, or look for it in `sys.modules`."""

from importlib.util import find_spec

import pytest

from tests.launcher.support import passes

MODEL = """
import torch, torchvision
from torch import nn
model = nn.Sequential(
    nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.Flatten(), nn.Linear(144, 10)
)
"""


def needs(*names):
    """Skip without importing them: here they would get the real PyTorch."""
    missing = [name for name in names if not find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


@needs("torchsummary")
def test_torchsummary(tmp_path):
    out = passes(tmp_path, MODEL + "import torchsummary\ntorchsummary.summary(model, (1, 8, 8))")
    assert "[-1, 4, 6, 6]" in out and "Total params: 1,498" in out


@needs("torchinfo")
def test_torchinfo(tmp_path):
    script = """
from torchinfo import summary
found = summary(model, (5, 1, 8, 8), dtypes=[torch.float], verbose=0)
print(found.total_params, found.total_mult_adds, 0 <= found.total_input - 5 * 64 * 4 < 100)
print(summary(nn.LazyLinear(3), verbose=0).total_params)
"""
    assert passes(tmp_path, MODEL + script) == f"1498 {5 * (40 * 36 + 8 + 1450)} True\n0\n"


@needs("tensorboardX")
def test_tensorboardx(tmp_path):
    script = """
from tensorboardX import SummaryWriter, summary
loss = model[1].weight.sum()
print(summary.scalar("loss", loss).value[0].simple_value)
print(summary.histogram("weight", model[0].weight, "auto").value[0].histo.num)
with SummaryWriter("runs") as writer:
    writer.add_scalar("the loss", loss, 1)
    writer.add_image("the batch", torchvision.utils.make_grid(torch.rand(4, 1, 8, 8)))
"""
    assert passes(tmp_path, MODEL + script) == "4.0\n36.0\n"
    (events,) = (path.read_bytes() for path in (tmp_path / "runs").iterdir())
    assert b"loss" in events and b"PNG" in events


@needs("d2l", "pandas", "requests", "IPython", "matplotlib", "scipy")
def test_d2l_trains_its_cnns(tmp_path):
    script = """
import torch
from d2l import torch as d2l
from torch import nn

class Stripes(d2l.DataModule):
    def get_dataloader(self, train):
        y = torch.arange(8) % 2
        x = torch.zeros(8, 1, 28, 28)
        x[y == 0, :, ::2] = x[y == 1, :, :, ::2] = 1
        return self.get_tensorloader([x, y], train)

torch.manual_seed(0)
data = Stripes()
data.batch_size = 8
x, y = next(iter(data.train_dataloader()))
residual = d2l.Classifier()
residual.lr = 0.001
residual.net = nn.Sequential(
    d2l.Residual(4, True, strides=2), d2l.ResNeXtBlock(4, 2, 1), nn.Flatten(), nn.LazyLinear(2)
)
for model in d2l.LeNet(lr=0.1), residual:
    model.apply_init([x], d2l.init_cnn)
    before = model.loss(model(x), y)
    d2l.Trainer(max_epochs=2, num_gpus=1).fit(model, data)
    print("learnt:", bool(model.train().loss(model(x), y) < before))
"""
    assert passes(tmp_path, script, MPLBACKEND="agg").count("learnt: True") == 2


@needs("scipy", "matplotlib")
def test_scipy_and_matplotlib_take_tensors(tmp_path):
    script = """
import torch, scipy.special, scipy.stats
from matplotlib.figure import Figure
x = torch.tensor([1.0, 3.0])
print(scipy.stats.zscore(x), scipy.special.softmax(x * 0), Figure().gca().hist(x, 2)[0])
"""
    assert passes(tmp_path, script) == "[-1.  1.] [0.5 0.5] [1. 1.]\n"


@needs("sklearn")
def test_scikit_learn_takes_tensors(tmp_path):
    script = """
import torch
from sklearn import metrics, model_selection
y = torch.tensor([0, 1, 1, 0])
print(metrics.accuracy_score(y, y * 0), model_selection.train_test_split(y, shuffle=False)[0])
"""
    assert passes(tmp_path, script) == "0.5 tensor([0, 1, 1])\n"
