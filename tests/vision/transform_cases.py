"""The transforms that are compared with torchvision's, whose answers are in `torchvision.npz`.

To renew that file, where torchvision is installed: python -m tests.vision.transform_cases
"""

from pathlib import Path

import numpy as np
from PIL import Image

ANSWERS = Path(__file__).with_name("torchvision.npz")
PIXELS = (np.arange(7 * 10 * 3).reshape(7, 10, 3) ** 2 % 251).astype(np.uint8)

# Each is evaluated among the names of a library's `transforms` module.
CASES = """
Resize(4); Resize((9, 5)); Resize(4, max_size=5); Resize(4, InterpolationMode.NEAREST)
Resize((9, 5), InterpolationMode.BICUBIC); Resize(4, antialias=False)
CenterCrop(4); CenterCrop((10, 5)); Pad(1); Pad((1, 2), fill=1); Pad((-1, 2, 1, -2))
Pad((1, 2, 0, 3), padding_mode="edge"); Pad(2, padding_mode="reflect")
Pad((2, 1), padding_mode="symmetric"); Grayscale(); Grayscale(3)
RandomCrop(4); RandomCrop((7, 4)); v2.RandomCrop((7, 4)); RandomCrop(6, padding=2)
RandomCrop((9, 4), pad_if_needed=True); RandomHorizontalFlip(); RandomVerticalFlip(0.6)
v2.RandomCrop((12, 4), (1, 2), True, padding_mode="reflect")
Resize((23, 7), InterpolationMode.NEAREST)
RandomResizedCrop(4); RandomResizedCrop(4, (2, 3), (3, 4))
RandomRotation(40); RandomRotation((10, 170), InterpolationMode.BILINEAR, center=(2, 3), fill=1)
Compose([ColorJitter(0.4, (0.5, 0.9), 1.5, 0.3), ColorJitter(contrast=0.5)])
RandomErasing(0.8, value=(1, 2, 3)); RandomErasing(1, value="random")
RandomAffine(20, (0.2, 0.3), (0.8, 1.2), 10)
RandomAffine(0, shear=(-5, 5, -20, 20), interpolation=InterpolationMode.BILINEAR)
""".strip().replace("\n", "; ").split("; ")  # fmt: skip


def outcomes(lib, transforms, case):
    kinds = ["tensor"] if "Erasing" in case else ["grey", "rgb", "tensor"]
    kinds = kinds[:2] if "Jitter" in case else kinds
    return np.concatenate([outcome(lib, transforms, case, kind) for kind in kinds])


def outcome(lib, transforms, case, kind):
    """Two results in a row, flattened, with their shape and the random number that follows."""
    image = Image.fromarray(PIXELS[..., 0] if kind == "grey" else PIXELS)
    image = transforms.ToTensor()(image) if kind == "tensor" else image
    transform = eval(case, dict(vars(transforms)))
    lib.manual_seed(1)
    results = np.stack([np.asarray(transform(image)) for _ in range(2)])
    return np.concatenate([results.shape, results.ravel(), lib.rand(1)], dtype=np.float32)


GRIDS = [{}, {"nrow": 2, "padding": 1, "pad_value": 0.5}, {"normalize": True}]
GRIDS += [{"normalize": True, "scale_each": True}, {"normalize": True, "value_range": (0, 0.5)}]


def grid(lib, utils, options):
    return utils.make_grid(lib.tensor(PIXELS[:3, None, :2] / 255), **options).numpy()


if __name__ == "__main__":
    import torch
    import torchvision.transforms.v2

    answers = {str(options): grid(torch, torchvision.utils, options) for options in GRIDS}
    for case in CASES:
        answers[case] = outcomes(torch, torchvision.transforms, case)
    np.savez_compressed(ANSWERS, **answers)
