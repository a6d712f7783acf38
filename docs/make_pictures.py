"""Draw the pictures in docs/images again: `python docs/make_pictures.py [WORD ...]`.

It runs the examples and the pages that draw, or those whose file name holds one of the words, and
keeps each picture that the README or a page of the docs shows. `make_course.py` draws the lessons'.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = ("examples/trace_*.py", "docs/checking.md", "docs/watching.md")


def pictures_in_use() -> set[str]:
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return set(re.findall(r"images/(?!lesson_)([\w.-]+\.(?:png|svg))", text))


def run(script: Path, out: str) -> None:
    """An example takes --out. The code on a page writes to the current folder."""
    arguments = [str(script), "--out", out]
    if script.suffix == ".md":
        blocks = re.findall(r"```python\n(.*?)```", script.read_text(encoding="utf-8"), re.DOTALL)
        arguments = ["-c", "\n".join([f"import os; os.chdir({out!r})", *blocks])]
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def main(words: list[str]) -> None:
    scripts = [script for pattern in SCRIPTS for script in sorted(ROOT.glob(pattern))]
    chosen = [s for s in scripts if not words or any(word in s.name for word in words)]
    if not chosen:
        sys.exit(f"No example matches. There are: {', '.join(s.name for s in scripts)}")
    missing = pictures_in_use()
    for script in chosen:
        with tempfile.TemporaryDirectory() as out:
            run(script, out)
            made = sorted(missing.intersection(path.name for path in Path(out).iterdir()))
            for name in made:
                shutil.copyfile(Path(out, name), ROOT / "docs" / "images" / name)
        missing.difference_update(made)
        print(f"{script.relative_to(ROOT)}: {', '.join(made) or 'none in use'}")
    if missing and not words:
        print(f"Left as they were, as no example draws them: {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main(sys.argv[1:])
