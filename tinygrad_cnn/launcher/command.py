"""The command line of `python -m tinygrad_cnn`."""

import argparse
import importlib
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from tinygrad_cnn.launcher.imports import use_as_torch
from tinygrad_cnn.launcher.running import run
from tinygrad_cnn.serialization.files import write_all

SIGNATURE = b"\n<!-- python -m tinygrad_cnn --watch wrote this page, and may replace it. -->\n"


def main() -> None:
    """Run the script that the command line names."""
    parser = argparse.ArgumentParser(
        prog="python -m tinygrad_cnn",
        usage="%(prog)s [--watch] [--page FILE.html] (script.py | -m module) [its arguments]",
        description="Run an unedited PyTorch script on tinygrad_cnn.",
        allow_abbrev=False,
    )
    parser.add_argument("--watch", action="store_true", help="end with a report and a page")
    parser.add_argument("--page", metavar="FILE.html", help="watch, and write the page here")
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")
    target, *arguments = options.command
    if not (options.m or os.access(target, os.R_OK)):
        parser.error(f"can't open file {os.path.abspath(target)!r}")
    name = target if options.m else Path(os.path.abspath(target)).stem
    page = Path(options.page or f"{name}.watch.html").expanduser().absolute()
    if page.suffix.lower() != ".html":
        parser.error(f"--page needs a name that ends with .html, but got {options.page!r}")

    use_as_torch()
    with _watching(page) if options.watch or options.page else nullcontext():
        run(target, arguments, options.m)


@contextmanager
def _watching(page: Path) -> Iterator[None]:
    """Watch the block. However it ends, print the report and write the page."""
    watch = importlib.import_module("tinygrad_cnn.viz").watch()  # only now: it takes time to load
    process, stderr = os.getpid(), sys.stderr  # The script may redirect sys.stderr.
    try:
        with watch:
            yield
    finally:
        with suppress(Exception):  # so that the report comes last where both go to one file
            sys.stdout.flush()
        try:
            if os.getpid() == process:  # not in a copy that the script has forked
                if not watch.reported:
                    print(watch, file=stderr)
                print(f"The page is in {_save(watch, page)}", file=stderr)
        except Exception as error:  # It must not replace the script's own error or exit code.
            print(f"Could not write {page}: {type(error).__name__}: {error}", file=stderr)


def _save(watch: Any, page: Path) -> Path:
    """Write to `page`. If some other file has that name, add a number to it."""
    with tempfile.TemporaryDirectory() as folder:
        html = watch.save(Path(folder, "page.html")).read_bytes()
    numbered = (page.with_stem(f"{page.stem}-{number}") for number in itertools.count(2))
    path = next(filter(_may_write, itertools.chain([page], numbered)))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_all(path, [html, SIGNATURE])
    return path


def _may_write(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_file() and path.read_bytes().endswith(SIGNATURE))
