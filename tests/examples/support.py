"""Runs an example in the test's own process, which has already loaded the package."""

import contextlib
import io
import runpy
import sys
from pathlib import Path

import pytest

from tinygrad_cnn.vision import datasets

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, *arguments):
    """Run a script as `python script arguments` would, and return what it prints."""
    out = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)  # A pipe on Windows.
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out):
        patch.setattr(sys, "argv", [str(script), *map(str, arguments)])
        patch.setattr(sys, "path", [str(script.parent), *sys.path])
        for dataset in (datasets.MNIST, datasets.FashionMNIST):
            patch.setattr(dataset, "mirrors", [])
        runpy.run_path(str(script), run_name="__main__")
    return out.buffer.getvalue().decode("cp1252")
