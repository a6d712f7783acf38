// Ask why: the products behind the chosen value, or the terms of upstream × local behind a gradient.
import { entry, isCut, isInside, magnitude, sizeOf, sumOf } from "./arrays.js";
import { button, byId, figure, html, quiet, refill } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { absence, choose, frameOf, nameOf, state, tensors, update } from "./state.js";
import { largestEntry, statement, tensorMap } from "./tensormap.js";
import { backwardTerms, forwardTerms, read, totalOf } from "./terms.js";
import { counted, factor, indexed, numeral } from "./words.js";

const FIRST_TERMS = 6;
const MOST_EDGES = 12;
let asked = {}; // the latest question, its answer, and how many terms each edge lists

/** For each edge of the chosen number: the `terms`, and the `tensor` at their other end. */
export function answer() {
  if (asked.choice === state.choice) return asked.paths;
  const { id, index, side } = state.choice;
  const tensor = tensors.get(id);
  const backward = (edge) => {
    const path = backwardTerms(edge, index);
    return { ...path, tensor: path.edge.result };
  };
  const forward = (edge) => {
    return { edge, tensor: edge.source, terms: edge.nests && forwardTerms(edge, index) };
  };
  const summed = tensor.edges.filter((edge) => edge.isSummed);
  const inputs = summed.length ? summed : tensor.edges;
  const edges = side === "gradient" ? tensor.arrivals : inputs;
  const isThere = isInside(index, tensor.value.shape);
  const paths = isThere ? edges.map(side === "gradient" ? backward : forward) : [];
  asked = { choice: state.choice, paths, listed: new Map() };
  return paths;
}

function follow(tensor, index, side) {
  choose(tensor, index, side, { trail: [...state.trail, state.choice] });
}

function linkTo(tensor, index, side, words = indexed(nameOf(tensor, side), index)) {
  const title = indexed(nameOf(tensor, side), index);
  return button(words, () => follow(tensor, index, side), { class: `link ${side}`, title });
}

/** For the channel that matters most: where the terms lie, and then number ⊙ local = product. */
function pictureOf({ tensor, terms }, side, titles) {
  const isImage = tensor.value.shape.length > 2;
  const planes = [...Map.groupBy(terms, (term) => `${term.index.slice(0, -2)}`).values()];
  const weight = (plane) => sumOf(plane.map((term) => magnitude(term.product)));
  const plane = planes.reduce((best, one) => (weight(one) > weight(best) ? one : best));
  const room = byId("why").clientWidth - 24;
  const leading = isImage ? plane[0].index.slice(0, -2) : undefined;
  const windows = plane.map((term) => term.index);
  const pick = (index) => follow(tensor, index, side);
  const size = { width: room / 2, height: isImage ? room / 3.4 : 70 };
  const where = tensorMap(tensor, side, { ...size, leading, windows, pick });
  const name = indexed(nameOf(tensor, side), isImage ? [...leading, ":", ":"] : []);
  const others =
    planes.length > 1 && ` It is the largest of ${counted(planes.length, "such map")}.`;
  const sum = plane.length > 1 && ` Its products add up to ${numeral(totalOf(plane))}.`;
  const about = html("figure", {}, quiet(`The frame is in ${name}.`, others, titles[2] && sum));
  const grids = isImage && plane.length > 1 && productGrids(plane, side, titles, room, pick);
  const isWhole = grids && plane.length === sizeOf(tensor.value.shape.slice(-2));
  if (isWhole) return [quiet(`The terms cover all of ${name}.`, others, titles[2] && sum), grids];
  return [html("div", { class: "maps" }, html("figure", {}, where), about), grids];
}

function productGrids(plane, side, titles, room, pick) {
  const along = (axis) => [...new Set(plane.map((t) => t.index.at(axis)))].sort((a, b) => a - b);
  const [rows, columns] = [along(-2), along(-1)];
  const cells = new Array(rows.length * columns.length).fill(undefined);
  for (const term of plane) {
    const [row, column] = term.index.slice(-2);
    cells[rows.indexOf(row) * columns.length + columns.indexOf(column)] = term;
  }
  const grid = (key, title, kind) => {
    const map = heatMap({
      ...{ rows: rows.length, columns: columns.length, side: kind },
      ...{ width: room / 3 - 16, height: room / 3.4, numbers: cells.map((term) => term?.[key]) },
      pick: (flat) => cells[flat] && !cells[flat].isPadding && pick(cells[flat].index),
    });
    return figure(title, kind, map);
  };
  const grids = [
    grid("number", titles[0], side),
    titles[2] && "⊙",
    grid("local", titles[1], "value"),
  ];
  return html(
    "div",
    { class: "maps" },
    grids,
    titles[2] && ["=", grid("product", titles[2], side)],
  );
}

function tableRow(cells, kind) {
  return html(
    "tr",
    { class: kind },
    cells.map((cell) => html("td", {}, cell)),
  );
}

