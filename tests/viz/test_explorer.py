"""The explorer, in headless Chromium and Firefox, at the sizes of a phone and a projector."""

import re
from collections import OrderedDict

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.ops.catalog import CALLS, as_tensors
from tests.viz import browsers
from tests.viz.browsers import DOWN, END, ENTER, HOME, LEFT, PHONE, PROJECTOR, RIGHT, UP, Page
from tests.viz.support import AWKWARD, P, cnn, needs_graphviz, residual, sketch, traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.vision import models
from tinygrad_cnn.viz.explaining.explanation import Explanation

pytestmark = needs_graphviz
both_sizes = pytest.mark.parametrize("size", [PHONE, PROJECTOR], ids=["phone", "projector"])

# Asks each question by way of the address, lists every term, and returns what the page then says.
ASK = """
const linked = (cell) => cell.cellIndex === 0 && cell.querySelector("button")?.title;
const cells = (row) => [...row.cells].map((cell) => linked(cell) || cell.textContent);
const read = (path, rows) => [...path.querySelectorAll(rows)].map(cells);
return arguments[0].map((address) => {
  dispatchEvent(new HashChangeEvent("hashchange", { newURL: `file:///${address}` }));
  for (let more; (more = document.querySelector(".rest button")); ) more.click();
  const why = document.getElementById("why");
  const paths = [...why.querySelectorAll(".path")];
  return {
    title: why.querySelector("h2").textContent,
    text: why.textContent,
    paths: paths.map((path) => read(path, ".term, .left-out")),
  };
});
"""
# Goes through every step, and returns the faults that it sees.
WALK = """
const faults = [], box = (element) => element.getBoundingClientRect();
const within = (a, b) =>
  a.top >= b.top - 1 && a.bottom <= b.bottom + 1 && a.left >= b.left - 1 && a.right <= b.right + 1;
const [words, stage, next] = ["words", "stage", "next"].map((id) => document.getElementById(id));
const screen = new DOMRect(0, 0, innerWidth, innerHeight), texts = [];
for (let step = 1; step <= document.getElementById("slider").max; step++) {
  next.click();
  texts.push(words.textContent);
  const isCut = words.scrollHeight - words.clientHeight + words.scrollWidth - words.clientWidth > 1;
  if (isCut || ![words, next].every((e) => within(box(e), screen))) faults.push(`text ${step}`);
  const cards = [...stage.querySelectorAll(".lit > .ring")].map(box);
  const isSeen = (card) => card.width > 30 && within(card, box(stage));
  if (!cards.length || !cards.every(isSeen)) faults.push(`card ${step}`);
  if (!box(document.getElementById("headings")).height) faults.push(`headings ${step}`);
}
return [faults.concat(window.errors), texts];
"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with browsers.start(request.param) as browser:
        yield browser


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The trace that a function makes, and its page. Each is made once for both browsers."""
    folder, pages = tmp_path_factory.mktemp("pages"), {}

    def save(make, **options):
        key = make.__name__ + "".join(f"-{name}-{value}" for name, value in options.items())
        if key not in pages:
            tg.manual_seed(0)
            t = make()
            pages[key] = t, t.save(folder / f"{key}.html", **options)
        return pages[key]

    return save


def scalars():
    return sketch().t


def lecture():
    x, k = P([[[[1.0, 2, 3], [4, 5, 6], [7, 8, 9]]]]), P([[[[1.0, 0], [-1, 2]]]])
    with viz.trace() as t:
        y = F.conv2d(x, k)
        L = y.square().sum()
        L.backward()
    return t


def blocks():
    return residual(2)[1]


def awkward():
    layers = OrderedDict(
        conv=nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 2), (1, 2), groups=2),
        norm=nn.BatchNorm2d(4),
        relu=nn.ReLU(),
        pool=nn.MaxPool2d(3, 2, 1),
        up=nn.ConvTranspose2d(4, 2, 2, 2),
        group=nn.GroupNorm(1, 2),
        mean=nn.AvgPool2d(2, 1, 1, count_include_pad=False),
        drop=nn.Dropout(),
        flatten=nn.Flatten(),
        fc=nn.LazyLinear(3),
    )
    model, x = nn.Sequential(layers), tg.randn(3, 2, 6, 5, requires_grad=True)
    model(x)
    model.conv.weight.requires_grad_(False)
    return traced(model, x, tg.tensor([0, 2, 1]))


