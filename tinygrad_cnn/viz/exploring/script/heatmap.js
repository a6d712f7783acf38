// A stack of planes as one SVG picture: coloured numbers if they fit, else a heat map.
import { peakOf, range } from "./arrays.js";
import { byId, html, svg } from "./dom.js";
import { facts } from "./state.js";
import { numeral } from "./words.js";

const LEVELS = 24; // shades on each side of zero, as in heatmaps.py
const MOST_CELLS = 200; // that are drawn one by one
const MOST_FRAMES = 128;
const THINNEST = 40; // pixels for the height of a plane, where there is room

function colorOf(number, side, scale) {
  const palette = facts.palettes[side];
  if (number === undefined) return [241, 243, 246];
  if (!Number.isFinite(number)) return palette[2 * LEVELS + 1];
  const share = Math.min(1, Math.abs(number) / (scale || 1));
  return palette[LEVELS + Math.sign(number) * Math.ceil(share ** 0.8 * LEVELS)];
}

export function colorKey(side) {
  const key = html("span", { class: "key" });
  const colors = [-1, 0, 1].map((number) => `rgb(${colorOf(number, side, 1)})`);
  key.style.background = `linear-gradient(to right, ${colors})`;
  return ["−", key, "+"];
}

/** The tiles in rows, as large as the room allows. Lengths are in cells. */
function tiling({ count, rows, columns, width, height }) {
  const gap = count > 1 ? Math.ceil(Math.min(rows, columns) / 14) : 0;
  const layouts = range(1, count + 1).map((across) => {
    const wide = across * (columns + gap) - gap;
    const high = Math.ceil(count / across) * (rows + gap) - gap;
    const evenness = count % across ? 0.85 : 1;
    return { across, gap, wide, high, score: evenness * Math.min(width / wide, height / high) };
  });
  return layouts.reduce((best, layout) => (layout.score > best.score ? layout : best));
}

class HeatMap {
  constructor(options) {
    Object.assign(this, { count: 1, marks: [], windows: [] }, options);
    Object.assign(this, tiling(this));
    this.scale ??= peakOf(this.numbers);
    this.fitCells();
  }

  /** Cells are square, unless they must be wider for their numbers, or taller in a long signal. */
  fitCells() {
    const [across, down] = [this.width / this.wide, this.height / this.high];
    this.cellWidth = this.cellHeight = Math.min(across, down, 44);
    if (this.columns > 4 * this.rows) {
      this.cellHeight = Math.max(this.cellWidth, Math.min(down, THINNEST / this.rows));
    }
    if (this.numbers.length > MOST_CELLS) return;
    const [width, height] = [Math.min(across, 72), Math.min(down, across, 42)];
    for (const digits of [3, 2]) {
      const words = Array.from(this.numbers, (n) => (n === undefined ? "" : numeral(n, digits)));
      const letters = Math.max(1, ...words.map((word) => word.length));
      const font = Math.min(16, height * 0.75, width / (0.64 * letters + 0.3));
      if (font >= (digits === 3 ? 9 : 7.5)) {
        Object.assign(this, { words, font, cellWidth: width, cellHeight: height });
        return;
      }
    }
  }

  /** The column and row of the picture at which a number lies. */
  placeOf(flat) {
    const plane = Math.floor(flat / (this.rows * this.columns));
    const row = Math.floor(flat / this.columns) % this.rows;
    const x = (plane % this.across) * (this.columns + this.gap) + (flat % this.columns);
    return [x, Math.floor(plane / this.across) * (this.rows + this.gap) + row];
  }

  /** The number under a pointer, or the nearest one if that is between tiles. */
  flatAt(event, element) {
    const toPicture = element.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
    const split = (place, cells, length) => {
      const cell = Math.max(0, Math.min(cells - 1, Math.floor(place)));
      const pitch = length + this.gap;
      return [Math.floor(cell / pitch), Math.min(length - 1, cell % pitch)];
    };
    const [across, column] = split(x / this.cellWidth, this.wide, this.columns);
    const [down, row] = split(y / this.cellHeight, this.high, this.rows);
    const flat = ((down * this.across + across) * this.rows + row) * this.columns + column;
    return Math.min(flat, this.numbers.length - 1);
  }

