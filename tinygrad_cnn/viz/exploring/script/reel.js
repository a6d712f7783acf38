// The matrix of a convolution or pool, for one sample and one channel of its input.
import { entry, isInside, range, ravel, unravel } from "./arrays.js";
import { derivatives } from "./terms.js";

/** Its rows are worked out one at a time, as they are needed. */
export class Reel {
  constructor(layer, sample, channel) {
    Object.assign(this, { layer, sample, channel, edge: layer.edges[0], rows: [] });
    this.plane = [this.sample, channel];
    this.outputs = layer.value.shape.slice(2);
    this.size = this.edge.read.shape.slice(2);
    const { kernel, stride, padding, dilation } = layer.window;
    const reach = (a) => (this.outputs[a] - 1) * stride[a] + (kernel[a] - 1) * dilation[a] + 1;
    this.padded = [0, 1].map((a) => Math.max(reach(a), this.size[a] + padding[a]));
    this.count = this.outputs[0] * this.outputs[1];
    this.width = kernel[0] * kernel[1];
    // How many channels and filters the page holds.
    const [inputs, results] = [this.edge.read.box[1][1], layer.value.box[1][1]];
    const weight = layer.op === "conv2d" && this.edge.nests[0].factors[0].array;
    const isNarrowed = weight && weight.box[1][1] < weight.shape[1];
    this.filters = weight ? Math.min(results, weight.box[0][1]) : results;
    this.channels = Math.min(
      inputs,
      weight ? Infinity : results,
      isNarrowed ? weight.box[1][1] : Infinity,
    );
  }

  /** For each element of a window, its local derivative for each channel of the result. */
  localsAt(position) {
    const locals = range(0, this.width).map(() => new Map());
    const result = [this.sample, null, ...position];
    for (const term of derivatives(this.edge, { result, input: [...this.plane, null, null] })) {
      if (term.result[1] >= this.filters) continue;
      locals[ravel(term.element, this.layer.window.kernel)].set(term.result[1], term.local);
    }
    return locals;
  }

  /** For each element of a window: its pixel, its value, its gradient and its `locals`. */
  row(at) {
    if (this.rows[at]) return this.rows[at];
    const { kernel, stride, padding, dilation } = this.layer.window;
    const position = unravel(at, this.outputs);
    if (this.layer.op !== "conv2d") this.locals = this.localsAt(position);
    this.locals ??= this.localsAt([0, 0]); // all windows meet the same weights
    const isKept = entry(this.layer.value, [this.sample, 0, ...position]) !== undefined;
    const upstream = (channel) => entry(this.layer.gradient, [this.sample, channel, ...position]);
    this.rows[at] = this.locals.map((locals, element) => {
      const offset = [Math.floor(element / kernel[1]), element % kernel[1]];
      const pixel = position.map((i, a) => i * stride[a] + offset[a] * dilation[a] - padding[a]);
      let gradient = 0;
      for (const [channel, local] of this.edge.sent ? locals : []) {
        if (local !== 0) gradient += upstream(channel) * local;
      }
      const value = this.pixelOf(this.edge.read, pixel);
      return { pixel, locals, value, gradient: isKept ? gradient : undefined };
    });
    return this.rows[at];
  }

  /** Padding is 0 in a sum, and takes no part in a maximum. */
  pixelOf(array, pixel) {
    if (isInside(pixel, this.size)) return entry(array, [...this.plane, ...pixel]);
    return /^(max|min)/.test(this.layer.op) ? undefined : 0;
  }

  placeOf(pixel) {
    return ravel(
      pixel.map((i, axis) => i + this.layer.window.padding[axis]),
      this.padded,
    );
  }

  /** The image with its padding; on the way back, the sum of the rows up to `at`. */
  image(at, isBackward) {
    const numbers = range(0, this.padded[0] * this.padded[1]).map((flat) => {
      const pixel = unravel(flat, this.padded).map((i, a) => i - this.layer.window.padding[a]);
      if (!isBackward) return this.pixelOf(this.edge.read, pixel);
      return isInside(pixel, this.size) ? 0 : undefined;
    });
    for (const cell of range(0, isBackward ? at + 1 : 0).flatMap((row) => this.row(row))) {
      if (!isInside(cell.pixel, this.size)) continue;
      const place = this.placeOf(cell.pixel);
      const isLeftOut = numbers[place] === undefined || cell.gradient === undefined;
      numbers[place] = isLeftOut ? undefined : numbers[place] + cell.gradient;
    }
    return numbers;
  }
}
