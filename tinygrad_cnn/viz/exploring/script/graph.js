// Brings Graphviz's picture to life: paints its maps, lights the step, and takes clicks on cards.
import { sizeOf } from "./arrays.js";
import { bringIntoView, picture } from "./camera.js";
import { byId, svg } from "./dom.js";
import { layOut, measureRows, reveal, rows, shownFor, toggleBlock } from "./folds.js";
import { answer } from "./question.js";
import { absence, choose, currentFrame, facts, hasCome, state, tensors, update } from "./state.js";
import { largestEntry, tensorMap } from "./tensormap.js";

const keyOf = (part) => part.id.split(".")[0]; // an arrow comes in pieces
const graphParts = [];
const graphCells = [];

/** Choose a tensor by its largest gradient, or if it has none yet, by its largest value. */
export function chooseTensor(tensor, options) {
  const side = absence(tensor, "gradient") ? "value" : "gradient";
  choose(tensor, largestEntry(tensor, side), side, options);
}

function activate(key) {
  const block = rows.get(key)?.heads ?? (key.startsWith("block") && key);
  if (!block) {
    const view = state.view === "im2col" ? "im2col" : "inside";
    return chooseTensor(tensors.get(Number(key.slice(1))), { view, cause: "card" });
  }
  const hadFocus = document.activeElement === byId(key);
  toggleBlock(block);
  update({}, "fold");
  if (hadFocus) byId(key === block ? `${block}open` : block).focus({ preventScroll: true });
}

function prepareCard(card) {
  const { x, y, width, height } = card.getBBox();
  card.append(svg("rect", { class: "ring", x, y, width, height }));
  card.setAttribute("role", "button");
  card.setAttribute("tabindex", 0);
  card.addEventListener("click", () => activate(card.id));
  card.addEventListener("focus", () => card.matches(":focus-visible") && bringIntoView([card]));
  card.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") activate(card.id);
  });
}

export function prepareGraph() {
  for (const link of picture.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  picture.querySelector(".graph > polygon").remove(); // the background
  for (const element of picture.querySelectorAll('g[id^="a_"]')) {
    const [side, number] = element.id.slice(2).split("-");
    const tensor = tensors.get(Number(number));
    const isText = side === "from" || (!rows.size && sizeOf(tensor.value.shape) === 1);
    const from = side === "from" ? Number(number) : tensor.made;
    graphCells.push({ element, box: element.getBBox(), ...(isText ? { from } : { tensor, side }) });
  }
  measureRows();
  const parts = [...picture.querySelectorAll(".node, .edge")];
  graphParts.push(...parts.filter((part) => keyOf(part) in facts.starts));
  for (const card of picture.querySelectorAll(".node")) {
    if (/^(n|block)\d+(open)?$/.test(card.id)) prepareCard(card);
  }
}

/** Paint a cell's map, with a frame round the entries that the chosen number is made from. */
function paint(cell, paths) {
  const { element, tensor, side, box } = cell;
  const isSide = side === state.choice.side;
  const own = paths.filter((path) => isSide && path.tensor === tensor && path.terms);
  const isChosen = isSide && tensor.id === state.choice.id;
  const look = [state.sample, state.oneScale && side === "gradient", absence(tensor, side)].join();
  const asked = own.length || isChosen ? state.choice : null;
  if (cell.look === look && cell.asked === asked) return;
  Object.assign(cell, { look, asked });
  const isCard = rows.size > 0; // whose cells are too small to choose from
  const map = tensorMap(tensor, side, {
    ...{ width: box.width, height: box.height, most: isCard ? 4 : 16 },
    windows: own.flatMap((path) => path.terms.map((term) => term.index)),
    marks: isChosen ? [state.choice.index] : [],
    pick: isCard ? undefined : (index) => choose(tensor, index, side, { cause: "card" }),
  });
  if (!isCard) map.addEventListener("click", (event) => event.stopPropagation());
  for (const name of ["x", "y", "width", "height"]) map.setAttribute(name, box[name]);
  element.replaceChildren(map);
}

export function drawGraph(cause) {
  const frame = currentFrame();
  const chosen = tensors.get(state.choice.id);
  const focus = cause === "step" ? (frame?.cards ?? []) : [chosen.card];
  if (cause === "step" || cause === "choice") reveal(focus);
  if (cause) layOut(cause === "step" ? focus : [], byId("stage").clientHeight);
  const lit = [...(frame?.cards ?? []).map(shownFor), ...(frame?.arrows ?? [])];
  for (const part of graphParts) {
    part.classList.toggle("future", !hasCome(facts.starts[keyOf(part)]));
    part.classList.toggle("lit", lit.includes(keyOf(part)));
    part.classList.toggle("chosen", part.id === shownFor(chosen.card));
  }
  const paths = absence(chosen, state.choice.side) ? [] : answer();
  for (const cell of graphCells) {
    if (!cell.tensor) cell.element.classList.toggle("unknown", !hasCome(cell.from));
    else if (!cell.element.closest(".away")) paint(cell, paths);
  }
  if (cause === "step" || cause === "choice") bringIntoView(focus.map(byId));
}
