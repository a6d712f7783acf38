import base64
import dataclasses
import io
import os
import re
import sys
import tempfile

import graphviz
import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.viz.support import AWKWARD, P, cnn, needs_graphviz, sketch, words
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.viz import heatmaps, rendering


@needs_graphviz
def test_make_dot_shows_ops_shapes_and_parameters_before_and_after_backward():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU())
    loss = model(tg.ones(4, 1, 5, 6)).sum()
    before = viz.make_dot(loss, dict(model.named_parameters()))
    loss.backward()
    assert viz.make_dot(loss, model).source == before.source
    assert {"conv2d", "relu", "(4, 2, 3, 4)", "0.weight", "0.bias", "Σ g"} <= set(
        words(before.pipe("svg"))
    )


@needs_graphviz
def test_make_dot_does_not_confuse_an_ops_operands_with_the_users_names():
    a, b = P(1.0), P(2.0)
    pieces = words(viz.make_dot(b / a * b.exp(), {"a": a, "b": b}).pipe("svg"))
    assert {"g/a", "−g·b/a²", "g·left", "g·right"} <= set(pieces)


@needs_graphviz
def test_make_dot_shows_any_name_as_typed():
    tensors = {name: P(1.0) for name in AWKWARD}
    assert set(AWKWARD) <= set(words(viz.make_dot(sum(tensors.values()), tensors).pipe("svg")))


def test_make_dot_on_unnamed_leaves_repeats_and_several_outputs():
    a = P(2.0)
    assert viz.make_dot(a * a).source.count("n0 -> n1") == 2
    assert "leaf" in viz.make_dot(a).source
    assert viz.make_dot((a.exp(), a.sin())).source.count(" -> ") == 2


Scores = dataclasses.make_dataclass("Scores", ["main", "extra"])


@pytest.mark.parametrize(
    "nest",
    [
        lambda a, b: {"outputs": [a, b]},
        lambda a, b: [{"boxes": a}, {"boxes": b, "count": 3, "name": "cat"}],
        lambda a, b: {"out": a, "aux": None, "more": ((b, a), [], np.ones(2), tg.ones(1))},
        lambda a, b: Scores(a, {"b": b}.values()),
    ],
)
def test_make_dot_finds_the_tensors_in_any_nest(nest):
    a, b = P(1.0).exp(), P(2.0).sin()
    assert viz.make_dot(nest(a, b)).source == viz.make_dot([a, b]).source


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (nn.ReLU(), "not the model"),
        (tg.ones(2), "no graph to draw"),
        (np.ones(2), "expects a tensor"),
        ({"out": [None, "text"]}, "found none in <class 'dict'>"),
    ],
)
def test_make_dot_says_what_is_wrong(output, message):
    with pytest.raises(InputError, match=message):
        viz.make_dot(output)


@needs_graphviz
def test_heat_maps_are_in_every_format_and_no_file_is_left(tmp_path, monkeypatch):
    scratch, out = tmp_path / "Zoë & 重み", tmp_path / "new földer"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("SERVER_NAME", "localhost")  # Graphviz takes this to mean "read no files"
    t = cnn().t
    files = {end: t.save(out / f"t.{end}") for end in ("svg", "PNG", "pdf", "html", "dot", "txt")}
    assert set(out.iterdir()) == set(files.values()) and not list(scratch.iterdir())

    maps = t.draw().source.count("data:image/png")
    assert maps == 2 + 2 * 4 + 2 * 2  # the key, four tensors and two weights; the rest are numbers
    assert files["svg"].read_text("utf-8").count('href="data:image/png;base64,') == maps
    assert "<title>" not in files["svg"].read_text("utf-8")  # node ids, which would be tooltips
    assert len(re.findall(rb"/Subtype\s*/Image", files["pdf"].read_bytes())) >= maps
    pixels = np.asarray(Image.open(files["PNG"]).convert("RGB")).astype(int)
    purple = (pixels[..., 2] > pixels[..., 0] + 20) & (pixels[..., 0] > pixels[..., 1] + 20)
    assert purple.sum() > 3000  # only heat maps have it
    assert files["txt"].read_text("utf-8") == f"{t}\n"


def test_a_heat_map_has_the_right_colour_in_the_right_place():
    cell = heatmaps.heat_map(np.array([[2, 0], [-2, np.nan]]), heatmaps.GRADIENTS, 10, 10)
    data = base64.b64decode(re.search(r'base64,([^"]*)', cell)[1])
    pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))[5::10, 5::10]
    assert pixels.tobytes().hex(" ", 3).split() == ["d95f02", "ffffff", "54278f", "ffe45c"]


