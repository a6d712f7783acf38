"""The code in docs/project.md runs, for one epoch, on a few drawn photos and random weights."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from tinygrad_cnn.vision import models

PAGE = (Path(__file__).parents[2] / "docs/project.md").read_text(encoding="utf-8")
PARTS = re.split(r"\n## (?=Segmentation|Style transfer)", PAGE)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "resnet18", lambda weights=None, **options: small(**options))
    stack = SimpleNamespace(features=models.vgg._features([2, 2, 3, 3, 3], batch_norm=False))
    monkeypatch.setattr(models, "vgg16", lambda weights: stack)

    def small(**options):
        return models.ResNet(models.BasicBlock, [1] * 4, **options)

    def run(part, *files):
        for number, name in enumerate(files):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            mask = Image.linear_gradient("L").resize((60, 50)).point(lambda n: n // 86)
            (mask if "mask" in name else Image.new("RGB", mask.size, 40 * number)).save(name)
        code = "".join(re.findall(r"```py\n(.*?)```", PARTS[part], re.DOTALL))
        exec(re.sub(r"in range\(\d+\):", "in range(1):", code), names := {})
        return SimpleNamespace(**names)

    return run


def test_fine_tuning_and_export(run):
    pytest.importorskip("onnxruntime")
    made = run(0, *(f"photos/{name}/{i}.jpg" for name in "ab" for i in "123"))
    assert made.classes == ["a", "b"]
    assert abs(made.logits - made.model(made.batch).detach().numpy()).max() < 1e-4


def test_style_transfer(run):
    made = run(2, "photo.jpg", "painting.jpg")
    assert Path("styled.png").exists() and not made.image.equal(made.photo)


def test_segmentation(run):
    made = run(1, *(name for i in "123" for name in (f"images/{i}.jpg", f"masks/{i}.png")))
    assert made.counts.sum() == 128**2 and made.counts.sum(axis=1).all()
