"""Read a photo of one handwritten digit with the model that train_mnist.py saved.

A model knows only images like those it was trained on, so most of the work is to make the photo
look like MNIST: light, thick strokes on black, 20 pixels long, centred by their mass in 28×28.
"""

import argparse
import io
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from train_mnist import TRANSFORM, Net

import tinygrad_cnn as torch
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision.datasets import load_image

BLACK = 12
FAINTEST_INK = 0.1  # The least share of the paper's light that a stroke takes away.
WIDEST_STROKE = 31  # In a copy of the photo that is 120 pixels long.
STROKE_WIDTH = 0.11  # MNIST's, as a share of the digit's length.

Box = tuple[slice, slice]


def find_ink(photo: Image.Image) -> np.ndarray:
    """Return how much darker than the paper around it each pixel is, from 0 to about 1."""
    grey = ImageOps.contain(photo.convert("L"), (900, 900)).filter(ImageFilter.BoxBlur(1))
    if np.median(np.asarray(grey)) < BLACK:  # Drawn on black, as MNIST's own digits are.
        grey = ImageOps.invert(grey)
    # Spreading the light areas erases the strokes. Shrinking them back restores broad shadows.
    small = ImageOps.contain(grey, (120, 120), Image.Resampling.BOX)
    small = small.filter(ImageFilter.MaxFilter(WIDEST_STROKE))
    small = small.filter(ImageFilter.MinFilter(WIDEST_STROKE + 2))
    paper = np.asarray(small.resize(grey.size, Image.Resampling.BILINEAR)) + 1.0
    # The second term calms what lies in the dark, such as the grain of a table.
    ink = (paper - np.asarray(grey)) / (0.7 * paper + 0.3 * paper.max())
    if ink.max() < FAINTEST_INK:
        raise InputError("the photo shows no dark ink on lighter paper")
    return ink


def inside_frame(marks: np.ndarray) -> np.ndarray:
    """Erase what runs out of the picture: ruled lines, the table, the shadow of a hand."""
    # A copy at a quarter of the size fills quickly, and closes the gaps in a faint line.
    coarse = Image.fromarray(marks).convert("L").reduce(4).point(lambda share: 255 * (share > 0))
    framed = ImageOps.expand(coarse, 1, fill=255)
    ImageDraw.floodfill(framed, (0, 0), 0)
    kept = np.asarray(framed)[1:-1, 1:-1].repeat(4, axis=0).repeat(4, axis=1) > 0
    return marks & kept[: marks.shape[0], : marks.shape[1]]


def groups(marks: np.ndarray) -> Iterator[Box]:
    """Yield a box round each group of strokes that lie near each other, the densest first."""
    density = np.asarray(Image.fromarray(marks).convert("L").filter(ImageFilter.GaussianBlur(15)))
    points = np.argwhere(marks)[density[marks].argsort()]
    while len(points):
        first, last, count = points[-1], points[-1], 0
        while True:
            reach = 0.2 * (last - first).max() + 3
            near = ((points >= first - reach) & (points <= last + reach)).all(axis=1)
            if near.sum() == count:
                break
            first, last, count = points[near].min(axis=0), points[near].max(axis=0), near.sum()
        yield slice(first[0], last[0] + 1), slice(first[1], last[1] + 1)
        points = points[~near]


def cut_out_digit(ink: np.ndarray) -> np.ndarray:
    """Return the largest and darkest group of strokes, of those with the shape of a digit."""
    found = []
    for level in (0.2, 0.3, 0.45, 0.65):  # A high one parts the digit from a line that it crosses.
        marks = inside_frame(ink > level * ink.max())
        for box in islice(groups(marks), 8):
            digit, (height, width) = marks[box], marks[box].shape
            if 0.025 < height / len(ink) < 0.9 and width < 2 * height:
                darkness = np.percentile(ink[box][digit], 75)
                found.append(((height + width) * darkness**2, digit))
    if found:
        return max(found, key=lambda scored: scored[0])[1]
    marks = ink > 0.45 * ink.max()  # The digit itself reaches the frame.
    return marks[next(groups(marks))]


def thicken(marks: np.ndarray) -> Image.Image:
    """Widen a pen's thin line, which would fade to nothing at 20 pixels."""
    digit = Image.fromarray(marks)
    padded = np.pad(marks, 1)
    outline = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    width = 2.5 * marks.sum() / outline  # A line's area is its width times half its outline.
    margin = max(0, round((STROKE_WIDTH * max(digit.size) - width) / 2))
    grown = ImageOps.expand(digit.convert("L"), margin)
    for _ in range(margin):
        grown = grown.filter(ImageFilter.MaxFilter(3))
    return grown


def like_mnist(photo: Image.Image) -> Image.Image:
    """Return the digit in `photo` as MNIST would hold it."""
    digit = thicken(cut_out_digit(find_ink(photo)))
    size = [max(1, round(20 * side / max(digit.size))) for side in digit.size]
    digit = digit.resize(size, Image.Resampling.HAMMING)
    mass = np.asarray(digit, float)
    row, column = (np.average(axis, weights=mass) for axis in np.indices(mass.shape))
    canvas = Image.new("L", (28, 28))
    canvas.paste(digit, (round(14 - column), round(14 - row)))
    return canvas


def main(args: argparse.Namespace) -> None:
    if not args.model.is_file():
        raise InputError(f"there is no model at {args.model}; run train_mnist.py first")
    model = Net().eval()
    model.load_state_dict(torch.load(args.model, map_location="cpu"))
    digit = like_mnist(load_image(args.photo))
    with torch.no_grad():
        probabilities = model(TRANSFORM(digit)[None])[0].softmax(dim=0)
    (sure, next_sure), (best, next_best) = probabilities.topk(2)
    print(f"Digit: {best} ({sure:.0%}); next best {next_best} ({next_sure:.0%})")

    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / "digit_as_seen.png"
    digit.resize((280, 280), Image.Resampling.NEAREST).save(path)
    print(f"What the model saw: {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path, help="dark ink on paper, anywhere in the frame")
    parser.add_argument("--model", type=Path, default=Path("outputs/mnist_cnn.safetensors"))
    parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the picture")
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe lacks most alphabets.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(parser.parse_args())
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
