"""Runs each lesson's notebook, with and without the answers, and checks what it claims."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn import viz
from tinygrad_cnn.vision import models
from tinygrad_cnn.viz import lessons

course = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "docs/make_course.py")))
SOURCES = {source.name[:2]: source for source in course.SOURCES}


def notebook_of(number):
    return nbformat.read(course.made_from(SOURCES[number], ".ipynb"), 4)


def solutions_of(number):
    source = SOURCES[number]
    return [cell.source for cell in course.cells_of(source.parent / "solutions" / source.name)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns the lesson's variables, once its pictures are known to be those of its page."""

    def run(number, *options):
        monkeypatch.setattr(sys, "argv", [number, "--out", str(tmp_path / "out"), *options])
        found, solutions = {}, solutions_of(number)
        assert solutions
        for cell in notebook_of(number).cells:
            printed = course.run(cell.source, found) if cell.cell_type == "code" else ""
            if course.tag(cell) == "check":
                assert re.match(r"Not done yet\.|Not yet\. .*\nHint: ", printed)
                course.run(solutions.pop(0), found)
                assert course.run(cell.source, found).endswith("Right!\n")
        assert not solutions

        page = course.made_from(SOURCES[number], ".md").read_text(encoding="utf-8")
        pictures = list((tmp_path / "out").iterdir())
        assert {path.name for path in pictures} == set(re.findall(r"images/(\w+\.png)", page))
        for path in pictures:
            with Image.open(path) as picture:
                assert np.asarray(picture.convert("L")).std() > 10
        return found

    return run


@pytest.mark.parametrize("number", SOURCES)
def test_the_notebook_and_the_page_are_up_to_date(number):
    source, cure = SOURCES[number], f"run: python docs/make_course.py {number}"
    assert notebook_of(number).cells == nbformat.reads(course.notebook(source), 4).cells, cure
    page = course.made_from(source, ".md").read_text(encoding="utf-8")
    without_outputs = re.sub(r"(?s)\n\n(```text\n.*?\n```|!\[[^\n]*)", "", page)
    assert without_outputs == course.page(source, {}), cure


def test_a_notebook_runs_in_jupyter_and_draws_a_students_mistake(tmp_path):
    notebook = notebook_of("10")
    exercises = [cell for cell in notebook.cells if course.tag(cell) == "exercise"]
    for cell, solution in zip(exercises, solutions_of("10"), strict=True):
        cell.source += "\n" + solution.replace("dout.sum(axis=0)", "dout.mean(axis=0)")
    resources = {"metadata": {"path": tmp_path}}
    # The kernel may send one print in two pieces.
    NotebookClient(notebook, resources=resources, coalesce_streams=True).execute()
    wrong, *right = (cell.outputs for cell in notebook.cells if course.tag(cell) == "check")
    assert "image/svg+xml" in wrong[0].data and "1/4 times the right one" in wrong[1].text
    assert [outputs[0].text for outputs in right] == ["Right!\n"] * 4
    assert not list(tmp_path.iterdir())


def test_a_lesson_runs_as_a_script(tmp_path):
    subprocess.run([sys.executable, SOURCES["01"], "--out", tmp_path], check=True)
    assert (tmp_path / "lesson_regression.png").exists()


def test_the_install_cell_takes_only_the_wheel_that_it_is_given(tmp_path, monkeypatch):
    commands, wheel = [], tmp_path / "tinygrad_cnn-0.1.0-py3-none-any.whl"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "check_call", commands.append)
    course.run(course.INSTALL, {})  # it is installed
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(AssertionError, match="beside this notebook"):
        course.run(course.INSTALL, {})
    assert not commands

    files = SimpleNamespace(upload=wheel.touch)
    for name in "google.colab", "google.colab.files":
        monkeypatch.setitem(sys.modules, name, files)
    course.run(course.INSTALL, {})
    assert [command[-1] for command in commands] == [f"{wheel.resolve()}[viz]"]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: lessons.expect("y", None, 1), "Is a `return` missing?"),
        (lambda: lessons.expect("y", [1], 1), "y has shape (1,), but should have ()"),
        (lambda: lessons.expect("y", tg.ones(2), [1, 2]), "y is [1. 1.] but should be [1 2]"),
        (lambda: lessons.expect("y", np.eye(9), np.ones((9, 9))), "y at [0, 1] is 0.0 but should"),
        (
            lambda: lessons.expect_right(viz.check(lambda x: x.detach(), tg.ones(2))),
            "no gradient to check for x. Look at your `return`.",
        ),
        (lambda: np.ones(2) @ np.ones(3), "np.ones(2) @ np.ones(3)"),
    ],
)
def test_a_failed_exercise_says_why_and_gives_its_hint(attempt, words, capsys):
    lessons.exercise("Look again.")(attempt)
    printed = capsys.readouterr().out
    assert words in printed and printed.endswith("Hint: Look again.\n")


