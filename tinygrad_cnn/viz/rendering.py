"""Turns a graph into a picture, with the system's Graphviz or else the one inside pygraphviz."""

import base64
import html
import importlib.util
import io
import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization.files import FilePath

PICTURES = ("svg", "png", "pdf", "jpg", "jpeg")
FORMATS = (*PICTURES, "dot", "gv")
DPI = 144
TIME_LIMIT = 60  # seconds that Graphviz may take for one picture
INSTALL_DOT = "install the `dot` program (apt install graphviz, or the same with brew or winget)"

# Graphviz reads images from files only. So DOT carries each heat map in an attribute that
# Graphviz ignores, on an empty cell of the right size, and a file exists just while it is drawn.
_EMBEDDED = re.compile(r' TARGET="data:image/png;base64,([\w+/=\n]*)"></TD>')
_LINKED = re.compile(rb'xlink:href="heatmap-(\d+)\.png"')

# pygraphviz gets a process of its own, as `dot` does: its C libraries print warnings that Python
# cannot catch, and do not stop for Ctrl-C.
_CANNOT_LOAD = 77
_PYGRAPHVIZ = f"""
import sys
try:
    import pygraphviz
except (ImportError, OSError) as error:
    print(error, file=sys.stderr)
    sys.exit({_CANNOT_LOAD})
engine, format, *options = sys.argv[1:]
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=format[2:], prog=engine[2:], args=" ".join(options)))
"""
_SYSTEM_FONTS = Path("/etc/fonts/fonts.conf")


class CannotDraw(RuntimeError):
    """Graphviz is missing, is too slow, or cannot read images. The message gives the cure."""


try:
    import graphviz
    from graphviz import Digraph
except ImportError:  # a trace is still recorded and printed

    class Digraph:  # type: ignore[no-redef]
        """Stands in for the missing class, to say what to install."""

        def __init__(self, **attributes: Any) -> None:
            raise CannotDraw("Drawing needs the graphviz package: run pip install graphviz.")


def picture(source: str, format: str, engine: str = "dot") -> bytes:
    """Lay out DOT text and return the picture, heat maps included."""
    maps = [data.replace("\n", "") for data in _EMBEDDED.findall(source)]
    files = (f'><IMG SCALE="BOTH" SRC="heatmap-{n}.png"/></TD>' for n in range(len(maps)))
    source = _EMBEDDED.sub(lambda _: next(files), source)
    sharpen = format in ("png", "jpg", "jpeg") and not re.search(r"\bdpi=", source)
    command = [*_program(), f"-K{engine}", f"-T{format}", *[f"-Gdpi={DPI}"] * sharpen]
    status, data, said = _run(command, source, maps)
    if status == _CANNOT_LOAD:
        raise CannotDraw(f"pygraphviz cannot load ({said}). To draw, {INSTALL_DOT}.")
    if maps and format in PICTURES and (lost := re.search(r".*(heatmap-|loadimage).*", said)):
        raise CannotDraw(f"This Graphviz cannot put heat maps in a .{format} file: {lost[0]}")
    if status:
        raise RuntimeError(f"Graphviz failed: {said}")
    if format != "svg":
        return data
    data = re.sub(rb"<title>[^<]*</title>\n?", b"", data)  # node ids, which would be tooltips
    if not maps:
        return data
    link = b'xlink:href="data:image/png;base64,%b"'
    return _LINKED.sub(lambda match: link % maps[int(match[1])].encode(), data)


def _program() -> list[str]:
    if dot := shutil.which("dot"):
        return [os.path.abspath(dot)]
    if importlib.util.find_spec("pygraphviz"):
        return [sys.executable, "-P", "-c", _PYGRAPHVIZ]
    raise CannotDraw(f'Drawing needs Graphviz: run pip install "pygraphviz>=2", or {INSTALL_DOT}.')


def _run(command: list[str], source: str, maps: list[str]) -> tuple[int, bytes, str]:
    """Run Graphviz, and return its exit status, its output and its messages.

    It is given no path, because on Windows it cannot open one that is not ASCII: it starts inside
    the folder of the heat maps. Its streams are files, as a pipe can block past the time limit.
    """
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        write(Path(folder, "graph.dot"), source.encode()).open("rb") as given,
        Path(folder, "picture").open("wb") as drawn,
        Path(folder, "messages").open("wb") as said,
    ):
        for number, data in enumerate(maps):
            write(Path(folder, f"heatmap-{number}.png"), base64.b64decode(data))
        environment = os.environ | _fonts(folder)
        environment.pop("SERVER_NAME", None)  # with this, Graphviz refuses to read any file
        place: dict[str, Any] = {"cwd": folder if maps else None, "env": environment}
        try:
            status = subprocess.call(
                command, stdin=given, stdout=drawn, stderr=said, timeout=TIME_LIMIT, **place
            )
        except subprocess.TimeoutExpired:
            raise CannotDraw(
                f"Graphviz was stopped after {TIME_LIMIT} seconds. Draw less, with a smaller "
                "depth or max_cards, or raise viz.rendering.TIME_LIMIT."
            ) from None
        picture, messages = (Path(file.name).read_bytes() for file in (drawn, said))
    return status, picture, messages.decode(errors="replace").strip()