def norms():
    layers = nn.GroupNorm(2, 6), nn.InstanceNorm2d(6, affine=True), nn.LayerNorm((5, 4))
    model = nn.Sequential(*layers, nn.GroupNorm(3, 6, affine=False), nn.Conv2d(6, 1, 1))
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return traced(model, tg.randn(3, 6, 5, 4, requires_grad=True))


def with_nan_and_penalty():
    model, _ = residual(1)
    model.fc.weight.data[1, 3] = tg.nan
    with viz.trace(model) as t:
        loss = F.cross_entropy(model(tg.randn(2, 1, 5, 5)), tg.tensor([0, 2]))
        (loss + sum(p.square().sum() for p in model.parameters())).backward()
    return t


def every_op():
    with viz.trace() as t:
        outs = [call.values[0](*as_tensors(*call.values)) for call in CALLS]
        tg.autograd.backward(outs, [tg.randn_like(out) for out in outs])
    return t


def number(text):
    return float(re.sub("[×=() ]", "", text).replace("−", "-"))


def ask(page, questions):
    fields = [(value.number, "_".join(map(str, at)), side) for value, at, side in questions]
    return page.run(ASK, ["#tensor={}&at={}&side={}".format(*three) for three in fields])


def some_entry(value, rng):
    return tuple(int(rng.integers(size)) for size in value.array.shape)


def assert_as_explained(page, story, values):
    """Each term that the page shows is one of `t.explain`, and none that counts is missing."""
    rng = np.random.default_rng(0)
    whys = [Explanation(story, v, some_entry(v, rng)) for v in values if v.array.size]
    for why, said in zip(
        whys, ask(page, [(w.value, w.index, "gradient") for w in whys]), strict=True
    ):
        assert said["title"] == f"{why.subject} = {numeral(why.total)}"
        assert len(said["paths"]) == len(why.flows)
        for flow, rows in zip(why.flows, said["paths"], strict=True):
            shares = why.shares(flow)
            assert f"sends {numeral(float(flow.gradient[why.index]))}" in said["text"]
            local = np.zeros(shares.flow.sender.array.shape)
            local[shares.region] = shares.local
            noise = 1e-5 * np.abs(np.nan_to_num(local)).max(initial=1e-9)
            for name, upstream, shown, product in rows:
                before, _, place = name.partition(story.partial(shares.flow.sender))
                at = tuple(map(int, re.findall(r"\d+", place)))
                assert not before
                g = float(story.gradients[shares.flow.sender][at])
                assert upstream == numeral(g)
                assert number(shown) == pytest.approx(local[at], 1e-3, noise, nan_ok=True), name
                if np.isfinite(g * local[at]):
                    assert number(product) == pytest.approx(g * local[at], 1e-3, noise * abs(g))
                local[at] = 0
            assert not (np.abs(local) > noise).any(), why.subject
            sizes = np.nan_to_num([abs(number(row[-1])) for row in rows], nan=np.inf).tolist()
            assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("make", [scalars, lecture, blocks, awkward, norms, with_nan_and_penalty])
def test_the_terms_of_every_gradient_are_those_of_explain(browser, saved, make):
    t, path = saved(make)
    story = t._story()
    size = PROJECTOR if make in (scalars, awkward) else PHONE  # which draws only the answer
    page = Page(browser, path, size)
    page.button("Why")
    assert_as_explained(page, story, story.gradients)


def test_so_are_those_of_every_op(browser, saved):
    t, path = saved(every_op)
    story, page = t._story(), Page(browser, path, PHONE)
    page.button("Why")
    assert_as_explained(page, story, [value for value in story.gradients if not value.op])


def test_a_value_is_the_sum_of_its_products(browser, saved):
    t, path = saved(awkward)
    story, rng = t._story(), np.random.default_rng(0)
    sums = [v for v in story.values if v.op_name.startswith(("conv2d", "linear", "avg_pool"))]
    questions = [(v, some_entry(v, rng), "value") for v in sums * 3]
    page = Page(browser, path)
    for (value, at, _), said in zip(questions, ask(page, questions), strict=True):
        assert said["title"].endswith(f"= {numeral(float(value.array[at]))}")
        products = [number(row[-1]) for rows in said["paths"] for row in rows]
        assert sum(products) == pytest.approx(value.array[at], abs=1e-3 * np.abs(products).sum())
    (said,) = ask(page, [(story.find("norm.out"), (0, 1, 0, 0), "value")])
    assert f"({numeral(float(t.value('conv.out')[0, 1, 0, 0]))} − mean" in said["text"]


