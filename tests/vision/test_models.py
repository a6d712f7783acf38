"""Each network is torchvision's: its keys, its logits, its random start and its weights' facts."""

import copy
import json
import pickle

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.vision import model_cases as cases
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import models

ANSWERS = json.loads(cases.ANSWERS.read_text())


@pytest.mark.parametrize("name", models.list_models())
def test_the_same_weights_give_torchvisions_logits(name, monkeypatch):
    for start in ("reset_affine_", "kaiming_normal_", "normal_"):  # VGG's take seconds to draw.
        monkeypatch.setattr(nn.init, start, lambda *args, **options: None)
    found, expected = cases.with_given_weights(tg, models.get_model(name)), ANSWERS[name]
    assert (found["keys"], found["text"]) == (expected["keys"], expected["text"])
    first, second = np.split(np.array(expected["logits"]), 2)
    assert abs(first - second).max() > 0.02  # The image counts.
    np.testing.assert_allclose(found["logits"], expected["logits"], rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("name", cases.SEEDED)
def test_a_seed_gives_torchvisions_training_step(name):
    found = cases.from_a_seed(tg, getattr(models, name))
    np.testing.assert_allclose(found[:-1], ANSWERS[f"seeded {name}"][:-1], atol=1e-3)
    assert found[-1] == pytest.approx(ANSWERS[f"seeded {name}"][-1], rel=0.02)


@pytest.mark.parametrize("name", models.list_models())
def test_the_weights_are_described_as_in_torchvision(name):
    for weights in models.get_model_weights(name):
        assert cases.facts(weights) == ANSWERS[str(weights)]
        assert models.get_weight(str(weights)) is weights
        assert pickle.loads(pickle.dumps(weights)) is copy.deepcopy(weights) is weights


def test_the_preparation_of_an_image():
    found = cases.prepared(tg, models, Image.fromarray)
    np.testing.assert_allclose(found, ANSWERS["prepared"], atol=1e-5)


def test_a_resnet_of_ones_own():
    class Narrow(models.ResNet):
        def _make_layer(self, block, planes, blocks, stride=1):
            return super()._make_layer(block, planes, 1, stride)

    def groups(channels):
        return nn.GroupNorm(2, channels)

    model = Narrow(models.Bottleneck, [9] * 4, 5, zero_init_residual=True, norm_layer=groups)
    assert len(model.layer3) == 1 and not model.layer3[0].bn3.weight.any()
    assert model(tg.ones(1, 3, 8, 8)).shape == (1, 5)


def test_an_unknown_name_lists_the_networks():
    with pytest.raises(InputError, match="resnet101"):
        models.get_model("vit_b_16")
