// The arrays that packing.py stored. Of a large one, only the part in its `box` is here.
import { byId } from "./dom.js";

const TYPES = { u1: Uint8Array, i4: Int32Array, f4: Float32Array, f8: Float64Array };

async function inflated(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const storedBytes = await inflated(byId("numbers").textContent);

export const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
export const sumOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
export const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);
export const lengths = (box) => box.map(([start, end]) => end - start);
export const isInside = (index, shape) => index.every((i, axis) => i >= 0 && i < shape[axis]);
export const isCut = (array) => sizeOf(lengths(array.box)) < sizeOf(array.shape);
export const ravel = (index, shape) => index.reduce((flat, i, axis) => flat * shape[axis] + i, 0);

export function unravel(flat, shape) {
  return shape.map((length, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % length);
}

/** The kept numbers, in C order. */
export function numbersOf(array) {
  if (!array.numbers) {
    const count = sizeOf(lengths(array.box));
    const width = TYPES[array.type].BYTES_PER_ELEMENT;
    const bytes = new Uint8Array(count * width);
    for (let byte = 0; byte < width; byte++) {
      const start = array.offset + byte * count;
      for (let i = 0; i < count; i++) bytes[i * width + byte] = storedBytes[start + i];
    }
    array.numbers = new TYPES[array.type](bytes.buffer);
  }
  return array.numbers;
}

/** One number; undefined if it was left out. */
export function entry(array, index) {
  let flat = 0;
  for (let axis = 0; axis < index.length; axis++) {
    const [start, end] = array.box[axis];
    if (index[axis] < start || index[axis] >= end) return undefined;
    flat = flat * (end - start) + index[axis] - start;
  }
  return numbersOf(array)[flat];
}

/** The largest finite magnitude. */
export function peakOf(numbers) {
  let peak = 0;
  for (const number of numbers)
    if (Number.isFinite(number)) peak = Math.max(peak, Math.abs(number));
  return peak;
}

/** A number's rank in "largest first", where NaN comes before all. */
export const magnitude = (number) => (Number.isNaN(number) ? Infinity : Math.abs(number));