@both_sizes
@pytest.mark.parametrize("make", [scalars, blocks, with_nan_and_penalty])
def test_at_every_step_the_text_is_whole_and_the_cards_in_view(browser, saved, make, size):
    faults, texts = Page(browser, saved(make)[1], size).run(WALK)
    assert faults == [] and len(texts) > 10
    if make is with_nan_and_penalty:
        assert any("NaN of the forward pass comes in with fc.weight" in text for text in texts)


def test_keys_walk_through_both_passes_and_a_reload_keeps_the_step(browser, saved):
    page = Page(browser, saved(scalars)[1])
    page.press(RIGHT * 3)
    assert page.all("#words > *") == ["forwardu = w·x = 6", "w: 3", "x: 2"]
    assert "3 × 2 = 6" in page.text("#why") and not any("∂" in w for w in page.visible())
    page.press("b" + RIGHT * 3)
    assert "∂L/∂x waits for more paths" in page.text("#words")
    assert page.text("#why h2") == "∂L/∂x: not computed yet"
    assert page.all("#why h3") == ["Step 2 sends 16"]
    page.press(END + LEFT)
    browser.execute_async_script("setTimeout(arguments[0], 100)")
    page.run("delete document.body.dataset.ready; location.reload()")
    page.wait()
    assert "16 × 2 = 32" in page.text("#words") and "∂L/∂x = 16 + 48 = 64" not in page.visible()
    page.press("+++" + HOME)
    assert page.all(".lit, .future, .unknown") == []
    assert page.box("#stage > svg")["bottom"] <= page.box("#stage")["bottom"] + 1


def test_the_keyboard_finds_a_weight_and_follows_its_gradient_to_the_loss(browser, saved):
    t, path = saved(blocks)
    page = Page(browser, path)
    page.press("/stem.w" + ENTER)
    assert page.text("#why h2") == t.explain("stem.weight").headline()
    page.find("[aria-label='∂loss/∂stem.weight']").send_keys(LEFT * 2 + DOWN * 2)
    index = (*t.explain("stem.weight").index[:2], 2, 0)
    assert page.text("#why h2") == t.explain("stem.weight", index).headline()
    for _ in range(30):
        if page.all(".term"):
            page.find(".term button").send_keys(ENTER)
    assert page.text("#why h2") == "∂loss/∂loss = 1"


def test_pointing_reads_a_cell_and_a_click_lights_its_window(browser, saved):
    page = Page(browser, saved(lecture)[1])
    cell = page.find("#inside .cell")
    page.actions().move_to_element(cell).perform()
    assert page.text("#tip") == "y[0, 0, 0, 0] = 7"
    page.actions().click().perform()
    assert page.all("#why .term td:last-child") == ["= 10", "= −4", "= 1", "= 0"]
    window, first = page.box("#stage .window"), page.box("#n0 .cell")
    assert window["x"] == pytest.approx(first["x"], abs=3)
    assert window["width"] == pytest.approx(2 * first["width"], abs=6)


def test_samples_and_the_one_scale(browser, saved):
    t, path = saved(blocks)
    page = Page(browser, path)
    page.find("#sample").send_keys("1")
    index = tuple(map(int, page.all("#inside input", "e.value")))
    assert index[0] == 1
    assert page.text("#why h2").endswith(numeral(float(t.value("stem.out")[index])))
    before = page.all("#stage [id^=a_gradient] image", "e.getAttribute('href')")
    page.click("#one-scale")
    assert page.all("#stage [id^=a_gradient] image", "e.getAttribute('href')") != before
    assert len(set(page.all("#inside figcaption.gradient"))) == 1


def test_a_block_opens_in_place_with_its_skip(browser, saved):
    page = Page(browser, saved(blocks, depth=2)[1])
    skips = ".skip:not(.away)"
    assert "▸ body.0" in page.visible() and page.all(skips) == []
    top, height = page.box("#n0")["top"], page.box("#stage > svg")["height"]
    page.find("#block1").send_keys(ENTER)
    assert {"▾ body.0", "body.0.conv1", "▸ body.1"} <= set(page.visible())
    assert len(page.all(skips)) == 2 and page.box("#stage > svg")["height"] > height
    rings = page.all(".node:not(.away) > .ring", "e.getBoundingClientRect().toJSON()")
    rings.sort(key=lambda ring: ring["top"])
    assert all(a["bottom"] <= b["top"] + 4 for a, b in zip(rings, rings[1:], strict=False))
    page.actions().move_to_element(page.find("#block1open > .ring")).click().perform()
    assert "body.0.conv1" not in page.visible() and page.all(skips) == []
    assert page.box("#n0")["top"] == pytest.approx(top, abs=40)


