// A tensor's values or gradient as a heat map, for the chosen sample.
import {
  entry,
  lengths,
  magnitude,
  numbersOf,
  peakOf,
  range,
  ravel,
  sizeOf,
  unravel,
} from "./arrays.js";
import { svg } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { absence, facts, nameOf, state } from "./state.js";
import { indexed, numeral } from "./words.js";

let largestGradient;

/** The number that gets the strongest colour. It is the same for all channels of a sample. */
export function scaleOf(tensor, side, leading) {
  if (side === "value" || !state.oneScale) {
    return peakOf(new Part(tensor, side, leading?.slice(0, Number(tensor.isBatch))).numbers);
  }
  const gradients = facts.tensors.filter((one) => one.gradient && !one.seed); // not the loss's 1
  largestGradient ??= peakOf(gradients.map((one) => peakOf(numbersOf(one.gradient))));
  return largestGradient;
}

/** The part of a tensor whose index starts with `leading`: by default, the chosen sample. */
export class Part {
  constructor(tensor, side, leading = tensor.isBatch ? [state.sample] : []) {
    const { box } = tensor[side];
    this.leading = leading;
    this.shape = lengths(box).slice(leading.length);
    this.starts = box.slice(leading.length).map(([start]) => start);
    const place = leading.map((i, axis) => i - box[axis][0]);
    const first = ravel(place, lengths(box)) * sizeOf(this.shape);
    this.numbers = numbersOf(tensor[side]).subarray(first, first + sizeOf(this.shape));
  }

  indexOf(flat) {
    return [...this.leading, ...unravel(flat, this.shape).map((i, a) => i + this.starts[a])];
  }

  /** The places in `numbers` of those of the `indices` that lie in this part. */
  flatsOf(indices) {
    const own = indices.filter((index) => this.leading.every((i, axis) => i === index[axis]));
    return own
      .map((index) => index.slice(this.leading.length).map((i, a) => i - this.starts[a]))
      .filter((index) => index.every((i, axis) => i >= 0 && i < this.shape[axis]))
      .map((index) => ravel(index, this.shape));
  }

  /** The last two axes are a plane. A vector is wrapped into rows of about this `aspect`. */
  planes(aspect) {
    const size = this.numbers.length;
    const [rows, columns] = this.shape.slice(-2);
    if (columns && rows * columns > 1) return { count: size / (rows * columns), rows, columns };
    const ideal = size <= 5 ? 1 : Math.ceil(Math.sqrt(size / aspect));
    const even = range(Math.ceil(ideal / 2), ideal + 1).findLast((count) => size % count === 0);
    const wrapped = even ?? ideal;
    return { count: 1, rows: wrapped, columns: Math.ceil(size / wrapped) };
  }
}

/** The index of the entry of largest magnitude, in the chosen sample. */
export function largestEntry(tensor, side) {
  const part = new Part(tensor, tensor[side] ? side : "value");
  let best = 0;
  part.numbers.forEach((number, flat) => {
    if (magnitude(number) > magnitude(part.numbers[best])) best = flat;
  });
  return part.indexOf(best);
}

/** `marks`, `windows` and the callback `pick` use indices. It shows `most` planes at most. */
export function tensorMap(tensor, side, options) {
  const { width, height, leading, marks = [], windows = [], most = Infinity, pick } = options;
  const missing = absence(tensor, side);
  if (missing) {
    const words = svg("text", { x: width / 2, y: 15, class: "absent", "font-size": 10 }, missing);
    return svg("svg", { class: "map", viewBox: `0 0 ${width} 30` }, words);
  }
  const part = new Part(tensor, side, leading);
  const { count, rows, columns } = part.planes(width / height);
  const numbers = part.numbers.subarray(0, Math.min(count, most) * rows * columns);
  const shown = (indices) => part.flatsOf(indices).filter((flat) => flat < numbers.length);
  return heatMap({
    ...{ numbers, count: Math.min(count, most), rows, columns, side, width, height },
    scale: scaleOf(tensor, side, leading),
    marks: shown(marks),
    windows: shown(windows),
    describe: (flat) => statement(tensor, side, part.indexOf(flat)),
    pick: pick && ((flat) => pick(part.indexOf(flat))),
  });
}

/** w[0, 1] = 0.5 */
export function statement(tensor, side, index) {
  const name = indexed(nameOf(tensor, side), index);
  const missing = absence(tensor, side);
  return missing ? `${name}: ${missing}` : `${name} = ${numeral(entry(tensor[side], index))}`;
}
