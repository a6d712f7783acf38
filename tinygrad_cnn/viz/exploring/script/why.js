// Ask why: the products behind the chosen value, or the terms of upstream × local behind a gradient.
import { entry, sumOf } from "./arrays.js";
import { button, byId, html, quiet, refill } from "./dom.js";
import { termsSection } from "./products.js";
import { answer } from "./question.js";
import { absence, choose, frameOf, hasCome, nameOf, state, tensors, update } from "./state.js";
import { statement } from "./tensormap.js";
import { read, totalOf } from "./terms.js";
import { counted, factor, indexed, numeral } from "./words.js";

const MOST_EDGES = 12;
const BACKWARD_TITLES = { number: "upstream", local: "local", product: "contribution" };
const SLOPE_TITLES = { number: "input", local: "local derivative" };
let drawnChoice;

function arrivalSection(path) {
  const { edge, sent, movedTo } = path;
  const moved = movedTo && `, after ${movedTo.definition}`;
  return html(
    "div",
    { class: "path" },
    html("h3", {}, `Step ${edge.step} sends ${numeral(sent)}`),
    quiet(edge.result.definition, moved, `. Its rule: ${edge.rule}`),
    termsSection(path, "gradient", BACKWARD_TITLES, sent),
  );
}

function whyGradient(tensor, index) {
  const paths = answer();
  const seed = tensor.seed && entry(tensor.seed, index);
  const parts = [...(tensor.seed ? [seed] : []), ...paths.map((path) => path.sent)];
  const written = parts.slice(0, MOST_EDGES).map(factor).join(" + ");
  const hidden = tensor.paths - Math.min(parts.length, MOST_EDGES);
  return [
    tensor.paths > 1 && html("p", {}, `${tensor.paths} paths: ${written}`, hidden > 0 && " + …"),
    tensor.seed && html("p", {}, `The backward pass starts here, with ${numeral(seed)}.`),
    tensor.isHooked && html("p", {}, `A hook changed it from ${numeral(sumOf(parts))}.`),
    !tensor.seed && hidden > 0 && quiet(`${counted(hidden, "path")} not shown.`),
    paths.slice(0, MOST_EDGES).map(arrivalSection),
  ];
}

/** The op's formula, with this entry's numbers in it. */
function filledIn(formula, index) {
  const turn = Object.fromEntries(index.map((i, axis) => [`a${axis}`, i]));
  const pieces = formula.map((piece, place) => {
    if (!piece.array) return piece;
    const [before, number] = [formula[place - 1], read(piece, turn)];
    if (/\d$/.test(before)) return ` × ${factor(number)}`;
    return before.endsWith("(") ? numeral(number) : factor(number);
  });
  return pieces.join("");
}

function whyValue(tensor, index) {
  if (!tensor.edges.length) return quiet("It is given: no step on this page computed it.");
  const paths = answer();
  const value = entry(tensor.value, index);
  const isSum = paths.every((path) => path.edge.isSummed && path.terms);
  const bias = isSum ? totalOf(paths.slice(1).flatMap((path) => path.terms)) : 0;
  const withBias =
    isSum && paths.length > 1 && `products ${numeral(value - bias)} + bias ${factor(bias)}`;
  const working = withBias || filledIn(tensor.formula, index);
  const sections = paths.slice(0, MOST_EDGES).map((path, place) => {
    const other = tensors.get(path.edge.nests?.[0].factors[0]?.tensor);
    const sumTitles = { number: "input", local: other?.name ?? "factor", product: "product" };
    const total = place ? bias : value - bias;
    const content = termsSection(path, "value", isSum ? sumTitles : SLOPE_TITLES, total);
    return html("div", { class: "path" }, content);
  });
  return [
    quiet(tensor.definition),
    working && html("p", { class: "working" }, `${working} = ${numeral(value)}`),
    sections,
  ];
}

function trailButtons() {
  const links = state.trail.map(({ id, index, side }, place) => {
    const tensor = tensors.get(id);
    const back = () => choose(tensor, index, side, { trail: state.trail.slice(0, place) });
    return [button(indexed(nameOf(tensor, side), index), back, { class: "link" }), "›"];
  });
  return links.length > 0 && html("div", { class: "line quiet" }, links.slice(-3));
}

function reasons(tensor, index, side) {
  if (!absence(tensor, side)) return (side === "value" ? whyValue : whyGradient)(tensor, index);
  if (!tensor[side] || hasCome(frameOf(tensor, side))) return false;
  const go = () => update({ position: frameOf(tensor, side) }, "choice");
  const arrived = side === "gradient" ? answer().filter((path) => hasCome(path.frame)) : [];
  return [
    arrived.length > 0 && html("p", {}, `${arrived.length} of ${tensor.paths} paths so far.`),
    button("Go to the step that completes it", go),
    arrived.slice(-MOST_EDGES).map(arrivalSection),
  ];
}

export function drawWhy() {
  const { id, index, side } = state.choice;
  const tensor = tensors.get(id);
  const tab = (one) => {
    const ask = () => choose(tensor, index, one, { trail: state.trail });
    return button(`Why this ${one}?`, ask, { "aria-pressed": one === side });
  };
  refill(
    byId("why"),
    html("div", { class: "line" }, tab("value"), tab("gradient")),
    trailButtons(),
    html("h2", { class: side }, statement(tensor, side, index)),
    reasons(tensor, index, side),
  );
  if (drawnChoice !== state.choice) byId("why").scrollTop = 0;
  drawnChoice = state.choice;
}
