import itertools
import json
import os
import re
import subprocess
import sys

import graphviz
import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.support import AWKWARD, P, cnn, needs_graphviz, residual, shown, sketch, traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.columns import col2im
from tinygrad_cnn.viz.drawing import opening

pytestmark = needs_graphviz


def cards(graph):
    return len(re.findall(r"^\tn\d+ \[label", graph.source, re.MULTILINE))


def test_scalars_show_expression_value_gradient_and_arithmetic():
    s = sketch()
    assert isinstance(s.t.draw(), graphviz.Digraph)
    words = shown(s.t)
    assert {"u = w·x", "64", "∂L/∂v = 2v = 16", "∂u/∂x = w = 3"} <= set(words)
    assert f"∂L/∂x = 16 + 48 = {s.x.grad.item():g}" in words
    assert "3|∂u/∂x = w = 3|16|×|3|=|48" in "|".join(words)


def test_small_tensors_show_their_numbers():
    w = P([[0.5, -1.5], [2.5, 4.0]])
    with viz.trace() as t:
        (tg.tensor([[3.0, 7.0]]) @ w).square().sum().backward()
    assert "|".join(map(numeral, w.grad.flatten().tolist())) in "|".join(shown(t))


def test_a_network_has_a_card_for_each_layer():
    net = cnn()
    words = shown(net.t)
    assert cards(net.t.draw()) == 7
    assert {"conv", "Conv2d", "2 → 3, 3×2, padding 1", "(2, 3, 6, 8)", "weight 3×2×3×2"} <= set(
        words
    )
    assert f"gᵀ @ x, size {numeral(net.model.fc.weight.grad.norm().item(), 3)}" in words
    change = words[words.index("col2im(g @ weight)") + 1]
    assert f"→ {numeral(net.x.grad.norm().item(), 3)} (×" in change
    assert net.t.draw(sample=1).source != net.t.draw().source.replace("sample 0", "sample 1")


def test_a_network_before_backward():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2))
    with viz.trace(model) as t:
        model(tg.ones(1, 1, 6, 6))
    words = shown(t, open="1")
    assert words.count("not computed") == 8  # the hand-sized weight and bias have rows too
    assert not any("‖g‖ " in w and "→" in w for w in words)
    with viz.trace(model) as t, tg.no_grad():
        model(tg.ones(1, 1, 6, 6))
    assert cards(t.draw()) == 3


def test_modules_fold_by_depth_and_open_on_request():
    model, t = residual(2)
    assert [cards(t.draw(depth=depth)) for depth in (0, 1, 2, 3)] == [3, 6, 7, 17]
    assert cards(t.draw(depth=1, open="body.1")) == 12
    assert {"body.0", "6 steps", "back through 6 steps"} <= set(shown(t, depth=2))
    assert {"body.1.conv2", "body.0"} <= set(shown(t, depth=1, open=model.body[1].conv2))


def test_an_opened_convolution_and_pool():
    words = shown(cnn().t, open=["conv", "pool"])
    order = [word for word in words if word in ("im2col", "product", "maximum", "reshape")]
    assert order == ["im2col", "product", "reshape", "im2col", "maximum", "reshape"]
    assert words.count("col2im(g)") == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.conv2d(x, tg.randn(6, 2, 3, 2), None, (2, 1), 1, groups=2),
        lambda x: F.max_pool2d(x, (3, 2), 2, 1, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    ],
)
def test_col2im_of_the_opened_gradient_is_the_real_one(function):
    x = tg.randn(2, 4, 6, 7, requires_grad=True)
    with viz.trace() as t:
        y = function(x)
        y.backward(tg.randn_like(y))
    value = t._story().find(y)
    columns, _ = opening.stages(value, t.gradient(y), sample=1)
    image = col2im(columns.gradient, (1, 4, 6, 7), value.argument("window"))
    np.testing.assert_allclose(image[0], x.grad[1].numpy(), atol=1e-5)
    assert "col2im(g)" in t.draw(open=y).source


@pytest.mark.parametrize("make", [lambda: sketch().t, lambda: cnn().t, lambda: residual(1)[1]])
def test_no_two_boxes_overlap(make):
    layout = json.loads(make().draw().pipe("json0"))
    boxes = [
        (*map(float, node["pos"].split(",")), 72 * float(node["width"]), 72 * float(node["height"]))
        for node in layout["objects"]
        if "pos" in node
    ]
    assert len(boxes) > 5
    for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(boxes, 2):
        assert abs(x - x2) >= (w + w2) / 2 or abs(y - y2) >= (h + h2) / 2


def test_fifty_layers_fold_into_their_blocks():
    _, t = residual(24)
    assert cards(t.draw()) == 29 and "body.23" in shown(t)


def test_what_is_opened_stays_in_view_in_a_long_network():
    model = nn.Sequential(*(nn.Conv2d(1, 1, 1) for _ in range(60)))
    t = traced(model, tg.ones(1, 1, 3, 3))
    assert cards(t.draw()) == 31 and "  im2col<" in t.draw(open="30").source
    assert "  im2col<" not in t.draw(open="58", max_cards=5).source


