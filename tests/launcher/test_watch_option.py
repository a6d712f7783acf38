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


def test_only_its_own_page_is_replaced(tmp_path):
    write(tmp_path / "train.py", TRAINING)
    write(tmp_path / "train.watch.html", "my notes")
    (tmp_path / "train.watch-2.html").mkdir()
    for _ in range(2):
        assert launch(tmp_path, "--watch", "train.py")[2].endswith("train.watch-3.html\n")
    assert (tmp_path / "train.watch.html").read_text() == "my notes"
    assert len(list(tmp_path.iterdir())) == 4


def test_the_page_goes_where_it_is_told(tmp_path):
    write(tmp_path / "train.py", TRAINING)
    assert launch(tmp_path, "--page", "café 重/run.html", "-m", "train")[0] == 0
    assert [path.name for path in (tmp_path / "café 重").iterdir()] == ["run.html"]


def test_a_page_that_cannot_be_written_leaves_the_exit_code(tmp_path):
    write(tmp_path / "train.py", TRAINING + "sys.exit(3)")
    code, _, err = launch(tmp_path, "--page", "train.py/run.html", "train.py")
    assert code == 3 and "3 steps" in err and "Could not write" in err


def test_after_the_scripts_name_the_option_is_the_scripts_own(tmp_path):
    write(tmp_path / "train.py", TRAINING)
    assert launch(tmp_path, "train.py", "--watch")[2] == NOTICE
    assert not list(tmp_path.glob("*.html"))
