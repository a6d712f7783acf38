// Opens and closes the blocks of column.py's graph, by hiding rows and moving the rest together.
import { picture } from "./camera.js";
import { byId, svg } from "./dom.js";
import { facts } from "./state.js";

const POINT = 4 / 3; // in pixels
const GAP = 22; // in place of the cards that a long step passes over

export const rows = new Map(facts.rows.map((row) => [row.key, row]));
const openBlocks = new Set(facts.rows.filter((row) => row.closed === false).map((row) => row.key));
let revealed = new Set(); // blocks that are open only while the reader is in them
const ellipsis = svg("text", { "text-anchor": "middle", "font-size": 10, fill: "#5f6b7a" });

/** Note where Graphviz put everything, before any of it is hidden. */
export function measureRows() {
  let above;
  for (const row of facts.rows) {
    row.element = byId(row.key);
    const { x, y, width, height } = row.element.getBBox();
    Object.assign(row, { top: above?.bottom ?? y, middle: y + height / 2, bottom: y + height });
    ellipsis.setAttribute("x", x + width / 2);
    above = row;
  }
  for (const arrow of facts.arrows) {
    const key = `-${arrow.source}-${arrow.user}`;
    const ends = arrow.isSkip ? [".upper", ".middle", ".lower"] : [""];
    arrow.pieces = ends
      .flatMap((end) => [byId(`f${key}${end}`), byId(`b${key}${end}`)])
      .filter(Boolean);
  }
  if (above) above.element.after(ellipsis);
}

const isOpen = (key) => openBlocks.has(key) || revealed.has(key);

/** The row that stands for a card: its own, or that of the closed block around it. */
export const shownFor = (key) => rows.get(key)?.within.find((block) => !isOpen(block)) ?? key;

export function reveal(keys) {
  revealed = new Set(keys.flatMap((key) => rows.get(key)?.within ?? []));
}

export function toggleBlock(key) {
  const wasOpen = isOpen(key);
  for (const block of rows.get(key).within) openBlocks.add(block);
  revealed.delete(key);
  if (wasOpen) openBlocks.delete(key);
  else openBlocks.add(key);
}

function place(element, shift) {
  element.classList.toggle("away", shift === undefined);
  element.setAttribute("transform", `translate(0 ${shift ?? 0})`);
}

/** A skip's two ends move with the rows that stand for its cards, and its middle joins them. */
function placeSkip(arrow, source, user) {
  const [top, bottom] = [source.middle + source.shift, user.middle + user.shift];
  for (const piece of arrow.pieces) {
    if (piece.id.endsWith(".upper")) place(piece, top - rows.get(arrow.source).middle);
    else if (piece.id.endsWith(".lower")) place(piece, bottom - rows.get(arrow.user).middle);
    else {
      const path = piece.querySelector("path");
      path.dataset.ends ??= path.getAttribute("d").match(/-?[\d.]+(?=,)/g);
      const xs = path.dataset.ends.split(",");
      path.setAttribute("d", `M${xs[0]},${top} L${xs.at(-1)},${bottom}`);
      place(piece, 0);
    }
  }
}

function placeArrows() {
  const drawn = new Set(); // the straight arrows come first, and a skip does not repeat one
  for (const arrow of facts.arrows) {
    const source = rows.get(shownFor(arrow.source));
    const user = rows.get(arrow.isSkip ? shownFor(arrow.user) : arrow.user);
    const pair = `${source.key} ${user.key}`;
    const isShown = source !== user && !drawn.has(pair) && !source.isAway && !user.isAway;
    if (isShown) drawn.add(pair);
    if (isShown && arrow.isSkip) placeSkip(arrow, source, user);
    else for (const piece of arrow.pieces) place(piece, isShown ? user.shift : undefined);
  }
}

/** Lay the rows out. If the two cards `together` are further apart than `reach`, skip between. */
export function layOut(together = [], reach = Infinity) {
  if (!facts.rows.length) return;
  const isShown = (row) => (row.heads ? isOpen(row.heads) : !isOpen(row.key));
  const shown = facts.rows.filter((row) => row.within.every(isOpen) && isShown(row));
  const [last, first] = together.map((key) => shown.indexOf(rows.get(key)));
  const span = first >= 0 ? shown.slice(first, last + 1) : [];
  const isFar = span.reduce((sum, row) => sum + row.bottom - row.top, 0) > reach;
  const passed = isFar ? span.slice(1, -1) : [];
  const kept = new Set(shown.filter((row) => !passed.includes(row)));
  const cards = passed.filter((row) => !row.heads).length;
  ellipsis.textContent = cards ? `⋮  ${cards} more` : "";
  let y = facts.rows[0].top;
  for (const row of facts.rows) {
    if (row === passed[0]) {
      y += GAP;
      ellipsis.setAttribute("y", y);
    }
    row.isAway = !kept.has(row);
    row.shift = y - row.top;
    place(row.element, row.isAway ? undefined : row.shift);
    if (!row.isAway) y += row.bottom - row.top;
  }
  placeArrows();
  const height = y - facts.rows[0].top + 10;
  picture.viewBox.baseVal.height = height;
  picture.setAttribute("height", height * POINT);
}
