// Opens and closes the blocks of column.py's graph, by hiding rows and moving the rest together.
import { picture } from "./camera.js";
import { byId, svg } from "./dom.js";
import { facts } from "./state.js";

const POINT = 4 / 3; // in pixels
const LANES = 3; // for skip connections, on each side
const LANE = 6;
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
    Object.assign(row, {
      top: above?.bottom ?? y,
      middle: y + height / 2,
      bottom: y + height,
      left: x,
      right: x + width,
    });
    ellipsis.setAttribute("x", x + width / 2);
    above = row;
  }
  if (!above) return;
  above.element.after(ellipsis);
  for (const arrow of facts.arrows) {
    const ids = [...arrow.directions].map((way) => `${way}-${arrow.source}-${arrow.user}`);
    arrow.pieces = ids.map((id) => byId(id) ?? svg("g", { id, class: "edge skip" }));
    if (arrow.isSkip) ellipsis.after(...arrow.pieces);
  }
  const margin = facts.arrows.some((arrow) => arrow.isSkip) ? (LANES + 1) * LANE : 0;
  picture.viewBox.baseVal.x -= margin;
  picture.viewBox.baseVal.width += 2 * margin;
  picture.setAttribute("width", picture.viewBox.baseVal.width * POINT);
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

/** Down the left of the column to the user, or back up its right to the source. */
function drawSkip(piece, source, user, lane) {
  const [top, bottom] = [source.middle + source.shift + 6, user.middle + user.shift - 6];
  const isForward = piece.id.startsWith("f");
  const [edge, outward] = isForward ? [source.left, -1] : [source.right, 1];
  const [from, to] = isForward ? [top, bottom] : [bottom, top];
  const [turn, neck] = [edge + outward * (lane + 2) * LANE, edge + outward * LANE];
  piece.replaceChildren(
    svg("path", { d: `M${edge},${from} H${turn} V${to} H${neck}` }),
    svg("polygon", { points: `${edge},${to} ${neck},${to - 3} ${neck},${to + 3}` }),
  );
  place(piece, 0);
}

function placeArrows() {
  const drawn = new Set(); // the straight arrows come first, and a skip does not repeat one
  const lanes = Array.from({ length: LANES }, () => ({ freeFrom: -Infinity }));
  for (const arrow of facts.arrows) {
    const source = rows.get(shownFor(arrow.source));
    const user = rows.get(arrow.isSkip ? shownFor(arrow.user) : arrow.user);
    const pair = `${source.key} ${user.key}`;
    const isShown = source !== user && !drawn.has(pair) && !source.isAway && !user.isAway;
    if (isShown) drawn.add(pair);
    if (isShown && arrow.isSkip) {
      const free = lanes.findIndex((one) => one.source === source || one.freeFrom <= source.top);
      const lane = free < 0 ? LANES - 1 : free;
      lanes[lane] = { source, freeFrom: user.top };
      for (const piece of arrow.pieces) drawSkip(piece, source, user, lane);
    } else {
      for (const piece of arrow.pieces) place(piece, isShown ? user.shift : undefined);
    }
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
