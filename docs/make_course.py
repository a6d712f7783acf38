"""Make each lesson's notebook, page and pictures: `python docs/make_course.py [WORD ...]`.

A lesson's one source is its script in examples/lessons, in Jupytext's percent format. The words
choose lessons by file name, and options such as --weights=FILE go to the lessons. A cell's tag says
what it is for:

    exercise    the student edits it; the same-numbered cell of solutions/<name>.py is the answer
    check       tests the exercise above it; the page leaves it out
    picture     only draws; the notebook folds it, and the page shows its picture alone
"""

import io
import linecache
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import jupytext
import nbformat

ROOT = Path(__file__).resolve().parent.parent
COURSE = ROOT / "docs" / "course"
SOURCES = sorted(ROOT.glob("examples/lessons/[0-9]*.py"))

INSTALL = """\
# Installs tinygrad_cnn if it is missing, from the wheel file that came with this notebook.
import importlib.util
import subprocess
import sys
from pathlib import Path

if not importlib.util.find_spec("tinygrad_cnn"):
    if "google.colab" in sys.modules and not any(Path().glob("tinygrad_cnn-*.whl")):
        print("Choose the file tinygrad_cnn-....whl that your teacher gave you.")
        importlib.import_module("google.colab.files").upload()
    wheels = sorted(Path().resolve().glob("tinygrad_cnn-*.whl"))
    assert wheels, "Put the file tinygrad_cnn-....whl beside this notebook, and run this again."
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", f"{wheels[-1]}[viz]"])
    importlib.invalidate_caches()"""


def cells_of(source: Path) -> list[Any]:
    return jupytext.read(source, fmt="py:percent").cells


def tag(cell: Any) -> str:
    return "".join(cell.metadata.get("tags", []))


def made_from(source: Path, suffix: str) -> Path:
    return COURSE / (source.stem.replace("_", "-") + suffix)


def notebook(source: Path) -> str:
    """The title, the install cell and the lesson, with no outputs."""
    title, *rest = cells_of(source)
    cells = [title, nbformat.v4.new_code_cell(INSTALL), *rest]
    for number, cell in enumerate(cells):
        cell.id, cell.metadata = f"cell-{number}", {"tags": [tag(cell)]} if tag(cell) else {}
        cell.source = re.sub(r"\]\((\d\d-[\w-]+)\.md\)", r"](\1.ipynb)", cell.source)
        if tag(cell) == "picture":  # Colab and JupyterLab each have their own way to fold a cell
            cell.source = "# @title Draw it\n" + cell.source
            cell.metadata |= {"cellView": "form", "jupyter": {"source_hidden": True}}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


def run(code: str, names: dict[str, Any]) -> str:
    """Run a cell, and return what it prints. Reports can quote its lines."""
    name = f"cell {len(names.setdefault('__cells__', []))}"
    names["__cells__"].append(code)
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, name, "exec"), names)
    return printed.getvalue()


def page(source: Path, outputs: dict[int, str]) -> str:
    """The lesson in Markdown. `outputs` holds what each cell printed, by its number."""
    script = f"../../{source.relative_to(ROOT).as_posix()}"
    parts = [f"<!-- docs/make_course.py makes this page from {source.name}. Edit that file. -->"]
    for number, cell in enumerate(cells_of(source)):
        if cell.cell_type == "markdown":
            parts.append(cell.source)
        elif tag(cell) not in ("check", "picture"):
            parts.append(f"```py\n{cell.source}\n```")
        printed = outputs.get(number, "")
        if text := re.sub(r"(?m)^Wrote .*\n", "", printed).rstrip():
            parts.append(f"```text\n{text}\n```")
        for name in re.findall(r"(?m)^Wrote .*lesson_(\w+)\.png$", printed):
            parts.append(f"![{name.replace('_', ' ')}](../images/lesson_{name}.png)")
    link = made_from(source, ".ipynb").name
    ways = f"Do the exercises in [the notebook]({link}), or in [the script]({script})."
    parts[1] = parts[1].replace("\n\n", f"\n\n{ways}\n\n", 1)  # under the title
    return "\n\n".join(parts) + "\n"


def main(arguments: list[str]) -> None:
    options = [argument for argument in arguments if argument.startswith("--")]
    words = [argument for argument in arguments if argument not in options]
    for source in SOURCES:
        if words and not any(word in source.name for word in words):
            continue
        sys.argv, names = [source.name, "--out", str(ROOT / "docs" / "images"), *options], {}
        outputs = {
            number: run(cell.source, names)
            for number, cell in enumerate(cells_of(source))
            if cell.cell_type == "code" and tag(cell) != "check"
        }
        made_from(source, ".md").write_text(page(source, outputs), encoding="utf-8")
        made_from(source, ".ipynb").write_text(notebook(source) + "\n", encoding="utf-8")
        print(f"Made {made_from(source, '.md').name} and its notebook")


if __name__ == "__main__":
    main(sys.argv[1:])
