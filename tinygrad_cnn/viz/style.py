"""The look of every picture: colours, and the pieces of Graphviz's table labels.

Each label is a table, and all text enters one through `text`, which is why any name is safe.
"""

import html
import re
import textwrap

from tinygrad_cnn.viz.rendering import Graph

# Blue is forward and orange is backward: a pair that every kind of colour vision tells apart.
BLUE, PALE_BLUE = "#0B5C9C", "#DEEBF7"
ORANGE, PALE_ORANGE = "#B34700", "#FDF0E2"
INK, GREY, LINE, PALE_GREY = "#1B2430", "#5F6B7A", "#AEB7C2", "#F1F3F6"
YELLOW = "#FFE45C"  # for trouble, which is always put in words as well

# Attributes of the arrows. To the layout, a backward one points forward like any other.
FORWARD = {"color": BLUE, "penwidth": "1.2"}
BACKWARD = {"color": ORANGE, "penwidth": "1.2", "style": "dashed", "dir": "back"}

# Verdana has DejaVu's widths, so an SVG that was laid out with one fits the other.
FONT = "DejaVu Sans,Verdana,sans-serif"

MAX_ALARMS = 6

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(words: object) -> str:
    """`words`, with control characters spelled out: XML cannot hold them."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], str(words))


def text(words: object, color: str = INK, size: float = 11, bold: bool = False) -> str:
    """Any `words` as a piece of a label."""
    # Graphviz expands \N and the like even in tables, and trips over a lone ].
    safe = html.escape(printable(words) or " ").replace("\\", "\\\\").replace("]", "&#93;")
    safe = f"<B>{safe}</B>" if bold else safe
    return f'<FONT COLOR="{color}" POINT-SIZE="{size}">{safe}</FONT>'


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {name.upper()}="{value}"' for name, value in attributes.items())


def cell(content: str = "", /, **attributes: object) -> str:
    """A table cell."""
    return f"<TD{_attributes(attributes)}>{content}</TD>"


def table(*rows: str, **attributes: object) -> str:
    """A table whose `rows` are each one or more cells. Empty rows are left out."""
    attributes = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 0} | attributes
    body = "".join(f"<TR>{row}</TR>" for row in rows if row)
    return f"<TABLE{_attributes(attributes)}>{body}</TABLE>"


def card(*rows: str, **attributes: object) -> str:
    """A table with a frame, to be a node."""
    frame = {"border": 1, "color": LINE, "bgcolor": "white", "cellpadding": 4}
    return table(*rows, **(frame | attributes))


def box(content: str) -> str:
    """A rounded frame, for what is written on a backward arrow."""
    frame = {"border": 1, "color": "#EBCDB2", "bgcolor": "#FFFBF6", "style": "rounded"}
    return table(cell(content) + space(2), cellpadding=3, **frame)


def label(content: str) -> str:
    """A table as the label of a node, an edge or a graph."""
    return f"<{content}>"


def new_graph(**attributes: str) -> Graph:
    """An empty graph with the usual fonts, colours and spacing."""
    font = {"fontname": FONT, "fontsize": "11"}
    return Graph(
        graph_attr=font | {"pad": "0.2", "nodesep": "0.3", "ranksep": "0.3"} | attributes,
        node_attr=font | {"shape": "plain"},
        edge_attr=font | {"color": BLUE, "arrowsize": "0.7"},
    )


def poster(name: str, rows: list[str]) -> Graph:
    """A picture that is one table."""
    graph = new_graph()
    graph.node(name, label(table(*rows, cellpadding=3)))
    return graph


def line(*pieces: str, **attributes: object) -> str:
    """A cell that holds one line of `text` pieces, from the left."""
    return cell("".join(pieces), **({"align": "left"} | attributes))


def heading(title: str, detail: str, color: str = INK) -> str:
    """A cell for the top of a column: a bold `title` over a small grey `detail`."""
    return cell(table(cell(text(title, color, 11, True)), cell(text(detail, GREY, 9))))


def space(width: int = 1, height: int = 1, **attributes: object) -> str:
    """An empty cell, `width` × `height` points."""
    return cell(width=width, height=height, **attributes)


def paragraph(
    words: str, columns: int, color: str = INK, size: float = 10, bold: bool = False
) -> list[str]:
    """Rows that hold `words`, wrapped at `columns` letters. No name is cut in two."""
    parts = textwrap.wrap(printable(words), columns, break_long_words=False, break_on_hyphens=False)
    return [line(text(part, color, size, bold)) for part in parts]


def alarms(messages: list[str], columns: int) -> list[str]:
    """Rows for a yellow box with what the diagnosis found, if it found anything."""
    shown = [f"⚠ {message}" for message in messages[:MAX_ALARMS]]
    if len(messages) > MAX_ALARMS:
        shown.append(f"diagnose() lists {len(messages) - MAX_ALARMS} more.")
    lines = [row for message in shown for row in paragraph(message, columns)]
    return [cell(table(*lines, bgcolor=YELLOW, cellpadding=2)), space(height=6)] if lines else []


def fixed(width: int, height: int) -> dict[str, object]:
    """Attributes that keep a cell or a table from stretching. The size must hold the content."""
    return {"fixedsize": "true", "width": width, "height": height}


def badge(steps: object) -> str:
    """A cell with a backward step's number."""
    size = fixed(8 + 7 * len(str(steps)), 15)
    return cell(text(steps, "white", 9, bold=True), bgcolor=ORANGE, cellpadding=0, **size)
