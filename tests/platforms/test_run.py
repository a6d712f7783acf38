"""`run`, on a copy with stand-ins for pip and the example, so that nothing is downloaded."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[2] / "run"
FILES = {
    "pyproject.toml": "",
    "setup.py": "",
    "examples/train_mnist.py": "import sys; print(ascii([sys.prefix, *sys.argv[1:]])); sys.exit(7)",
    "stand-ins/pytest.py": "",
    "stand-ins/pip.py": """
import os, signal, sys, time
if "install" in sys.argv:
    print("pip installs", sys.argv[-1])
    if "STOP" in os.environ:
        os.kill(os.getppid(), getattr(signal, os.environ["STOP"]))
        time.sleep(0.5)
    sys.exit(os.environ.get("FAIL"))
""",
    "stand-ins/sitecustomize.py": """
import os, signal, sys, venv
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
venv.EnvBuilder._setup_pip = lambda *args: None
if os.path.basename(sys.executable) == os.environ.get("OLD"):
    sys.version_info, sys.version = (3, 9, 6), "3.9.6"
""",
}
posix = pytest.mark.skipif(os.name == "nt", reason="needs signals and symbolic links")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my café [1]"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "run").write_bytes(RUN.read_bytes().replace(b"\n", b"\r\n"))
    return folder


def run(project, *arguments, python=sys.executable, **variables):
    variables = {"VENV": "", "PYTHONPATH": str(project / "stand-ins"), **variables}
    return subprocess.run(
        [python, project / "run", *arguments],
        cwd=project.parent,
        env=os.environ | variables,
        input="",
        capture_output=True,
        errors="replace",
    )


def test_it_installs_once_and_passes_on_the_options_and_the_exit_status(project):
    first, second = (run(project, "mnist", "--data", "a b", "é") for _ in range(2))
    assert first.stdout == "pip installs .[viz]\n" + second.stdout
    assert ast.literal_eval(second.stdout) == [str(project / ".venv"), "--data", "a b", "é"]
    assert first.returncode == second.returncode == 7
    assert run(project, "test").stdout == "pip installs .[dev]\n"
    assert "pip installs" not in run(project, "mnist").stdout
    (project / "setup.py").write_text("# a new dependency")
    assert "pip installs" in run(project, "mnist").stdout


def test_venv_may_name_an_empty_folder_by_a_relative_path(project):
    (project.parent / "mine").mkdir()
    assert run(project, "test", VENV="mine").returncode == 0
    assert (project.parent / "mine" / "pyvenv.cfg").exists() and not (project / ".venv").exists()


@pytest.mark.parametrize("arguments", [[], ["train"]])
def test_usage(project, arguments):
    done = run(project, *arguments)
    assert done.returncode == 2 and "./run mnist" in done.stderr


@pytest.mark.parametrize(
    "trouble",
    [
        {"FAIL": "no network"},
        *(pytest.param({"STOP": name}, marks=posix) for name in ("SIGINT", "SIGTERM")),
    ],
    ids=str,
)
def test_a_first_install_that_does_not_finish_leaves_nothing(project, trouble):
    done = run(project, "mnist", **trouble)
    assert done.returncode == 1 and "again" in done.stderr and "Traceback" not in done.stderr
    assert not (project / ".venv").exists()


@posix
def test_an_install_that_was_killed_is_done_again(project):
    run(project, "mnist", STOP="SIGKILL")
    assert "pip installs" in run(project, "mnist").stdout


def test_a_later_failure_keeps_the_environment(project):
    run(project, "mnist")
    assert run(project, "test", FAIL="no network").returncode == 1
    assert (project / ".venv" / "pyvenv.cfg").exists()
    assert "pip installs" in run(project, "test").stdout


def test_only_the_projects_own_broken_environment_is_replaced(project):
    for name in (".venv", "mine"):
        (project / name).mkdir()
        (project / name / "pyvenv.cfg").write_text("home = gone")
    assert "set VENV" in run(project, "mnist", VENV=str(project / "mine")).stderr
    assert (project / "mine" / "pyvenv.cfg").read_text() == "home = gone"
    assert run(project, "mnist").returncode == 7


@posix
def test_an_old_python_uses_a_newer_one_or_says_what_is_needed(project, tmp_path):
    newer = os.path.realpath(sys.executable)
    (old := tmp_path / "old").symlink_to(newer)
    done = run(project, "mnist", python=old, OLD="old", PATH=str(tmp_path))
    assert "needs Python 3.11 or later, but this is Python 3.9.6" in done.stderr
    assert not (project / ".venv").exists()
    (tmp_path / "python3.12").symlink_to(newer)
    assert run(project, "mnist", python=old, OLD="old", PATH=str(tmp_path)).returncode == 7


def test_python_3_6_can_read_it():
    assert ast.parse(RUN.read_text(), feature_version=(3, 6)).body
