// One edge's terms, as pictures and as a table.
// `titles` names the columns: number, local, and product if the terms are added up.
import { isCut, isInside, magnitude, sizeOf, sumOf } from "./arrays.js";
import { button, byId, figure, html, quiet } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { follow, linkTo } from "./question.js";
import { nameOf, tensors, update } from "./state.js";
import { largestEntry, tensorMap } from "./tensormap.js";
import { totalOf } from "./terms.js";
import { counted, factor, indexed, numeral } from "./words.js";

const FIRST_TERMS = 6;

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
  const about = html(
    "figure",
    {},
    quiet(`The frame is in ${name}.`, others, titles.product && sum),
  );
  const grids = isImage && plane.length > 1 && productGrids(plane, side, titles, room, pick);
  const isWhole = grids && plane.length === sizeOf(tensor.value.shape.slice(-2));
  if (isWhole)
    return [quiet(`The terms cover all of ${name}.`, others, titles.product && sum), grids];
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
    grid("number", titles.number, side),
    titles.product && "⊙",
    grid("local", titles.local, "value"),
  ];
  return html(
    "div",
    { class: "maps" },
    grids,
    titles.product && ["=", grid("product", titles.product, side)],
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
  const count = path.listed ?? FIRST_TERMS;
  const other = tensors.get(edge.nests[0].factors[0]?.tensor);
  const name = nameOf(tensor, side);
  const brief = (index) => indexed(index.length ? "" : name, index);
  const rows = terms.slice(0, count).map((term) => {
    const place = term.isPadding ? "padding" : linkTo(tensor, term.index, side, brief(term.index));
    const hasOther = other && isInside(term.other, other.value.shape);
    const words = factor(term.local);
    const local = hasOther ? linkTo(other, term.other, "value", words) : words;
    const product = titles.product ? [["× ", local], `= ${numeral(term.product)}`] : [local];
    return tableRow([place, numeral(term.number), ...product], "term");
  });
  const sumRow = (words, sum, kind) =>
    tableRow([words, "", "", titles.product && numeral(sum)], kind);
  const rest = terms.slice(count);
  if (rest.length) {
    const more = () => {
      path.listed = 3 * count;
      update({});
    };
    const words = `${rest.length.toLocaleString("en-US")} smaller …`;
    rows.push(sumRow(button(words, more, { class: "link" }), totalOf(rest), "rest"));
  }
  const missing = total - totalOf(terms);
  if (titles.product && isPartial(edge) && magnitude(missing) > 1e-4 * magnitude(total)) {
    rows.push(sumRow("terms left out of this page", missing, "left-out"));
  }
  if (titles.product && rows.length > 1) rows.push(sumRow("sum", total, "total"));
  const heads = ["", ...Object.values(titles)].map((title) => html("th", {}, title));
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

/** `total` is what the terms add up to, with any that the page has left out. */
export function termsSection(path, side, titles, total) {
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
