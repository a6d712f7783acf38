"""Hand-sized numbers, landscapes, slides and worksheets, and layers that get no gradient."""

import re

import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.support import P, cnn, needs_graphviz, residual, shown, sketch, traced, words
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.viz import rendering

pytestmark = needs_graphviz
X_GRADIENT, K_GRADIENT = "14|18|0|12|40|36|−26|22|60", "304|392|568|656"


def lecture(as_layer):
    x, conv = P([[[[1.0, 2, 3], [4, 5, 6], [7, 8, 9]]]]), nn.Conv2d(1, 1, 2, bias=False)
    conv.weight.data = tg.tensor([[[[1.0, 0], [-1, 2]]]])
    with viz.trace(conv) as t:
        (conv(x) if as_layer else F.conv2d(x, conv.weight)).square().sum().backward()
    return t


@pytest.mark.parametrize("landscape", [False, True])
@pytest.mark.parametrize("as_layer", [False, True])
def test_the_lecture_example_shows_its_numbers_and_its_worksheet_no_gradient(as_layer, landscape):
    t = lecture(as_layer)
    full, blank = ("|".join(shown(t, landscape=landscape, worksheet=w)) for w in (False, True))
    for values in "1|2|3|4|5|6|7|8|9", "1|0|−1|2", "7|9|13|15":
        assert values in full and values in blank
    assert X_GRADIENT in full and K_GRADIENT in full
    source = t.draw(landscape=landscape, worksheet=True).source
    assert not re.search(r">\s*(−26|656|30)<|→ \d|, size \d", source) and "______" in blank


def test_the_text_has_the_numbers_too():
    lines = [" ".join(line.split()) for line in str(lecture(True)).splitlines()]
    assert "14 18 0|12 40 36|−26 22 60" in "|".join(lines) and "304 392" in lines


def test_a_worksheet_of_scalars():
    blank = "|".join(shown(sketch().t, worksheet=True))
    assert "∂L/∂x = ______" in blank and "|64|" in blank and not re.search("16|32|48", blank)


@pytest.mark.parametrize("make", [lambda: cnn().t, lambda: residual(3)[1]])
def test_a_landscape_has_the_shape_of_a_slide_and_every_card(make):
    t = make()
    svg = t.draw(landscape=True).pipe("svg")
    width, height = map(float, re.search(rb'width="(\d+)pt" height="(\d+)pt"', svg).groups())
    assert 1.3 < width / height < 3.5
    assert {"flatten", "fc", "cross_entropy", "reshape(g)"} <= set(words(svg))
    assert "im2col" in shown(cnn().t, landscape=True, open="conv")


def test_the_card_of_a_transposed_convolution_is_brief_and_its_input_is_no_gradient():
    layer = nn.ConvTranspose2d(4, 1, 4, 2, 1)
    with viz.trace(layer) as t:
        layer(tg.randn(2, 4, 3, 3)).sum().backward()
    said = " ".join(shown(t, landscape=True))
    assert "kernel_size=4, stride=2, padding=1" in said and "upstream" not in said
    assert t.value("x").shape == (2, 4, 3, 3)


def test_a_picture_for_each_step(tmp_path):
    paths = sketch().t.save_steps(tmp_path / "step.svg")
    assert [path.name for path in paths] == [f"step-{n:02}.svg" for n in range(1, 12)]
    slides = ["|".join(words(path.read_bytes())) for path in paths]
    assert "u = w·x = 6" in slides[2] and "∂" not in slides[2] and "64" not in slides[2]
    assert "16 × 2 = 32" in slides[-2] and "48" not in slides[-2]
    assert "∂L/∂x = 16 + 48 = 64" in slides[-1]
    assert len({re.search('viewBox="[^"]*"', path.read_text("utf-8"))[0] for path in paths}) == 1


@pytest.mark.parametrize("landscape", [False, True])
def test_a_layers_gradients_come_in_turn(tmp_path, landscape):
    paths = lecture(True).save_steps(tmp_path / "step.dot", landscape=landscape)
    sources = [path.read_text("utf-8") for path in (paths[0], *paths[-3:])]
    slides = ["|".join(words(rendering.picture(source, "svg"))) for source in sources]
    assert [X_GRADIENT in slide for slide in slides] == [False, False, True, True]
    assert [K_GRADIENT in slide for slide in slides] == [False, False, False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, to: t.save(to / "t.html", worksheet=True), "worksheet is for pictures"),
        (lambda t, to: t.save(to / "t.html", max_numbers=0), "max_numbers must be"),
        (lambda t, to: t.save(to / "t.html", max_numbers=None), "max_numbers must be"),
        (lambda t, to: t.save_steps(to / "t.html"), "cannot tell a format"),
        (lambda t, to: t.save_steps(to / "t.png", worksheet=True), "one picture"),
    ],
)
def test_options_that_do_not_fit_the_file(tmp_path, call, message):
    with pytest.raises(InputError, match=message):
        call(sketch().t, tmp_path)
    assert not list(tmp_path.iterdir())


def test_layers_that_are_cut_off_stay_in_the_picture():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.unused, self.last = (nn.Linear(12, 12) for _ in range(3))

        def forward(self, x):
            self.unused(x)
            return self.last(self.first(x).detach())

    t = traced(Net(), tg.randn(2, 12))
    assert {"first", "unused", "last", "detach", "not computed"} <= set(shown(t))
    assert "= detach(first.out)" in str(t) and t.gradient("first.out") is None


def test_a_folded_frozen_block_says_so():
    block = nn.Sequential(*(nn.Linear(12, 12) for _ in range(3))).requires_grad_(False)
    picture = shown(traced(nn.Sequential(block, nn.Linear(12, 2)), tg.randn(2, 12)), depth=1)
    assert "frozen" in picture and "not computed" not in picture


def test_each_name_in_the_text_is_on_a_card():
    t = traced(nn.Sequential(nn.Conv1d(2, 3, 3), nn.ReLU()), tg.randn(2, 2, 20))
    names = set(re.findall("t[₀-₉]+", str(t)))
    assert len(names) > 2 and names <= set(re.findall("t[₀-₉]+", " ".join(shown(t))))


def test_a_nan_elsewhere_stays_out_of_an_explanation():
    x, w = P([[1.0, 2.0]]), tg.tensor([[3.0, tg.nan], [5.0, 7.0]])
    with viz.trace() as t:
        F.linear(x, w).backward(tg.ones(1, 2))
    why = t.explain(x, (0, 0))
    assert why.shares(why.flows[0]).products.tolist() == [[3, 5]]


def test_the_page_of_a_long_chain_says_that_it_leaves_out_the_middle(tmp_path):
    y = P(1.0)
    with viz.trace() as t:
        for _ in range(1100):
            y = y + 1
        y.backward()
    page = t.save(tmp_path / "t.html").read_text("utf-8")
    assert "leaves out the numbers of 952 steps in the middle" in page