def test_fingers_tap_pan_and_pinch(browser, saved):
    page = Page(browser, saved(blocks)[1], PHONE)
    start = page.box("#stage > svg")
    page.touch([(150, 250), (130, 250), (100, 250)], [(250, 250), (270, 250), (300, 250)])
    assert page.box("#stage > svg")["width"] == pytest.approx(2 * start["width"], 0.05)
    page.touch([(200, 250), (230, 250), (260, 250)])
    panned = page.box("#stage > svg")
    page.click("#next")
    assert (page.box("#stage > svg")["x"], page.box("#stage > svg")["width"]) == pytest.approx(
        (panned["x"], panned["width"])
    )
    card = page.box(".lit > .ring")
    page.touch([(200, card["y"] + 20)])
    assert page.find("#inside").is_displayed() and page.text("#inside h2").startswith("x")
    cell = page.box("#inside .map.live g")
    page.touch([(cell["x"] + 5, cell["y"] + 5)])
    assert page.text("#why.shown h2").startswith("x[0, 0, 0, 0] = ")


@pytest.mark.parametrize(
    ("make", "name", "source"),
    [(lecture, "y", "x"), (awkward, "conv.out", "x"), (awkward, "pool.out", "relu.out")],
)
def test_im2col_fills_its_rows_and_col2im_adds_up_the_gradient(browser, saved, make, name, source):
    t, path = saved(make)
    page, value = Page(browser, path), t._story().find(name)
    ask(page, [(value, (0, 0, 0, 0), "value")])
    page.button("im2col")
    page.find("#window").send_keys(END)
    window = value.argument("window")
    row = tg.kernels.columns.im2col(t.value(source)[:1, :1], window)[-1]
    shown = [number(w or "0") for w in page.all("#scene .wide text")[-row.size :]]
    assert shown == pytest.approx(row, 0.06)
    page.button("Back")
    page.find("#window").send_keys(END)
    shown = [number(w) for w in page.all("#scene figure:last-child text") if w]
    if make is lecture:
        assert shown == pytest.approx(t.gradient(source)[0, 0].ravel(), 0.06)
    else:  # too many to write, so point at the middle one
        page.actions().move_to_element(page.find("#scene figure:last-child g")).perform()
        assert page.text("#tip") in map(numeral, t.gradient(source)[0, 0, 1:-1].ravel().tolist())


def test_a_frozen_weight_does_not_give_away_the_gradient_of_its_bias(browser, saved):
    page = Page(browser, saved(awkward)[1])
    assert any(words.startswith("Σ g, size") for words in page.visible())
    page.press(RIGHT * 2)
    assert "frozen" in page.visible() and not any("size" in w for w in page.visible())


def wide():
    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3))
    return traced(model, tg.randn(6, 3, 8, 8))


def test_a_page_says_what_it_left_out_and_its_sums_stay_whole(browser, saved):
    t, path = saved(wide, max_numbers=2000, sample=4)
    page = Page(browser, path)
    assert "only sample 4 of a batch of 6, and only the first channels" in page.text("#words")
    why = t.explain("0.weight", (0, 1, 2, 2))
    (said,) = ask(page, [(why.value, why.index, "gradient")])
    (rows,) = said["paths"]
    assert len(rows) == 6 * 6 + 1 and rows[-1][0] == "terms left out of this page"
    rest = sum(term.contribution for term in why.terms if term.element[0] != 4)
    assert number(rows[-1][-1]) == pytest.approx(rest, 1e-3)
    page.press("/2.weight" + ENTER)
    page.button("im2col")
    page.button("Back")
    assert "filters, so these are parts of sums" in page.text("#scene")


def grouped():
    model = nn.Sequential(nn.Conv2d(4, 4, 3, groups=2), nn.MaxPool2d(2))
    return traced(model, tg.randn(1, 4, 40, 12, requires_grad=True))


