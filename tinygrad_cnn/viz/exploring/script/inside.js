// Look inside: every channel of the chosen tensor, values beside gradients, and then its weights.
import { isCut, isInside, lengths, sizeOf } from "./arrays.js";
import { button, byId, figure, html, numberBox, quiet, refill } from "./dom.js";
import { absence, choose, facts, nameOf, state, tensors, update } from "./state.js";
import { Part, scaleOf, statement, tensorMap } from "./tensormap.js";
import { numeral } from "./words.js";

const SIDES = ["value", "gradient"];
// Each key moves along the axis this far from the last one, by this much.
const MOVES = {
  ArrowLeft: [1, -1],
  ArrowRight: [1, 1],
  ArrowUp: [2, -1],
  ArrowDown: [2, 1],
  PageUp: [3, -1],
  PageDown: [3, 1],
};

let insideLayer; // the tensor whose card is shown. It stays while one of its weights is chosen.

const weightsOf = (tensor) => {
  const inputs = new Set(tensor.edges.map((edge) => edge.source));
  return [...inputs].filter((input) => input.made === 0);
};

function moveByKey(event, tensor, side) {
  const isChosen = state.choice.id === tensor.id;
  const index = isChosen ? [...state.choice.index] : new Part(tensor, "value").indexOf(0);
  if (event.key === "Enter") return choose(tensor, index, side);
  if (!(event.key in MOVES)) return;
  event.preventDefault();
  event.stopPropagation();
  const [fromEnd, by] = MOVES[event.key];
  const axis = index.length - fromEnd;
  if (axis < 0) return;
  const [start, end] = tensor.value.box[axis];
  index[axis] = Math.max(start, Math.min(end - 1, index[axis] + by));
  choose(tensor, index, side, { view: "inside" });
}

/** Values beside gradients. `view` is where a click on a cell leads. */
function sideBySide(tensor, { leading, tall, view }) {
  const width = (byId("inside").clientWidth - 30) / 2;
  const marks = state.choice.id === tensor.id ? [state.choice.index] : [];
  const figures = SIDES.map((side) => {
    const pick = (index) => choose(tensor, index, side, { view });
    const map = tensorMap(tensor, side, { width, height: width * tall, leading, marks, pick });
    const label = `${nameOf(tensor, side)}${leading ? ", one channel" : ""}`;
    if (absence(tensor, side)) return figure(side, side, map);
    map.setAttribute("tabindex", 0);
    map.setAttribute("aria-label", label);
    map.addEventListener("keydown", (event) => moveByKey(event, tensor, side));
    const peak = scaleOf(tensor, side);
    return figure(`${side}, up to ±${numeral(peak, 3)}`, side, map);
  });
  return html("div", { class: "maps top" }, figures);
}

/** The chosen entry: a box for each coordinate, and its two numbers. */
function chosenEntry(tensor) {
  const { index, side } = state.choice;
  const boxes = tensor.value.box.map(([start, end], axis) => {
    const set = (i) => choose(tensor, index.with(axis, i), side, { view: "inside" });
    return numberBox(`Index ${axis}`, index[axis], [start, end - 1], set);
  });
  const numbers = SIDES.map((one) => {
    const ask = () => choose(tensor, index, one);
    return html("div", {}, button(statement(tensor, one, index), ask, { class: `link ${one}` }));
  });
  return [boxes.length > 0 && html("div", { class: "line" }, "Entry", boxes), numbers];
}

function tensorSection(tensor, heading) {
  const { shape, box } = tensor.value;
  const isChosen = state.choice.id === tensor.id && isInside(state.choice.index, shape);
  const planes = sizeOf(lengths(box).slice(Number(tensor.isBatch), -2));
  const hasPlanes = planes > 1 && sizeOf(shape.slice(-2)) > 1;
  const spans = box.map(([start, end]) => `${start}:${end}`).join(", ");
  const leading = state.choice.index.slice(0, -2);
  const isEnlarged = isChosen && hasPlanes;
  return [
    html(
      heading,
      {},
      tensor.name,
      html("span", { class: "quiet" }, shape.length > 0 && ` (${shape.join(", ")})`),
    ),
    tensor.edges.length > 0 && quiet(tensor.definition),
    facts.findings
      .filter((finding) => finding.tensor === tensor.id)
      .map((finding) => html("p", { class: "warning" }, `⚠ ${finding.message}`)),
    isCut(tensor.value) && quiet(`This page holds only [${spans}] of it.`),
    isEnlarged && sideBySide(tensor, { leading, tall: 0.9, view: "why" }),
    isEnlarged && [chosenEntry(tensor), quiet("All channels:")],
    sideBySide(tensor, { tall: planes > 16 ? 1.6 : 1, view: hasPlanes ? "inside" : "why" }),
    isChosen && !isEnlarged && chosenEntry(tensor),
  ];
}

export function drawInside() {
  const tensor = tensors.get(state.choice.id);
  const before = insideLayer;
  if (!insideLayer || !weightsOf(insideLayer).includes(tensor)) {
    insideLayer = facts.tensors.find((one) => one.card === tensor.card);
  }
  const watch = () => update({ view: "im2col" });
  const panel = byId("inside");
  const weights = weightsOf(insideLayer).map((one) => html("div", {}, tensorSection(one, "h3")));
  refill(
    panel,
    tensorSection(insideLayer, "h2"),
    insideLayer.window && button("Watch im2col", watch),
    weights,
  );
  if (before !== insideLayer) panel.scrollTop = 0;
  weights[weightsOf(insideLayer).indexOf(tensor)]?.scrollIntoView({ block: "nearest" });
}

/** The convolution or pool that the chosen tensor comes from, or else goes into. */
export function windowedLayer() {
  const tensor = tensors.get(state.choice.id);
  const uses = (one) => one.edges.some((edge) => edge.source === tensor);
  const layers = facts.tensors.filter((one) => one.window && one.edges[0]?.nests);
  const nearest = layers.findLast((one) => one.id < tensor.id) ?? layers[0];
  return layers.includes(tensor) ? tensor : (layers.find(uses) ?? nearest);
}
