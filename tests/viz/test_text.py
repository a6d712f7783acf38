"""Text that is printed into a pipe, or where only NumPy is installed."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

from tests.viz.support import P, cnn, residual, sketch
from tinygrad_cnn import viz
from tinygrad_cnn.engine.formulas.text import legible


def pipe(encoding):
    return redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, newline="\n"))


def printed(thing, encoding):
    with pipe(encoding) as stream:
        print(thing, flush=True)
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp932"])
def test_every_sign_has_a_spelling(encoding):
    net, x = cnn(), P([0.0, -1.0])
    with viz.trace() as t:
        (x.sqrt() - x.sigmoid() ** -2).prod().backward()
    why, model = net.t.explain(net.model.conv.weight), net.model
    things = [net.t, [net.t], residual(1)[1], why, why.terms, why.numeric, net.t.edges(), t]
    things += [t.diagnose(), *t.diagnose(), viz.summary(model, (2, 6, 7)), viz.kernels(model.conv)]
    for thing in things:
        text = printed(thing, encoding)
        assert text.isascii() and "\\u" not in text and "\\x" not in text


def test_the_spelling_is_readable():
    t = sketch().t
    assert "to v:  dL/dv = 2v = 16;  1 * 16 = 16" in printed(t, "cp1252")
    assert "to v:  ∂L/∂v = 2v = 16;  1 × 16 = 16" in printed(t, "utf-8")
    with pipe("cp1252"):
        assert legible("t₁₂ = x⁻² ⊙ Wᵀ, 3×3, Zoë, 重") == "t_12 = x^-2 * W.T, 3x3, Zoë, \\u91cd"


def test_a_name_can_be_given_as_it_was_printed():
    with viz.trace() as t:
        (P(2.0) * 3 + 1).backward()
    with pipe("ascii"):
        assert t.value("t_1") == t.value("t₁") == 6


def test_files_and_pictures_keep_their_signs(tmp_path):
    x = P(-1.0)
    with viz.trace() as t:
        x.sqrt().backward()
    expected = f"{t}\n", t.draw().source, t.explain(x).draw().source
    with pipe("cp1252"):
        text = t.save(tmp_path / "t.txt").read_text("utf-8")
        assert (text, t.draw().source, t.explain(x).draw().source) == expected


def test_a_trace_needs_only_numpy():
    program = """
import sys
sys.modules.update(dict.fromkeys("graphviz pygraphviz PIL matplotlib numba tqdm".split()))
import tinygrad_cnn as tg
w = tg.tensor(3.0, requires_grad=True)
with tg.viz.trace() as t:
    (w * w).backward()
print(t, t.explain(w), t._repr_mimebundle_(), tg.viz.summary(tg.nn.Linear(2, 2), (2,)))
"""
    settings = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": os.pathsep.join(sys.path)}
    text = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | settings, text=True
    )
    assert "dL/dw = 3 + 3 = 6" in text and "pip install graphviz" in text and "6 parameters" in text