@needs_graphviz
def test_graphvizs_own_methods_work(tmp_path):
    graph = viz.make_dot(P(1.0).exp())
    assert graph.render(tmp_path / "a", format="png") == str(tmp_path / "a.png")
    graph.render(outfile=tmp_path / "b.svg", cleanup=True)
    graph.copy().render("c", tmp_path, cleanup=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a.png", "b.svg", "c.pdf"]
    with pytest.raises(RuntimeError, match="Graphviz failed"):
        graph.pipe("no-such-format")


@pytest.fixture
def fake_dot(monkeypatch):
    """Call it with a Python program, to run that in place of Graphviz."""
    return lambda program: monkeypatch.setattr(
        rendering, "_program", lambda: [sys.executable, "-c", program]
    )


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_the_systems_dot_comes_first(tmp_path, monkeypatch):
    dot = tmp_path / "dot"
    dot.write_text('#!/bin/sh\necho "$1 $2"\n', encoding="utf-8")
    dot.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert viz.render(viz.make_dot(P(1.0)), tmp_path / "g.pdf").read_bytes() == b"-Kdot -Tpdf\n"


@pytest.mark.parametrize("name", ["g.png", "g.html"])
def test_a_slow_graphviz_is_stopped_and_the_dot_file_kept(tmp_path, monkeypatch, fake_dot, name):
    fake_dot("import time; time.sleep(600)")
    monkeypatch.setattr(rendering, "TIME_LIMIT", 0.1)
    t = cnn().t
    with pytest.warns(UserWarning, match="stopped after 0.1 seconds.*max_cards.*TIME_LIMIT"):
        assert t.save(tmp_path / name).read_text("utf-8") == t.draw().source
    assert "stopped after" in t._repr_mimebundle_()["text/plain"]


@needs_graphviz
def test_heat_maps_are_never_dropped_in_silence(tmp_path, monkeypatch):
    monkeypatch.setattr(heatmaps, "_png", lambda *_: b"no picture")
    with pytest.warns(UserWarning, match="cannot put heat maps in a .png file"):
        assert cnn().t.save(tmp_path / "g.png") == tmp_path / "g.dot"


@needs_graphviz
def test_the_users_own_graph_finds_its_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (9, 9)).save("mine.png")
    graph = graphviz.Source('digraph { a [image="mine.png"] }')
    assert "mine.png" in viz.render(graph, "g.svg").read_text("utf-8")


@pytest.mark.parametrize("name", ["g.png", "g.html"])
def test_with_no_graphviz_the_dot_file_is_written(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    t = sketch().t
    with pytest.warns(UserWarning, match="pip install"):
        written = t.save(tmp_path / name)
    assert list(tmp_path.iterdir()) == [written] == [tmp_path / "g.dot"]
    assert written.read_text("utf-8") == t.draw().source
    notebook = t._repr_mimebundle_()["text/plain"]
    assert "pip install" in notebook and "16 + 48" in notebook


def test_a_pygraphviz_that_cannot_load_counts_as_absent(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text(
        "raise ImportError('libgobject-2.0.so.0: no such file')", encoding="utf-8"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    with pytest.warns(UserWarning, match="libgobject.*apt install graphviz"):
        assert viz.render(viz.make_dot(P(1.0)), tmp_path / "g.png") == tmp_path / "g.dot"


@needs_graphviz
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have fonts")
def test_a_system_with_no_fonts_borrows_matplotlibs(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib", reason="needs matplotlib")
    monkeypatch.setattr(rendering, "_SYSTEM_FONTS", tmp_path / "absent")
    monkeypatch.delenv("FONTCONFIG_FILE", raising=False)
    assert "FONTCONFIG_FILE" in rendering._fonts(str(tmp_path))
    png = np.asarray(Image.open(io.BytesIO(sketch().t.draw().pipe("png"))))
    monkeypatch.undo()
    usual = np.asarray(Image.open(io.BytesIO(sketch().t.draw().pipe("png"))))
    assert png.shape == pytest.approx(usual.shape, rel=0.1)  # boxes would be far wider


def test_bad_files(tmp_path):
    t = sketch().t
    with pytest.raises(InputError, match=r"\.svg, \.png.*\.html"):
        t.save(tmp_path / "picture")
    with pytest.raises(InputError, match="pictures only"):
        t.save(tmp_path / "t.txt", depth=1)
    with pytest.raises(InputError, match="expects a graph"):
        viz.render(P(1.0), tmp_path / "t.svg")
    assert not list(tmp_path.iterdir())
