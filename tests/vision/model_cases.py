"""What is compared with torchvision's networks. To record its answers, install it and run

python -m tests.vision.model_cases
"""

import hashlib
import json
import math
import zlib
from pathlib import Path

import numpy as np

from tinygrad_cnn.vision import models as ours

ANSWERS = Path(__file__).with_name("torchvision_models.json")
SEEDED = ["resnet18", "densenet121", "mobilenet_v2", "efficientnet_b0"]
NOISE = np.random.RandomState(0).standard_normal(100_003).astype(np.float32)  # a prime


def noise(name, shape):
    return np.resize(np.roll(NOISE, zlib.crc32(name.encode()) % len(NOISE)), shape)


def digest(thing):
    return hashlib.sha256(str(thing).encode()).hexdigest()[:16]


def numbers(tensor):
    return [float(f"{n:.6g}") for n in tensor.detach().numpy().ravel()]


def with_given_weights(torch, model):
    """The keys, the printed layers, and some logits. Each key's numbers follow from its name."""
    state = model.state_dict()
    for key, tensor in state.items():
        flat = tensor.numpy().reshape(-1)
        pattern = noise(key, min(len(flat), len(NOISE)))
        if tensor.ndim > 1:
            pattern *= math.sqrt(2 * len(tensor) / len(flat))
        elif tensor.ndim:  # A small last scale keeps a deep ResNet from magnifying rounding errors.
            pattern = 0.1 * pattern + (key.endswith("weight") and "bn3" not in key)
        for start in range(0, len(flat), len(NOISE)):
            flat[start : start + len(NOISE)] = pattern[: len(flat) - start]
    keys, text = [(key, *value.shape) for key, value in state.items()], str(model)

    norms = [layer for layer in model.eval().modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    images = torch.tensor(noise("images", (2, 3, 64, 75)))
    with torch.no_grad():
        for layer in norms:  # Real statistics, so that the image still counts in the last layer.
            layer.train().momentum = 1.0
        if norms:
            model(images)
        logits = model.eval()(images)
    return {"keys": digest(keys), "text": digest(text), "logits": numbers(logits[:, ::125])}


def from_a_seed(torch, make):
    """A new network's logits in training mode, and a gradient. Dropout's masks would differ."""
    torch.manual_seed(0)
    model = make(num_classes=3)
    for layer in model.modules():
        layer.train(not isinstance(layer, torch.nn.Dropout))
    logits = model(torch.tensor(noise("images", (4, 3, 64, 64))))
    logits.square().sum().backward()
    return numbers(logits) + numbers(next(model.parameters()).grad.norm())


def facts(weights):
    """All that a user reads from one member of a `*_Weights`."""
    preset = weights.transforms()
    return [
        weights.url,
        weights is type(weights).DEFAULT,
        weights.meta["_metrics"],
        digest(weights.meta["categories"]),
        *(preset.resize_size, preset.crop_size, preset.mean, preset.std),
        preset.interpolation.value,
    ]


def prepared(torch, models, as_picture):
    """Some pixels after a preset, for a picture and for a batch of bytes."""
    pixels = (noise("photo", (300, 411, 3)) * 50 + 128).clip(0, 255).astype(np.uint8)
    preset = models.EfficientNet_B1_Weights.IMAGENET1K_V1.transforms()
    batch = torch.tensor(pixels).permute(2, 0, 1)[None]
    return [numbers(preset(image)[..., ::119, ::119]) for image in (as_picture(pixels), batch)]


if __name__ == "__main__":
    import torch
    from PIL import Image
    from torchvision import models

    names = ours.list_models()
    published = [str(weights) for name in names for weights in ours.get_model_weights(name)]
    answers = {
        **{name: with_given_weights(torch, models.get_model(name)) for name in names},
        **{f"seeded {name}": from_a_seed(torch, getattr(models, name)) for name in SEEDED},
        **{name: facts(models.get_weight(name)) for name in published},
        "prepared": prepared(torch, models, Image.fromarray),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
