"""Small traced programs, and ways to read what a picture says."""

import functools
import importlib.util
import shutil
import xml.etree.ElementTree as ET
from collections import OrderedDict
from types import SimpleNamespace

import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, viz
from tinygrad_cnn.viz import rendering

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = [
    'w"1',
    "a\\",
    "<a>",
    "enc::w",
    "{x|y}",
    "重み",
    "\\N",
    "]",
    "&amp;",
    "</script>",
    "{{style}}",
]

needs_graphviz = pytest.mark.skipif(
    not shutil.which("dot") and not importlib.util.find_spec("pygraphviz"),
    reason="needs the dot program or pygraphviz",
)


def P(value, **options):
    return tg.tensor(value, requires_grad=True, **options)


def sketch():
    """L = (w·x + x)², where two paths meet at x."""
    x, w = P(2.0), P(3.0)
    with viz.trace() as t:
        u = w * x
        v = u + x
        L = v**2
        L.backward()
    return SimpleNamespace(t=t, x=x, w=w, u=u, v=v, L=L)


def traced(model, x, y=None):
    with viz.trace(model) as t:
        out = model(x)
        loss = (out * tg.randn_like(out)).sum() if y is None else F.cross_entropy(out, y)
        loss.backward()
    return t


def cnn(pool=None):
    layers = OrderedDict(
        conv=nn.Conv2d(2, 3, (3, 2), padding=1),
        relu=nn.ReLU(),
        pool=pool or nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        fc=nn.Linear(3 * 3 * 4, 5),
    )
    model, x = nn.Sequential(layers), tg.randn(2, 2, 6, 7, requires_grad=True)
    return SimpleNamespace(model=model, x=x, t=traced(model, x, tg.tensor([1, 4])))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(4, 4, 3, padding=1, bias=False) for _ in range(2))
        self.norm, self.relu = nn.BatchNorm2d(4), nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.norm(self.conv2(self.relu(self.conv1(x))))
        out += x
        return self.relu(out)


def residual(blocks):
    body = nn.Sequential(*(Block() for _ in range(blocks)))
    layers = OrderedDict(
        stem=nn.Conv2d(1, 4, 3), body=body, flatten=nn.Flatten(), fc=nn.Linear(4 * 3 * 3, 3)
    )
    model = nn.Sequential(layers)
    return model, traced(model, tg.randn(2, 1, 5, 5), tg.tensor([0, 2]))


def words(svg):
    """All the text of an SVG picture, a piece to an item."""
    pieces = ET.fromstring(svg).iter(SVG + "text")
    return [(piece.text or "").replace("\N{NO-BREAK SPACE}", " ").strip() for piece in pieces]


_picture = functools.cache(rendering.picture)  # each run of Graphviz starts a process


def shown(drawable, **options):
    graph = drawable.draw(**options)
    return words(_picture(graph.source, "svg", graph.engine))