/** The terms, largest first. With the rows for the others, they add up to `total`. */
function tableOf(path, side, titles, total) {
  const { tensor, terms, edge } = path;
  const count = asked.listed.get(path) ?? FIRST_TERMS;
  const other = tensors.get(edge.nests[0].factors[0]?.tensor);
  const name = nameOf(tensor, side);
  const brief = (index) => indexed(index.length ? "" : name, index);
  const rows = terms.slice(0, count).map((term) => {
    const place = term.isPadding ? "padding" : linkTo(tensor, term.index, side, brief(term.index));
    const hasOther = other && isInside(term.other, other.value.shape);
    const words = factor(term.local);
    const local = hasOther ? linkTo(other, term.other, "value", words) : words;
    const product = titles[2] ? [["× ", local], `= ${numeral(term.product)}`] : [local];
    return tableRow([place, numeral(term.number), ...product], "term");
  });
  const sumRow = (words, sum, kind) => tableRow([words, "", "", titles[2] && numeral(sum)], kind);
  const rest = terms.slice(count);
  if (rest.length) {
    const more = () => {
      asked.listed.set(path, 3 * count);
      drawWhy();
    };
    const words = `${rest.length.toLocaleString("en-US")} smaller …`;
    rows.push(sumRow(button(words, more, { class: "link" }), totalOf(rest), "rest"));
  }
  const missing = total - totalOf(terms);
  if (titles[2] && isPartial(edge) && magnitude(missing) > 1e-4 * magnitude(total)) {
    rows.push(sumRow("terms left out of this page", missing, "left-out"));
  }
  if (titles[2] && rows.length > 1) rows.push(sumRow("sum", total, "total"));
  const heads = ["", ...titles].map((title) => html("th", {}, title));
  const caption = html("caption", { class: side }, terms[0]?.index.length > 0 && name);
  return html(
    "table",
    {},
    caption,
    html("thead", {}, html("tr", {}, heads)),
    html("tbody", {}, rows),
  );
}

function isPartial(edge) {
  const factors = edge.nests.flatMap((nest) => nest.factors.map((one) => one.array));
  return [edge.result.value, edge.read, ...factors].some(isCut);
}

function termsSection(path, side, titles, total) {
  const { tensor, terms, edge } = path;
  if (!terms) {
    const link = linkTo(tensor, largestEntry(tensor, side), side, nameOf(tensor, side));
    return html("p", {}, side === "value" ? "It uses " : "This rule is one term, made from ", link);
  }
  if (!terms.length && !isPartial(edge))
    return side === "gradient" && quiet("It ignores this entry.");
  const isDrawn = terms.length > 0 && tensor.value.shape.length > Number(tensor.isBatch);
  const hasPicture = isDrawn && (tensor.made > 0 || terms.length > 1);
  return [hasPicture && pictureOf(path, side, titles), tableOf(path, side, titles, total)];
}

function whyGradient(tensor, index) {
  const paths = answer();
  const seed = tensor.seed && entry(tensor.seed, index);
  const parts = [...(tensor.seed ? [seed] : []), ...paths.map((path) => path.sent)];
  const written = parts.slice(0, MOST_EDGES).map(factor).join(" + ");
  const hidden = tensor.paths - Math.min(parts.length, MOST_EDGES);
  const sections = paths.slice(0, MOST_EDGES).map((path) => {
    const { edge, sent, movedTo } = path;
    const moved = movedTo && `, after ${movedTo.definition}`;
    return html(
      "div",
      { class: "path" },
      html("h3", {}, `Step ${edge.step} sends ${numeral(sent)}`),
      quiet(edge.result.definition, moved, `. Its rule: ${edge.rule}`),
      termsSection(path, "gradient", ["upstream", "local", "contribution"], sent),
    );
  });
  return [
    tensor.paths > 1 && html("p", {}, `${tensor.paths} paths: ${written}`, hidden > 0 && " + …"),
    tensor.seed && html("p", {}, `The backward pass starts here, with ${numeral(seed)}.`),
    tensor.isHooked && html("p", {}, `A hook changed it from ${numeral(sumOf(parts))}.`),
    !tensor.seed && hidden > 0 && quiet(`${counted(hidden, "path")} not shown.`),
    sections,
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
    const second = path.edge.nests?.[0].factors[0]?.tensor;
    const titles = isSum ? ["input", tensors.get(second)?.name ?? "factor", "product"] : [];
    const total = place ? bias : value - bias;
    const content = termsSection(
      path,
      "value",
      isSum ? titles : ["input", "local derivative"],
      total,
    );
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
  const go = () => update({ position: frameOf(tensor, side) }, "choice");
  return tensor[side] && state.position > 0 && button("Go to the step that completes it", go);
}

export function drawWhy() {
  const { id, index, side } = state.choice;
  const tensor = tensors.get(id);
  const tab = (one) => {
    const ask = () => choose(tensor, index, one, { trail: state.trail });
    return button(`Why this ${one}?`, ask, { "aria-pressed": one === side });
  };
  const isNew = asked.choice !== state.choice;
  refill(
    byId("why"),
    html("div", { class: "line" }, tab("value"), tab("gradient")),
    trailButtons(),
    html("h2", { class: side }, statement(tensor, side, index)),
    reasons(tensor, index, side),
  );
  if (isNew) byId("why").scrollTop = 0;
}
