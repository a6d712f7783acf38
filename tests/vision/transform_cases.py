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
GaussianBlur(3); v2.GaussianBlur((3, 5), 1.5); RandomGrayscale(0.6); ColorJitter(hue=0.5)
RandomApply([RandomRotation(30), Grayscale(3)], 0.9); v2.RandomChoice([Pad(1), Pad(1, 1)], [1, 2])
RandomRotation((30, 31), expand=True); Resize((9, 4), InterpolationMode.NEAREST_EXACT)
""".strip().replace("\n", "; ").split("; ")  # fmt: skip


def outcomes(lib, transforms, case):
    kinds = ["tensor"] if "Erasing" in case else ["grey", "rgb", "tensor"]
    return np.concatenate([outcome(lib, transforms, case, kind) for kind in kinds])


def outcome(lib, transforms, case, kind):
    """Two results in a row, flattened, with their shape and the random number that follows."""
    image = Image.fromarray(PIXELS[..., 0] if kind == "grey" else PIXELS)
    image = transforms.ToTensor()(image) if kind == "tensor" else image
    transform = eval(case, dict(vars(transforms)))
    lib.manual_seed(1)
    results = np.stack([np.asarray(transform(image)) for _ in range(2)])
    return np.concatenate([results.shape, results.ravel(), lib.rand(1)], dtype=np.float32)


# Calls that use `picture`, `image` (uint8) and `mask`, among the names of `transforms.v2`.
CALLS = """
[v1.TrivialAugmentWide()(picture) for _ in range(60)]
[v1.TrivialAugmentWide()(image) for _ in range(60)]
[TrivialAugmentWide(fill=1)(image / 255) for _ in range(60)]
[v1.RandAugment()(picture) for _ in range(30)]
[RandAugment(1, 20)(picture, 3) for _ in range(40)]
[RandomResizedCrop(6)(picture, mask) for _ in range(3)]
RandomCrop(9, 2, fill={Mask: 255, "others": 7})(Image(image), mask, 3)
RandomRotation(60, InterpolationMode.BILINEAR, True)({"mask": mask, "image": image / 255})
RandomAffine(30, (0.2, 0.2), (0.8, 1.2), 10)(picture, mask)
Compose([RandomHorizontalFlip(1), Pad(2), CenterCrop(9), Resize(5)])((picture, [mask, "name"]))
Compose([ColorJitter(0.5), GaussianBlur(3), RandomGrayscale(1), Grayscale()])(picture, mask)
Compose([ToImage(), ToDtype(lib.float32, True), Normalize([1], [2])])(picture, mask)
ToDtype({Mask: lib.int64, "others": None}, True)(image, mask, lib.tensor(3))
Compose([RandomVerticalFlip(1), ToPILImage()])(image, lib.tensor([1, 2]), mask)
Compose([Lambda(lambda x: x + 1, Mask), ToPureTensor()])(Image(image), mask)
[MixUp(alpha=a, num_classes=3)(lib.rand(3, 1, 2, 2), lib.tensor([0, 2, 1])) for a in (.2, 1., 4.)]
[CutMix()({"x": lib.rand(3, 1, 7, 10), "labels": lib.eye(3)}) for _ in range(4)]
""".strip().splitlines()


def called(lib, vision, call):
    """What `call` returns, as the names of its parts' classes and all their shapes and values."""
    kinds, picture = vision.tv_tensors, Image.fromarray(PIXELS)
    names = {**vars(vision.transforms.v2), "Image": kinds.Image, "Mask": kinds.Mask, "lib": lib}
    names |= {"v1": vision.transforms, "picture": picture, "mask": kinds.Mask(PIXELS[..., 0] % 4)}
    names["image"] = vision.transforms.PILToTensor()(picture)
    lib.manual_seed(1)
    parts = [*leaves(eval(call, names)), lib.rand(1)]
    arrays = [np.asarray(part) for part in parts if not isinstance(part, str)]
    classes = [f"{type(part).__name__} {np.asarray(part).dtype}" for part in parts]
    return classes, np.concatenate([[*x.shape, *x.ravel()] for x in arrays], dtype=np.float32)


def leaves(value):
    value = list(value.values()) if isinstance(value, dict) else value
    return sum(map(leaves, value), []) if isinstance(value, list | tuple) else [value]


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
    for call in CALLS:
        answers[f"classes of {call}"], answers[call] = called(torch, torchvision, call)
    np.savez_compressed(ANSWERS, **answers)
