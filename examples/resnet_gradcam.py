"""Classify a photo with a pretrained ResNet-18, and show where it looked with Grad-CAM."""

import argparse
import sys
from pathlib import Path

from tinygrad_cnn import viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import datasets, models

WEIGHTS = models.ResNet18_Weights.DEFAULT
CLASSES = WEIGHTS.meta["categories"]


def label_of(text: str) -> int:
    """The number of a class that is given by its number or its name."""
    if text in CLASSES:
        return CLASSES.index(text)
    if text.isdecimal():
        return int(text)
    near = [name for name in CLASSES if text.lower() in name.lower()]
    raise argparse.ArgumentTypeError(f"no class is called {text!r}; those with that word: {near}")


def main(args: argparse.Namespace) -> None:
    image = WEIGHTS.transforms()(datasets.load_image(args.photo))
    model = models.resnet18(weights=args.weights or WEIGHTS).eval()

    probabilities, labels = model(image[None])[0].softmax(dim=0).topk(5)
    for probability, label in zip(probabilities.tolist(), labels.tolist(), strict=True):
        print(f"{probability:6.1%}  class {label:<3}  {CLASSES[label]}")

    evidence = viz.grad_cam(model, image, "layer4", args.label, classes=CLASSES)
    print(f"{evidence}: {evidence.save(args.out / 'grad_cam.png')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--weights", type=Path, help="a ResNet-18 state dict (default: download)")
    parser.add_argument("--label", type=label_of, help="the class to explain: a name or 0 to 999")
    parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the picture")
    try:
        main(parser.parse_args())
    except (InputError, OSError, ImportError, datasets.DownloadError) as error:
        sys.exit(f"error: {error}")