@pytest.mark.parametrize(
    ("number", "old", "new", "words"),
    [
        ("09", "[(a, b.data), (b, a.data)]", "{a: b.data, b: a.data}", "a list of pairs"),
        ("09", "[(a, 1 - result**2)]", "(a, 1 - result**2)", "a list of pairs"),
        ("09", "value not in seen", "value.data not in [v.data for v in seen]", "Keep both"),
        ("10", "dout.sum(axis=0)", "dout.sum(axis=0, keepdims=True)", "db has shape (1, 5)"),
    ],
)
def test_a_nearly_right_answer_is_refused(number, old, new, words, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [number, "--out", str(tmp_path)])
    found, solutions = {}, solutions_of(number)
    for cell in notebook_of(number).cells:
        if course.tag(cell) == "exercise":
            solution = solutions.pop(0)
            course.run(f"{cell.source}\n{solution.replace(old, new)}", found)
        elif cell.cell_type == "code":
            printed = course.run(cell.source, found)
            if course.tag(cell) == "check" and old in solution:
                break
    assert printed.startswith("Not yet.") and words in printed


def test_linear_regression(run):
    found = run("01")
    line = np.polyfit(found["x"].numpy(), found["y"].numpy(), 1)
    assert found["exact"].tolist() == pytest.approx(line, abs=1e-4)
    assert found["w"].tolist() == pytest.approx(line, abs=1e-3)


def test_backpropagation(run):
    found = run("02")
    assert found["by_hand"].abs().min() > 1e-4
    assert tg.allclose(found["by_hand"], found["by_tape"], atol=1e-7)
    assert tg.allclose(found["forward"](found["x"])[1], found["target"], atol=0.05)
    assert found["sigmoid"][0] < 1e-5 * found["sigmoid"][-1]
    assert 0.1 < found["relu"][0] / found["relu"][-1] < 10
    assert [size == 0 for size in found["cut"]] == [True] * 6 + [False] * 4


def test_optimizer_race(run):
    results = run("03", "--seeds", "1", "--budget", "400")["results"]
    assert len(results) == 15
    assert all(curve[-1][2] < curve[0][2] for (curve,) in results.values())
    ends = {key: curve[-1] for key, (curve,) in results.items()}
    # One step: a forward, a backward, the Hessian's 11 rows, and a forward at the new point.
    assert ends["regression", "Newton"][0] == 14 and ends["regression", "Newton"][2] < 1e-6
    assert ends["cnn", "Adam"][2] < 0.05 < ends["cnn", "Genetic"][2]


def test_image_filters(run):
    learned = run("04")["kernels"][-1]
    np.testing.assert_allclose(learned.numpy(), [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], atol=1e-3)


def test_feature_maps_of_the_users_photo(run, tmp_path):
    Image.linear_gradient("L").resize((400, 200)).save(tmp_path / "photo.JPG")
    found = run("05", "--epochs", "1", "--photo", str(tmp_path / "photo.JPG"))
    shapes = [row.maps.shape for row in found["random_maps"].rows]
    assert shapes == [(1, 40, 80, 3), (5, 34, 74), (5, 34, 74), (5, 17, 37)]
    assert found["accuracy"] > 0.85
    assert found["trained_maps"].rows[-1].maps.argmax() == found["labels"][5000]


def test_im2col(run):
    found = run("06", "--batch", "1")
    loops, *others = found["outputs"].values()
    assert all(np.allclose(other, loops, atol=1e-4) for other in others)
    assert found["overlaps"][0, 0].tolist() == np.outer([1, 2, 2, 1], [1, 2, 2, 1]).tolist()
    assert found["growth"]["5×5"] == 25 * (28 / 32) ** 2


def test_padding(run):
    found = run("07")
    assert len(found["padded"]) == 10 and found["same"]
    assert found["padded"]["constant"].tolist() == [0, 0, 1, 2, 9, 4, 1, 1]
    assert found["gradients"]["reflect"].tolist() == [1, 3, 3, 1]


def test_pooling(run):
    found = run("08")
    x, gradients = found["x"].detach(), found["gradients"]
    assert x[gradients["max"] == 1].tolist() == [8, 9, 7, 6]
    assert x[gradients["min"] == 1].tolist() == [1, 0, 3, 0]
    assert (gradients["avg"] == 0.25).all()
    for mode in "max", "avg":
        changes = found["changes"][mode]
        assert changes == sorted(changes, reverse=True) and changes[-1] < changes[0] / 5


def test_scalar_autograd(run):
    assert run("09")["w"].grad == 36


def test_convolution_backward(run):
    assert run("10")["report"]["s"].mistake == "wrong axis"


def test_initialisation(run):
    small, he, normalized = run("11")["accuracies"].values()
    assert small < 0.2 and he > 0.8 and normalized > 0.8


def test_broken_runs(run):
    found = run("12")
    for cell in notebook_of("12").cells:
        if course.tag(cell) == "exercise":
            course.run(cell.source, found)
    kinds = [found[f"result_{n}"].watch.diagnose()[0].kind for n in range(1, 6)]
    assert kinds == ["stale_gradients", "loss_mismatch", "bad_init", "sorted_data", "rate_too_high"]


def test_overfitting(run):
    found = run("13")
    plain, augmented = found["plain"], found["augmented"]
    assert plain[-1, 0] < 0.01 and plain[-1, 1] > 1.2 * plain[:, 1].min()
    assert augmented[-1, 2] > plain[-1, 2] + 0.04


def test_residual_connections(run):
    ends = {key: curve[-20:].mean() for key, curve in run("14")["losses"].items()}
    assert ends[12, False] > 1.5 * max(ends[2, False], ends[12, True])


def test_transfer_learning_from_a_file_of_weights(run, tmp_path):
    tg.save(models.resnet18().state_dict(), tmp_path / "weights.pt")
    found = run("15", "--weights", str(tmp_path / "weights.pt"), "--digits", "150")
    assert found["cam"].heat.shape == (224, 224)