def _fonts(folder: str) -> dict[str, str]:
    """A bare Linux system has no fonts, and every letter would be a box. Borrow matplotlib's."""
    has_fonts = sys.platform != "linux" or _SYSTEM_FONTS.exists() or "FONTCONFIG_FILE" in os.environ
    matplotlib = None if has_fonts else importlib.util.find_spec("matplotlib")
    if not (matplotlib and matplotlib.origin):
        return {}
    fonts = Path(matplotlib.origin).with_name("mpl-data") / "fonts" / "ttf"
    settings = f"<dir>{html.escape(str(fonts))}</dir><cachedir>{html.escape(folder)}</cachedir>"
    file = write(Path(folder, "fonts.conf"), os.fsencode(f"<fontconfig>{settings}</fontconfig>"))
    return {"FONTCONFIG_FILE": str(file)}


def target(path: FilePath, allowed: tuple[str, ...]) -> tuple[Path, str]:
    """The file to write, and the format that its name asks for."""
    path = Path(path).expanduser()
    format = path.suffix.lower().removeprefix(".")
    if format not in allowed:
        endings = ", ".join("." + name for name in allowed)
        raise InputError(f"cannot tell a format from {path.name!r}; end the name with {endings}")
    return path, format


def write(path: Path, data: bytes) -> Path:
    """Write a file, and make its folder if there is none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def new_figure(**options: Any) -> Any:
    """An empty Matplotlib figure, which pyplot does not know of."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("This picture needs Matplotlib: pip install matplotlib") from error
    return Figure(dpi=100, **options)


def encoded(figure: Any, format: str) -> bytes:
    """A Matplotlib figure as the bytes of a file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format)
    return buffer.getvalue()


def write_drawn(graph: Digraph, path: Path, draw: Callable[[], bytes]) -> Path:
    """Write what `draw` returns. If Graphviz cannot draw, keep the DOT text and say why."""
    try:
        return write(path, draw())
    except CannotDraw as why:
        source = write(path.with_suffix(".dot"), graph.source.encode())
        warnings.warn(f"Wrote {source} in place of {path.name}. {why}", stacklevel=3)
        return source


def render(graph: Digraph, path: FilePath) -> Path:
    """Save `graph` as .svg, .png, .pdf, .jpg or .dot, and return the path that was written.

    If Graphviz is missing or takes too long, that is a .dot file, and a warning says what to do.
    """
    if not hasattr(graph, "source"):
        got = type(graph).__name__
        raise InputError(f"render expects a graph, from make_dot or draw(), but got a {got}")
    path, format = target(path, FORMATS)
    if format not in PICTURES:
        return write(path, graph.source.encode())
    return write_drawn(graph, path, lambda: picture(graph.source, format, graph.engine))


class Graph(Digraph):
    """A `graphviz.Digraph` that keeps its heat maps, and needs no system Graphviz to be drawn.

    Graphviz's warnings are never printed, so its methods are always `quiet`.
    """

    def pipe(
        self,
        format: str | None = None,
        *,
        engine: str | None = None,
        encoding: str | None = None,
        quiet: bool = False,
    ) -> Any:
        """The picture as bytes, or as text if an `encoding` is given."""
        data = picture(self.source, format or self.format, engine or self.engine)
        return data.decode(encoding) if encoding else data

    def render(
        self,
        filename: FilePath | None = None,
        directory: FilePath | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: FilePath | None = None,
        engine: str | None = None,
        quiet: bool = False,
        quiet_view: bool = False,
    ) -> str:
        """As `graphviz` does it: save the source as `filename`, and the picture beside it."""
        if outfile is not None:
            format = format or target(outfile, PICTURES)[1]
            filename = filename or Path(outfile).with_suffix(".gv")
        source = Path(self.save(filename, directory=directory))
        format = format or self.format
        path = Path(self.directory, outfile) if outfile else Path(f"{source}.{format}")
        write(path, self.pipe(format, engine=engine))
        if cleanup and source != path:
            source.unlink()
        if view or quiet_view:
            graphviz.view(path, quiet=quiet_view)
        return str(path)

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return super()._repr_mimebundle_(*args, **kwargs)
        except CannotDraw as why:
            return {"text/plain": str(why)}


class Displayed:
    """Something that prints as text and has a picture, which is what a notebook shows."""

    draw: Callable[..., Graph]
    _text: Callable[[], str]

    def __str__(self) -> str:
        return legible(self._text())

    def __repr__(self) -> str:
        lines = self._text().splitlines()
        return legible("\n".join(lines[:200] + ["… print() shows it all"] * (len(lines) > 200)))

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            graph = self.draw()
            return Digraph._repr_mimebundle_(graph, *args, **kwargs)
        except InputError as nothing_to_draw:
            return {"text/plain": str(nothing_to_draw)}
        except CannotDraw as why:
            return {"text/plain": f"{self!r}\n\n{why}"}

    def save(self, path: FilePath, **options: Any) -> Path:
        """Write .svg, .png, .pdf, .jpg, .dot or .txt, and return the path that was written."""
        path, format = target(path, (*FORMATS, "txt"))
        if format != "txt":
            return render(self.draw(**options), path)
        if options:
            raise InputError(f"{', '.join(options)} changes pictures only, not {path.name}")
        return write(path, f"{self._text()}\n".encode())
