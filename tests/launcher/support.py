"""The launcher changes its whole process, so each test starts a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import tinygrad_cnn as tg

ROOT = str(Path(tg.__file__).parent.parent)
NOTICE = "tinygrad_cnn stands in for torch and torchvision in this process.\n"


def python(folder, *arguments, **variables):
    """(exit code, stdout, stderr). Without `variables`, output is cp1252, as in a Windows pipe."""
    path = os.pathsep.join([ROOT, str(Path(folder, "site"))])
    env = {**os.environ, "PYTHONPATH": path, "PYTHONIOENCODING": "cp1252", **variables}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=env,
        input="typed\n",
        capture_output=True,
        encoding=env["PYTHONIOENCODING"],
    )
    return done.returncode, done.stdout, done.stderr


def launch(folder, *arguments, **variables):
    return python(folder, "-m", "tinygrad_cnn", *arguments, **variables)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def passes(folder, script, *arguments, **variables):
    """What `script` prints under the launcher, where it must end without an error."""
    write(folder / "train.py", script)
    code, out, err = launch(folder, "train.py", *arguments, **variables)
    assert code == 0, err
    assert err.count(NOTICE) == 1
    return out