def test_a_chain_of_ten_thousand_ops_folds():
    y, w = P(1.0), P(1.0)
    with viz.trace() as t:
        for _ in range(10_000):
            y = y * w
        y.backward()
    words = shown(t)
    assert cards(t.draw()) == 7 and cards(t.draw(max_cards=20)) == 20
    assert "∂L/∂w = 1 + 1 + … (10,000 terms) = 10000" in words
    assert "… 9,922 more …" in viz.make_dot(y).source


def test_a_stack_of_thousands():
    w = P(1.0)
    with viz.trace() as t:
        tg.stack([w * i for i in range(3000)]).sum().backward()
    assert "t₃₀₀₁ = stack(t₁, t₂, …, t₃₀₀₀)" in shown(t) and "to t₃₀₀₀:  g[2999]" in str(t)


def test_any_name_stays_text():
    tensors = {name: P(1.0) for name in [*AWKWARD, "a\x00b\n"]}
    with viz.trace(tensors) as t:
        tg.stack(list(tensors.values())).sum().backward()
    assert {*AWKWARD, "a\\x00b\\n"} <= set(shown(t))
    assert '∂L/∂w"1 = 1' in shown(t.explain('w"1'))

    model = nn.Sequential()
    for name in AWKWARD:
        model.add_module(name, nn.Linear(5, 5))
    assert set(AWKWARD) <= set(shown(traced(model, tg.ones(1, 5))))


@pytest.mark.parametrize(
    "x",
    [
        tg.zeros(0, 3, 4, 4),
        tg.zeros(2, 0),
        tg.full((2, 40), tg.nan),
        tg.full((2, 40), 1e308, dtype=tg.float64),
        tg.ones(2, 3, 1, 900),
        tg.ones(2, 30, 900, 1),
        tg.ones(2, 2, 2, 3, 3, dtype=tg.float16),
        tg.ones(997),
    ],
    ids=lambda x: str(tuple(x.shape)),
)
def test_odd_tensors_are_drawn(x):
    x = x.clone().requires_grad_()
    with viz.trace() as t:
        (x * 3).relu().sum().backward()
    assert str(tuple(x.shape)) in t.draw().source and str(tuple(x.shape)) in str(t)


def test_the_same_trace_gives_the_same_dot_and_needs_only_numpy_and_graphviz():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['PIL', 'matplotlib', 'numba']));"
        "import tinygrad_cnn as tg; from tests.viz.support import *; tg.manual_seed(0);"
        "print(ascii([t.draw().source for t in (residual(1)[1], sketch().t)]))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for seed in "12"
    )
    assert first == second and first.count(b"digraph") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": -1}, "depth"),
        ({"depth": 1.5}, "depth must be a whole number; got 1.5"),
        ({"sample": 2}, "sample must be between 0 and 1; got 2"),
        ({"sample": None}, "sample must be a whole number"),
        ({"sample": tg.ones(2)}, "sample must be a whole number"),
        ({"max_cards": 2}, "at least 3"),
        ({"open": "conv7"}, "cannot open 'conv7'"),
        ({"open": True}, "cannot open True"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        cnn().t.draw(**options)


@needs_graphviz
@pytest.mark.parametrize("whole", [np.int64, tg.tensor])
def test_an_option_may_be_what_argmax_returns(whole, tmp_path):
    t, options = cnn().t, {"sample": 1, "depth": 1, "max_cards": 5}
    given = {name: whole(number) for name, number in options.items()}
    assert t.draw(**given).source == t.draw(**options).source
    assert '"sample": 1' in t.save(tmp_path / "t.html", **given).read_text("utf-8")


@needs_graphviz
def test_the_reshapes_inside_a_layer_do_not_hide_its_rule():
    model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.MaxPool1d(2), nn.Linear(3, 2))
    t = traced(model, tg.randn(2, 2, 8, requires_grad=True))
    assert {"col2im(g @ weight)", "to_winners(g)", "g @ weight"} <= set(shown(t))
    assert any(piece.startswith("gᵀ @ im2col(x), size") for piece in shown(t))
    opened = shown(t, open=[model[0], model[1]])
    assert opened.count("im2col") == opened.count("col2im(g)") == opened.count("reshape") == 2


def test_the_result_of_conv1d_can_be_opened():
    with viz.trace() as t:
        y = tg.nn.functional.conv1d(tg.ones(1, 1, 5), P([[[1.0, 2.0]]]))
    assert "a row for each window" in t.draw(open=y).source


def test_the_channels_of_a_lone_image_are_no_batch():
    t = traced(nn.Conv2d(3, 2, 3), tg.randn(3, 6, 6))
    with pytest.raises(InputError, match="between 0 and 0"):
        t.draw(sample=1)


def test_every_edge_of_make_dot_runs_from_an_input_to_its_op():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 1))
    edges = re.findall(r"n(\d+) -> n(\d+)", viz.make_dot(model(tg.ones(1, 2)), model).source)
    assert len(edges) == 6 and all(int(tail) < int(head) for tail, head in edges)
