import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.viz.support import needs_graphviz

ROOT = Path(__file__).parents[2]


@needs_graphviz
@pytest.mark.parametrize(
    "name", ["trace_scalar", "trace_two_layers", "trace_convolution", "trace_lenet"]
)
def test_the_example_draws_its_pictures_and_its_check_agrees(name, tmp_path):
    settings = {"PYTHONPATH": str(ROOT), "TINYGRAD_CNN_KERNELS": "numpy"}
    settings["PYTHONIOENCODING"] = "cp1252"  # as in a pipe on Windows
    command = [sys.executable, ROOT / "examples" / f"{name}.py", "--out", tmp_path]
    printed = subprocess.check_output(command, env=os.environ | settings, encoding="cp1252")
    assert "which agrees" in printed and "Diagnosis" not in printed
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / f"{name}.html").read_text("utf-8")
