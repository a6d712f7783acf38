// Panning and zooming the graph, by mouse, by fingers, and to follow the steps.
import { byId } from "./dom.js";

const stage = byId("stage");
export const picture = stage.querySelector("svg");
const camera = { x: 0, y: 0, scale: 1, isZoomed: false }; // whether by the reader's own hand
const MARGIN = 8;
const LARGEST = 1.3; // scale, unless the reader zooms in

const pictureSize = () => [picture.width.baseVal.value, picture.height.baseVal.value];

/** Move by this much, but never so far that the picture is lost. */
export function pan(dx, dy) {
  const [width, height] = pictureSize().map((length) => length * camera.scale);
  camera.x = Math.max(40 - width, Math.min(stage.clientWidth - 40, camera.x + dx));
  camera.y = Math.max(40 - height, Math.min(stage.clientHeight - 40, camera.y + dy));
  picture.style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.scale})`;
}

function rescale(scale, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const by = scale / camera.scale;
  camera.scale = scale;
  pan((x - camera.x) * (1 - by), (y - camera.y) * (1 - by));
}

export function zoom(by, x, y) {
  camera.isZoomed = true;
  rescale(Math.max(0.005, Math.min(12, camera.scale * by)), x, y);
}

const SMALLEST_READABLE = 0.55;

function wholeScale() {
  const [width, height] = pictureSize();
  return Math.min(LARGEST, stage.clientWidth / width, stage.clientHeight / height);
}

/** The whole picture if that can be read, and else its whole width. */
function readableScale() {
  if (wholeScale() >= SMALLEST_READABLE) return wholeScale();
  return Math.min(LARGEST, Math.max(SMALLEST_READABLE, stage.clientWidth / pictureSize()[0]));
}

/** Show the whole picture. If it must stay `readable`, a tall one shows its top. */
export function fit(readable = false) {
  if (!stage.clientWidth) return;
  const [width, height] = pictureSize();
  camera.scale = readable ? readableScale() : wholeScale();
  camera.x = (stage.clientWidth - width * camera.scale) / 2;
  camera.y = Math.max(0, (stage.clientHeight - height * camera.scale) / 2);
  camera.isZoomed = false;
  pan(0, 0);
}

function boundsOf(cards) {
  const origin = stage.getBoundingClientRect();
  const boxes = cards.map((card) => card.querySelector(".ring").getBoundingClientRect());
  const ends = (low, high) => [
    Math.min(...boxes.map((box) => box[low])) - origin[low],
    Math.max(...boxes.map((box) => box[high])) - origin[low],
  ];
  return [ends("left", "right"), ends("top", "bottom")];
}

/** The least move that brings a span into the room. One that is too long need only fill it. */
function shiftFor([from, to], room) {
  const margin = Math.max(0, Math.min(MARGIN, (room - to + from) / 2));
  const [least, most] = [margin - from, room - margin - to].sort((a, b) => a - b);
  return Math.max(least, Math.min(most, 0));
}

/** Bring cards into view, moving as little as can be. The first matters most. */
export function bringIntoView(cards) {
  if (!cards.length || !stage.clientWidth) return;
  const room = [stage.clientWidth, stage.clientHeight];
  const scaleFor = (some) => {
    const ratios = boundsOf(some).map(([from, to], axis) => (room[axis] - 4) / (to - from));
    return camera.scale * Math.min(...ratios);
  };
  if (!camera.isZoomed) {
    const scale = Math.min(readableScale(), Math.max(0.45, scaleFor(cards)), scaleFor([cards[0]]));
    const isNearEnough = camera.scale <= scale && camera.scale > 0.85 * scale;
    if (!isNearEnough && scale === wholeScale()) fit();
    else if (!isNearEnough) rescale(scale);
  }
  const groups = scaleFor(cards) >= 0.995 * camera.scale ? cards : [cards[0]];
  pan(...boundsOf(groups).map((span, axis) => shiftFor(span, room[axis])));
}

export function watchPointers() {
  const pointers = new Map();
  let travelled = 0;
  const pointOf = (event) => {
    const { left, top } = stage.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  stage.addEventListener("pointerdown", (event) => {
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, pointOf(event));
  });
  addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    if (!from) return;
    const other = [...pointers.values()].find((point) => point !== from);
    const reach = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
    pointers.set(event.pointerId, to);
    travelled += Math.hypot(to.x - from.x, to.y - from.y);
    if (other) zoom(reach(to) / reach(from), other.x, other.y);
    else pan(to.x - from.x, to.y - from.y);
  });
  for (const end of ["pointerup", "pointercancel"]) {
    addEventListener(end, (event) => pointers.delete(event.pointerId));
  }
  // The end of a drag is no click.
  stage.addEventListener("click", (event) => travelled > 8 && event.stopPropagation(), true);
  stage.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { x, y } = pointOf(event);
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 300), x, y);
    else pan(-event.deltaX, -event.deltaY);
  });
}