def test_what_was_left_out_never_shows_as_nan(browser, saved):
    t, path = saved(grouped, max_numbers=3000)
    page, story = Page(browser, path), t._story()
    ask(page, [(story.find("0.out"), (0, 3, 37, 9), "value")])
    assert "NaN" not in page.text("#why")
    page.button("im2col")
    for direction in ("Forward", "Back"):
        page.button(direction)
        page.find("#im2col [aria-label=Channel]").send_keys(DOWN * 2, UP * 2)
        assert "NaN" not in page.text("#scene")
        page.find("#window").send_keys(END)
        assert "NaN" not in page.text("#scene") and "left out of this page" in page.text("#scene")
    page.actions().move_to_element(page.find("#scene figure:last-child g")).perform()
    assert page.text("#tip") != "NaN"


def photo():
    return traced(nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.ReLU()), tg.rand(1, 3, 40, 40))


def test_the_input_is_the_last_to_lose_rows(browser, saved):
    page = Page(browser, saved(photo, max_numbers=10000)[1])
    assert "only the first channels or rows" in page.text("#words")
    assert page.all("#why caption") == ["x", "0.bias"]  # both have terms
    page.find("#n0").send_keys(ENTER)
    assert page.text("#inside h2").startswith("x") and "holds only" not in page.text("#inside")


def signal():
    return traced(nn.Sequential(nn.Conv1d(1, 4, 5)), tg.randn(2, 1, 1000))


def test_a_long_signal_is_tall_enough_to_point_at(browser, saved):
    page = Page(browser, saved(signal)[1])
    assert "⋆" in page.text("#why")
    assert min(page.all("#inside .map image", "e.getBoundingClientRect().height")) > 30


def resnet18():
    return traced(models.resnet18().eval(), tg.rand(1, 3, 224, 224), tg.tensor([3]))


def test_resnet18_on_an_image_of_full_size(browser, saved):
    t, path = saved(resnet18)
    page = Page(browser, path)
    assert path.stat().st_size < 30e6 and "only the first channels" in page.text("#words")
    page.press("/layer4.1.bn2" + ENTER)
    assert page.text("#why h2") == t.explain("layer4.1.bn2.out").headline()
    assert "▾ layer4.1" in page.visible() and "▸ layer4.0" in page.visible()


def test_the_picture_survives_a_change_of_size(browser, saved):
    page = Page(browser, saved(blocks)[1])
    page.press("b" + "+" * 4)
    browser.switch_to.default_content()
    page.run("Object.assign(document.querySelector('iframe'), {width: 360, height: 600})")
    browser.switch_to.frame(0)
    page.wait("document.querySelectorAll('#tabs button').length == 5")
    page.button("Graph")
    card, stage = page.box(".lit > .ring"), page.box("#stage")
    assert 0 <= card["left"] < card["right"] <= 360
    assert stage["top"] <= card["top"] < card["bottom"] <= stage["bottom"]


NAMES = [*AWKWARD, "<img src=x onerror=alert(1)>", "<!--<script>", "<!-- facts -->"]


def named_tensors():
    tensors = {name: P(1.0) for name in NAMES}
    with viz.trace(tensors) as t:
        tg.stack(list(tensors.values())).sum().backward()
    return t


def named_layers():
    model = nn.Sequential()
    for name in NAMES:
        model.add_module(name, nn.Sequential(nn.Linear(2, 2), nn.Tanh()))
    return traced(model, tg.ones(1, 2))


@pytest.mark.parametrize(("make", "sign"), [(named_tensors, ""), (named_layers, "▾ ")])
def test_names_stay_text_and_nothing_is_fetched(browser, saved, make, sign):
    path = saved(make)[1]
    page = Page(browser, path)
    assert {sign + name for name in NAMES} <= set(page.visible())
    page.press("/<img" + ENTER)
    assert page.text("#inside h2").startswith(NAMES[-3])
    assert page.all("img") == [] and len(page.all("script")) == 3
    assert set(re.findall(r"https?://([^/]+)", path.read_text("utf-8"))) == {"www.w3.org"}  # xmlns


def test_a_notebook_shows_the_page_or_else_the_picture(browser, tmp_path):
    path = tmp_path / "notebook.html"
    output = cnn().t._repr_mimebundle_()["text/html"]
    path.write_text(f'<meta charset="utf-8">{output}', "utf-8")
    browser.get(path.as_uri())
    assert not browser.find_element("tag name", "img").is_displayed()
    browser.switch_to.frame(0)
    browser.implicitly_wait(20)
    assert "conv.out" in browser.find_element("css selector", "[data-ready] #inside h2").text
    browser.implicitly_wait(0)
    browser.switch_to.default_content()
    browser.execute_script("document.querySelector('iframe').remove()")
    assert browser.find_element("tag name", "img").size["height"] > 300