  /** A rectangle round some numbers of one plane. */
  frame(flats, attributes) {
    const places = flats.map((flat) => this.placeOf(flat));
    const [left, top] = [0, 1].map((a) => places.reduce((m, p) => Math.min(m, p[a]), Infinity));
    const [right, bottom] = [0, 1].map((a) => places.reduce((m, p) => Math.max(m, p[a] + 1), 0));
    const [x, y] = [left * this.cellWidth, top * this.cellHeight];
    const size = { width: right * this.cellWidth - x, height: bottom * this.cellHeight - y };
    return svg("rect", { x, y, ...size, ...attributes });
  }

  cells() {
    return this.words.map((word, flat) => {
      const color = colorOf(this.numbers[flat], this.side, this.scale);
      const fill = `rgb(${color.map((level) => 255 - (255 - level) * 0.55)})`;
      const [column, row] = this.placeOf(flat);
      const middle = { x: (column + 0.5) * this.cellWidth, y: (row + 0.5) * this.cellHeight };
      const text = svg("text", { ...middle, "font-size": this.font }, word);
      return [this.frame([flat], { class: "cell", fill }), text];
    });
  }

  image(size) {
    const pixels = new ImageData(this.wide, this.high);
    for (let flat = 0; flat < this.numbers.length; flat++) {
      const [x, y] = this.placeOf(flat);
      const start = 4 * (y * this.wide + x);
      pixels.data.set(colorOf(this.numbers[flat], this.side, this.scale), start);
      pixels.data[start + 3] = 255;
    }
    const canvas = html("canvas", { width: this.wide, height: this.high });
    canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
    const area = this.rows * this.columns;
    const planes = range(0, this.count <= MOST_FRAMES ? this.count : 0);
    const corners = (plane) => [plane * area, (plane + 1) * area - 1];
    const frames = planes.map((plane) => this.frame(corners(plane), { class: "edge-of-tile" }));
    const image = svg("image", { ...size, preserveAspectRatio: "none", href: canvas.toDataURL() });
    return [image, frames];
  }

  /** In each plane, one frame round all its `windows`. */
  windowFrames() {
    const area = this.rows * this.columns;
    const planes = Map.groupBy(this.windows, (flat) => Math.floor(flat / area));
    const groups = [...planes.values()].slice(0, 4 * MOST_FRAMES);
    return groups.map((flats) => this.frame(flats, { class: "window" }));
  }
}

function showTip(event, words) {
  const tip = byId("tip");
  tip.hidden = !words;
  tip.textContent = words;
  tip.style.left = "0";
  const left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4));
  Object.assign(tip.style, { left: `${left}px`, top: `${event.clientY - 34}px` });
}

/**
 * `numbers` holds `count` planes of `rows` × `columns`, to fit `width` × `height` pixels.
 * `marks` and `windows`, and the callbacks `describe` and `pick`, use places in `numbers`.
 */
export function heatMap(options) {
  const map = new HeatMap(options);
  const size = { width: map.wide * map.cellWidth, height: map.high * map.cellHeight };
  const marks = map.marks.map((flat) => map.frame([flat], { class: "mark" }));
  const content = svg(
    "g",
    {},
    map.words ? map.cells() : map.image(size),
    map.windowFrames(),
    marks,
  );
  const element = svg("svg", { class: "map", viewBox: `0 0 ${map.width} ${size.height}` }, content);
  content.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch") return;
    const flat = map.flatAt(event, content);
    showTip(event, map.describe?.(flat) ?? numeral(map.numbers[flat]));
  });
  content.addEventListener("pointerleave", (event) => showTip(event, ""));
  if (map.pick) {
    element.classList.add("live");
    content.addEventListener("click", (event) => map.pick(map.flatAt(event, content)));
  }
  return element;
}
