"""How a watch and a comparison are printed, saved and displayed."""

import base64
import html
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.rendering import PICTURES, FilePath, encoded, target, write
from tinygrad_cnn.viz.watching import charts
from tinygrad_cnn.viz.watching.record import Run
from tinygrad_cnn.viz.watching.report import NO_STEPS

_PAGE = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Training report</title>
<body style="max-width: 80em; margin: 2em auto; padding: 0 1em; font-family: sans-serif;
  color: {style.INK}; background: white">
<h1>Training report</h1>
"""


class Shown:
    """Something with a report and charts."""

    _text: Callable[[], str]
    _runs: Callable[[], dict[str, Run]]
    _heading: Callable[[], str]

    def __repr__(self) -> str:
        return legible(self._text())

    def figure(self) -> Any:
        """The charts, as a Matplotlib figure."""
        if not (runs := self._runs()):
            return charts.figure({"": Run("", ("", 0))}, NO_STEPS)
        return charts.figure(runs, self._heading())

    def _repr_html_(self) -> str:
        text = html.escape("\n".join(map(style.printable, self._text().split("\n"))))
        look = "white-space: pre-wrap; max-width: 100ch; line-height: 1.4"
        report = f'<pre style="{look}">{text}</pre>\n'
        if not self._runs():
            return report
        try:
            picture = base64.b64encode(encoded(self.figure(), "png")).decode()
        except ImportError as missing:
            return f"{report}<p>{html.escape(str(missing))}</p>\n"
        source = f"data:image/png;base64,{picture}"
        return f'{report}<img style="max-width: 100%" alt="Charts of the run" src="{source}">\n'

    def save(self, path: FilePath) -> Path:
        """Write the charts as .png, .svg, .pdf or .jpg, the report as .txt, or both as .html.

        Returns the path that was written: without Matplotlib, a .txt file in place of a picture.
        """
        path, format = target(path, (*PICTURES, "html", "txt"))
        if format == "html":
            return write(path, f"{_PAGE}{self._repr_html_()}</body>\n</html>\n".encode())
        if format != "txt":
            try:
                return write(path, encoded(self.figure(), format))
            except ImportError as missing:
                warnings.warn(f"Wrote the report in place of {path.name}. {missing}", stacklevel=2)
        report = f"{self._text()}\n".encode(errors="backslashreplace")
        return write(path.with_suffix(".txt"), report)
