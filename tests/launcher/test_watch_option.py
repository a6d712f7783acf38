"""`--watch` ends with one report and one page, however the script ends."""

import pytest

from tests.launcher.support import NOTICE, launch, write

TRAINING = """
import os, signal, sys, torch
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.ones(4, 2)).square().mean().backward()
    optimizer.step()
os.chdir("..")
print("trained")
"""


@pytest.mark.parametrize(
    "ending", ["sys.stderr = open(os.devnull, 'w')", "sys.exit(3)", "1/0", "signal.raise_signal(2)"]
)
def test_a_report_and_a_page_are_all_that_is_added(tmp_path, ending):
    write(tmp_path / "train.py", TRAINING + ending)
    code, out, err = launch(tmp_path, "train.py")
    watched = launch(tmp_path, "--watch", "train.py")
    assert watched[:2] == (code, out) and out == "trained\n"
    page = tmp_path / "train.watch.html"
    report, rest = watched[2].split(f"The page is in {page}\n")
    assert NOTICE + rest == err
    assert report.count("3 steps") == 1 and "3 steps" in page.read_text(encoding="utf-8")


def test_the_page_goes_where_it_is_told_and_replaces_only_its_own(tmp_path):
    write(tmp_path / "train.py", TRAINING)
    command, folder = ["--page", "café 重/run.html", "-m", "train"], tmp_path / "café 重"
    assert launch(tmp_path, *command)[0] == 0
    assert [path.name for path in folder.iterdir()] == ["run.html"]

    (folder / "run.html").rename(folder / "run-3.html")
    write(folder / "run.html", "my notes")
    (folder / "run-2.html").mkdir()
    assert launch(tmp_path, *command)[2].endswith("run-3.html\n")
    assert (folder / "run.html").read_text() == "my notes"
    assert len(list(folder.iterdir())) == 3


def test_a_page_that_cannot_be_written_leaves_the_exit_code(tmp_path):
    write(tmp_path / "train.py", TRAINING + "sys.exit(3)")
    code, _, err = launch(tmp_path, "--page", "train.py/run.html", "train.py")
    assert code == 3 and "3 steps" in err and "Could not write" in err


def test_after_the_scripts_name_the_option_is_the_scripts_own(tmp_path):
    write(tmp_path / "train.py", TRAINING)
    assert launch(tmp_path, "train.py", "--watch")[2] == NOTICE
    assert not list(tmp_path.glob("*.html"))
