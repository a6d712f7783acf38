"""ResNet-18 has the published size and key names, and computes what those keys mean."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.vision import models


@pytest.fixture(scope="module")
def model():
    tg.manual_seed(0)
    return models.resnet18()


def test_size_and_key_names(model):
    state = model.state_dict()
    assert sum(p.numel() for p in model.parameters()) == 11_689_512
    assert len(state) == 122
    assert list(state)[:3] == ["conv1.weight", "bn1.weight", "bn1.bias"]
    assert state["layer2.0.downsample.0.weight"].shape == (128, 64, 1, 1)
    assert state["layer4.1.bn2.running_var"].shape == (512,)
    assert state["fc.weight"].shape == (1000, 512)


def test_logits_match_the_same_weights_under_pytorch(torch, model):
    x = tg.randn(2, 3, 64, 48)
    with tg.no_grad():
        model.train()(x)  # so that the running statistics are not the trivial ones
        logits = model.eval()(x)

    F, w = torch.nn.functional, {k: torch.tensor(v.numpy()) for k, v in model.state_dict().items()}

    def unit(x, conv, norm, stride):
        weight = w[f"{conv}.weight"]
        x = F.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(w[f"{norm}.{part}"] for part in parts))

    y = F.max_pool2d(unit(torch.tensor(x.numpy()), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{i}." for stage in range(1, 5) for i in range(2)):
        stride = 2 if block + "downsample.0.weight" in w else 1
        change = unit(y, block + "conv1", block + "bn1", stride).relu()
        if stride == 2:
            y = unit(y, block + "downsample.0", block + "downsample.1", stride)
        y = (y + unit(change, block + "conv2", block + "bn2", 1)).relu()
    expected = F.linear(y.mean((2, 3)), w["fc.weight"], w["fc.bias"])
    np.testing.assert_allclose(logits.numpy(), expected.numpy(), atol=1e-3)
