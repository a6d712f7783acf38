"""What the course's lessons share: their options, data, pictures and exercises.

It is in the package so that a notebook needs no other file.
"""

import argparse
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import cbook
from matplotlib.figure import Figure
from PIL import Image

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.vision import datasets, transforms
from tinygrad_cnn.viz.rendering import encoded, write

# Okabe and Ito's colours, which every kind of colour vision tells apart.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
BLACK, GREY = "#000000", "#777777"

matplotlib.rc("font", size=10)
matplotlib.rc("axes", titlesize=11)
matplotlib.rc("axes.spines", top=False, right=False)
matplotlib.rc("figure.constrained_layout", h_pad=0.08, w_pad=0.08)
matplotlib.rc("legend", frameon=False)


_options = argparse.Namespace(out=Path("outputs"))


def _in_notebook() -> bool:
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)() is not None


def start(**defaults: int | None) -> argparse.Namespace:
    """Seed the lesson, and return its options. A script also reads them from its command line."""
    T.manual_seed(0)
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, default="outputs", help="the folder for the pictures")
    for name, default in defaults.items():
        kind, about = (str, "a path") if default is None else (int, f"default: {default}")
        parser.add_argument(f"--{name}", type=kind, default=default, help=about)
    options = parser.parse_args([] if _in_notebook() else None)
    _options.out = options.out
    return options


def exercise(hint: str) -> Callable[[Callable[[], None]], None]:
    """Run the decorated test at once, and say how it went. A failure does not stop the lesson."""

    def run(test: Callable[[], None]) -> None:
        try:
            test()
        except NotImplementedError as error:
            name = traceback.extract_tb(error.__traceback__)[-1].name
            verdict = f"Not done yet. Put your code in place of the `raise` in {name}, and run it."
        except AssertionError as error:
            verdict = f"Not yet. {error}\nHint: {hint}"
        except Exception as error:
            lines = _own_lines(error, test)
            verdict = f"Not yet. It stopped in\n{lines}with {error!r}\nHint: {hint}"
        else:
            verdict = "Right!"
        print(legible(verdict))

    return run


def _own_lines(error: Exception, test: Callable[[], None]) -> str:
    """The first of the lesson's own lines that led to `error`."""
    calls = traceback.walk_tb(error.__traceback__)
    own = traceback.StackSummary.extract(c for c in calls if c[0].f_globals is test.__globals__)
    return "".join(f"  {frame.name}: {frame.line}\n" for frame in own[:5])


def expect(name: str, got: Any, want: Any) -> None:
    """Fail an exercise, with both values, unless `got` has the shape and the numbers of `want`."""
    assert got is not None, f"{name} has no value. Is a `return` missing?"
    got, want = (np.asarray(v.detach() if isinstance(v, T.Tensor) else v) for v in (got, want))
    assert got.shape == want.shape, f"{name} has shape {got.shape}, but should have {want.shape}."
    close = np.isclose(got, want, rtol=1e-4, atol=1e-4)
    if want.size > 24:  # too many to read, so show the first that differs
        index = np.unravel_index(close.argmin(), close.shape)
        name, got, want = f"{name} at [{', '.join(map(str, index))}]", got[index], want[index]
    with np.printoptions(precision=4):
        gap = "\n" if want.ndim > 1 else " "
        words = f"{name} is{gap}{got!s}{gap}but should be{gap}{want!s}"
    assert close.all(), words


def expect_right(report: Any, case: str = "") -> None:
    """Fail an exercise unless `viz.check` finds every gradient right. A notebook draws why."""
    if report.wrong and _in_notebook():
        sys.modules["IPython.display"].display(report)
    assert not report.wrong, f"With {case}:\n{report}" if case else str(report)
    missing = ", ".join(v.name for v in report.verdicts if v.status != "right")
    assert not missing, f"There is no gradient to check for {missing}. Look at your `return`."


def load_photo(path: str | None, longest: int) -> T.Tensor:
    """A photo as (3, H, W) from 0 to 1, scaled so that its longer side is `longest`."""
    image = datasets.load_image(path or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    width, height = (max(16, side * longest // max(image.size)) for side in image.size)
    return transforms.ToTensor()(image.resize((width, height), Image.Resampling.LANCZOS))


def load_digits(root: str | None, count: int) -> tuple[T.Tensor, T.Tensor]:
    """MNIST's first training images, (count, 1, 28, 28) from 0 to 1, and their labels."""
    digits = datasets.MNIST(root) if root else datasets.MNISTSample()
    return digits.data[:count, None] / 255, digits.targets[:count]


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, of a size in inches."""
    return Figure((width, height), dpi=100, layout="constrained")


def draw_image(axes: Any, image: T.Tensor, title: str, **look: Any) -> None:
    """A grey image in a thin frame."""
    axes.imshow(image.detach().numpy(), **({"cmap": "gray", "interpolation": "nearest"} | look))
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="0.7")


def draw_numbers(axes: Any, table: T.Tensor, title: str, **look: Any) -> None:
    """A small matrix as a grid of tinted cells, each with its number."""
    values = table.detach().numpy()
    cells = axes.pcolormesh(values, edgecolors="white", **({"cmap": "Blues", "vmin": 0} | look))
    for (row, column), value in np.ndenumerate(values):
        dark = np.dot(cells.to_rgba(value)[:3], [0.3, 0.6, 0.1]) < 0.5
        text = f"{round(float(value), 2) + 0:g}".replace("-", "−")
        ink = "white" if dark else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink)
    axes.set(title=title, xticks=[], yticks=[], ylim=(len(values), 0), aspect=1, frame_on=False)


def show(picture: Any, name: str) -> None:
    """Display a figure, or anything of `viz`, in a notebook. A script writes lesson_<name>.png."""
    png = encoded(picture, "png") if isinstance(picture, Figure) else None
    if _in_notebook():
        notebook = sys.modules["IPython.display"]
        notebook.display(notebook.Image(png) if png else picture)
        return
    path = _options.out / f"lesson_{name}.png"
    path = write(path, png) if png else picture.save(path)
    if path.suffix == ".png" and path.stat().st_size > 150_000:  # cut it down to 256 colours
        with Image.open(path) as large:
            smaller = large.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        smaller.save(path, optimize=True)
    print(f"Wrote {path}")
