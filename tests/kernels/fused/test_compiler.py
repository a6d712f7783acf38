"""The disk cache, tried on a copy of the package with a small kernel added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_cnn

HELPER = """
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
@inlined
def offset():
    return {}
"""
KERNEL = """
from tinygrad_cnn.kernels.fused.runtime.compiler import compiled
from tinygrad_cnn.kernels.fused.helper import offset
@compiled
def shifted(x):
    return x + offset()
"""


@pytest.fixture
def fused(tmp_path):
    source, ignore = Path(tinygrad_cnn.__file__).parent, shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(source, tmp_path / source.name, ignore=ignore, copy_function=shutil.copy)
    folder = copy / "kernels/fused"
    (folder / "helper.py").write_text(HELPER.format(10))
    (folder / "trial.py").write_text(KERNEL)
    return folder


def run(root):
    """Return the kernel's results for two signatures, and the lines written to stderr."""
    script = "from tinygrad_cnn.kernels.fused.trial import shifted; print(shifted(1), shifted(.5))"
    environment = os.environ | {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "home")}
    environment.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=root, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr.splitlines()


DAMAGES = [
    lambda content: b"",
    lambda content: content[:-100],
    lambda content: content[:1024] + bytes(2048) + content[3072:],
]


def test_it_compiles_once_and_again_when_a_helper_changes_or_a_file_is_damaged(fused, tmp_path):
    results, (message,) = run(tmp_path)
    assert results == "11 10.5" and "compiling" in message
    for damage in DAMAGES:
        for path in fused.glob("__pycache__/*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert run(tmp_path) == ("11 10.5", [message])
    assert run(tmp_path) == ("11 10.5", [])
    (fused / "helper.py").write_text(HELPER.format(200))
    assert run(tmp_path) == ("201 200.5", [message])


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_works(fused, tmp_path, home_is_writable):
    # Permissions do not stop root, but a file where the folder should be stops anybody.
    (fused / "__pycache__").touch()
    if not home_is_writable:
        (tmp_path / "home").touch()
    assert run(tmp_path)[0] == "11 10.5"
    in_home = home_is_writable and sys.platform != "win32"  # There, HOME does not move the cache.
    assert len(list(tmp_path.rglob("*.nbc"))) == (2 if in_home else 0)
