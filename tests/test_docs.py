"""The manual's code runs, and its links lead somewhere."""

import operator
import re
from pathlib import Path

import pytest

import tinygrad_cnn as tg

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [
        *sorted(ROOT.glob("*.md")),
        ROOT / "benchmarks/README.md",
        *sorted(ROOT.glob("docs/**/*.md")),
    ]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    """A block fenced as `output`, straight after the code, is what that code prints."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    blocks = re.findall(r"```python\n(.*?)```\n(?:\n```output\n(.*?)```)?", PAGES[page], re.DOTALL)
    assert blocks
    for code, shown in blocks:
        exec(compile(code, page, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.strip() == shown.strip()


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_tensor_reference_lists_only_what_exists():
    sections = PAGES["docs/api/tensors.md"].split("\n## ")[1:]
    for section in sections:
        title, rows = section.split("\n")[0], re.findall(r"^\|.*", section, re.MULTILINE)
        owners = {"Methods only": [tg.Tensor], "Functions that are also methods": [tg, tg.Tensor]}
        for name in re.findall(r"`([\w.]+)`", "".join(rows)) if "Beyond" not in title else []:
            for owner in owners.get(title, [tg]):
                assert operator.attrgetter(name)(owner) is not None


def test_the_guided_reading_quotes_the_source():
    """Each excerpt follows a link to its file. Between two `...`, its lines are consecutive."""
    page = PAGES["docs/core.md"]
    excerpts = re.findall(r"\]\(\.\./([^)]+\.py)\):\n\n```py\n(.*?)\n```", page, re.DOTALL)
    assert len(excerpts) == page.count("```py\n") > 10
    for path, excerpt in excerpts:
        source = (ROOT / path).read_text(encoding="utf-8")
        rest = "\n".join(map(str.strip, source.splitlines())) + "\n"
        for piece in excerpt.split("\n...\n"):
            lines = "\n".join(map(str.strip, piece.splitlines()))
            _, found, rest = rest.partition(f"\n{lines}\n")
            assert found, f"{path} no longer has:\n{piece}"
            rest = "\n" + rest
