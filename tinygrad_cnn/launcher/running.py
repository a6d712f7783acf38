"""Run a script or a module as `python` itself does."""

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import TracebackType
from typing import Any


def run(target: str, arguments: list[str], is_module: bool) -> None:
    """Do what `python target arguments` does, or with `is_module`, `python -m target arguments`.

    `runpy.run_path` would not do: it takes `__main__` away again before threads and `atexit`
    functions end, and gives the script a relative `__file__`.
    """
    names = vars(sys.modules["__main__"])
    blank = dict.fromkeys(["__doc__", "__package__", "__spec__", "__cached__"])
    blank["__annotations__"] = {}
    blank = {name: blank[name] for name in blank if name in names}  # newer Pythons have fewer
    names.clear()
    names.update(blank, __name__="__main__", __builtins__=builtins)
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]  # `python -m` calls it
    # On Windows, Python tidies the path and follows no links. Elsewhere it does the opposite.
    path = os.path.abspath(target) if os.name == "nt" else os.path.join(os.getcwd(), target)
    folder = os.path.dirname(path if os.name == "nt" else os.path.realpath(path))
    try:
        if is_module:
            run_as_main(target)
        elif pkgutil.get_importer(path):  # a folder or a zip file, with a __main__.py
            sys.path[: 0 if sys.flags.safe_path else 1] = [path]
            run_as_main("__main__", alter_argv=False)
        else:
            if not sys.flags.safe_path:
                sys.path[0] = folder
            names.update(__file__=path, __loader__=SourceFileLoader("__main__", path))
            exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), names)
    except SystemExit:
        raise  # It has no traceback to show, and one that is kept would keep files open.
    except BaseException as error:
        _show_only(_without_launcher(error.__traceback__))
        raise  # Python then chooses the exit code, as it always does.


def _without_launcher(entry: TracebackType | None) -> TracebackType | None:
    entries = []
    while entry:
        if entry.tb_frame.f_globals.get("__package__") != __package__:
            entries.append(entry)
        entry = entry.tb_next
    for kept in reversed(entries):
        entry = TracebackType(entry, kept.tb_frame, kept.tb_lasti, kept.tb_lineno)
    return entry


def _show_only(traceback: TracebackType | None) -> None:
    """Have Python show `traceback`, without the frames that are added on the way out."""
    usual = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, whole: Any) -> None:
        sys.excepthook, sys.last_traceback = usual, traceback
        usual(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = show
