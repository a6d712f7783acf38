// Watch im2col: the window slides and its row fills in. On the way back, rows add into the image.
import { entry, isInside, peakOf, range, ravel, unravel } from "./arrays.js";
import { button, byId, figure, html, numberBox, quiet, refill } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { windowedLayer } from "./inside.js";
import { state } from "./state.js";
import { derivatives } from "./terms.js";
import { factor, indexed, numeral } from "./words.js";

const ROWS_IN_VIEW = 9;
const player = { isBackward: false, timer: 0 }; // and its layer, window `at`, channel and filter
let reel = {};

/** One channel's columns of the matrix, worked out a row at a time as they are needed. */
class Reel {
  constructor(key) {
    const { layer, channel } = player;
    Object.assign(this, { key, layer, edge: layer.edges[0], rows: [] });
    this.sample = layer.isBatch ? state.sample : layer.value.box[0][0];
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
      locals[ravel(term.element, this.layer.window.kernel)].set(term.result[1], term.local);
    }
    return locals;
  }

  /** For each element of a window: its pixel, its value, its gradient and its `locals`. */
  row(at) {
    if (this.rows[at]) return this.rows[at];
    const { kernel, stride, padding, dilation } = this.layer.window;
    const position = unravel(at, this.outputs);
    const isShared = this.layer.op === "conv2d" && this.locals; // all windows meet the same weights
    if (!isShared) this.locals = this.localsAt(position);
    const upstream = (channel) => entry(this.layer.gradient, [this.sample, channel, ...position]);
    this.rows[at] = this.locals.map((locals, element) => {
      const offset = [Math.floor(element / kernel[1]), element % kernel[1]];
      const pixel = position.map((i, a) => i * stride[a] + offset[a] * dilation[a] - padding[a]);
      let gradient = 0;
      for (const [channel, local] of this.edge.sent ? locals : []) {
        if (local !== 0) gradient += upstream(channel) * local;
      }
      return { pixel, locals, gradient, value: this.pixelOf(this.edge.read, pixel) };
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
      if (isInside(cell.pixel, this.size)) numbers[this.placeOf(cell.pixel)] += cell.gradient;
    }
    return numbers;
  }
}

function setPlayer(changes) {
  Object.assign(player, changes);
  drawIm2col();
}

export function pause() {
  clearInterval(player.timer);
  player.timer = 0;
}

function playOrPause() {
  if (player.timer) {
    pause();
    return drawIm2col();
  }
  const advance = () => {
    player.at += 1;
    if (player.at < reel.count - 1) return drawScene();
    pause();
    setPlayer({ at: reel.count - 1 });
  };
  const timer = setInterval(advance, Math.max(60, Math.min(900, 15000 / reel.count)));
  setPlayer({ timer, at: player.at === reel.count - 1 ? 0 : player.at });
}

function sentence(cells, result) {
  const { layer, at, channel, filter } = player;
  if (player.isBackward) {
    const source = layer.op === "conv2d" ? "g @ filters" : "its window's share of g";
    const kept = `This page has only the first ${reel.filters} filters, so these are parts of sums.`;
    const isWhole = layer.op !== "conv2d" || reel.filters === layer.value.shape[1];
    const back = "col2im adds it into its window; padding drops its part.";
    return `Row ${at} is ${source}. ${back} ${isWhole ? "" : kept}`;
  }
  const value = entry(layer.value, result);
  const outcome = `${indexed(layer.name, result)} = ${numeral(value)}`;
  if (layer.op !== "conv2d") return `${layer.op.slice(0, 3)} of row ${at}: ${outcome}`;
  const used = cells.filter((cell) => cell.locals.has(filter));
  if (!used.length) return `Filter ${filter} does not read channel ${channel}. ${outcome}`;
  const sum = used.reduce((total, cell) => total + cell.value * cell.locals.get(filter), 0);
  const products = used.map((cell) => `${factor(cell.value)}×${factor(cell.locals.get(filter))}`);
  const written = products.length <= 9 ? ` = ${products.join(" + ")}` : "";
  const isAll = layer.edges.length <= 2 && reel.edge.read.shape[1] === 1;
  const rest = isAll ? "" : ` Any other channels and the bias add ${numeral(value - sum)}.`;
  return `Row ${at} · filter ${filter}${written} = ${numeral(sum)}.${rest} So ${outcome}.`;
}

function drawScene() {
  const { layer, at, filter, isBackward } = player;
  const side = isBackward ? "gradient" : "value";
  const room = byId("im2col").clientWidth - 24;
  const [width, wide] = room > 560 ? [room / 3.9, room / 2.3] : [room / 2.1, room];
  const square = { side, width, height: width };
  const cells = reel.row(at);
  const places = cells.map((cell) => reel.placeOf(cell.pixel));
  const [rows, columns] = reel.padded;
  const numbers = reel.image(at, isBackward);
  const image = heatMap({ ...square, rows, columns, numbers, windows: places });

  const shown = Math.min(ROWS_IN_VIEW, reel.count);
  const first = Math.max(0, at - shown + 1);
  const blank = new Array(reel.width).fill(undefined);
  const rowAt = (row) => (row <= at ? reel.row(row).map((cell) => cell[side]) : blank);
  const matrix = heatMap({
    ...{ side, width: wide, height: 1.1 * width, rows: shown, columns: reel.width },
    numbers: range(first, first + shown).flatMap(rowAt),
    scale: peakOf(numbers),
    windows: range((at - first) * reel.width, (at - first + 1) * reel.width),
  });

  const resultAt = (flat) => [reel.sample, filter, ...unravel(flat, reel.outputs)];
  const results = range(0, reel.count).map((flat) => entry(layer[side], resultAt(flat)));
  const output = heatMap({
    ...{ ...square, rows: reel.outputs[0], columns: reel.outputs[1], windows: [at] },
    numbers: results.map((number, flat) => (isBackward || flat <= at ? number : undefined)),
    scale: peakOf(results),
    pick: (flat) => setPlayer({ at: flat }),
  });

  const middle = figure(`rows ${first} to ${first + shown - 1} of ${reel.count}`, side, matrix);
  middle.classList.add("wide");
  const source = reel.edge.source;
  const figures = isBackward
    ? [
        figure(`g = ${layer.partial}`, side, output),
        middle,
        figure(`sum so far, for ${source.name}`, side, image),
      ]
    : [figure(source.name, side, image), middle, figure(layer.name, side, output)];
  const words = html("p", { class: "working" }, sentence(cells, resultAt(at)));
  refill(byId("scene"), html("div", { class: "maps" }, figures), words);
  byId("window").value = at;
}

function playerControls() {
  const { layer, isBackward } = player;
  const direction = (words, value) => {
    const disabled = value && !reel.edge.sent ? "" : undefined;
    const turn = () => setPlayer({ isBackward: value, at: 0 });
    return button(words, turn, { "aria-pressed": isBackward === value, disabled });
  };
  const isPool = layer.op !== "conv2d";
  const setChannel = (channel) => setPlayer(isPool ? { channel, filter: channel } : { channel });
  const channel = numberBox("Channel", player.channel, [0, reel.channels - 1], setChannel);
  const setFilter = (filter) => setPlayer({ filter });
  const filter = numberBox("Filter", player.filter, [0, reel.filters - 1], setFilter);
  const oninput = ({ target }) => {
    player.at = Number(target.value);
    drawScene();
  };
  const slider = {
    id: "window",
    type: "range",
    "aria-label": "Window",
    max: reel.count - 1,
    oninput,
  };
  const play = button(player.timer ? "Pause" : "Play", playOrPause, {
    "aria-label": "Play or pause",
  });
  const choices = [
    html("label", {}, "Channel ", channel),
    !isPool && html("label", {}, "Filter ", filter),
  ];
  return [
    html("div", { class: "line" }, direction("Forward", false), direction("Back", true), choices),
    html("div", { class: "line" }, play, html("input", slider)),
  ];
}

export function drawIm2col() {
  const layer = windowedLayer();
  if (layer !== player.layer) {
    pause();
    const isBackward = player.isBackward && Boolean(layer.edges[0].sent);
    Object.assign(player, { layer, isBackward, at: 0, channel: 0, filter: 0 });
  }
  const key = `${layer.id} ${state.sample} ${player.channel}`;
  if (reel.key !== key) reel = new Reel(key);
  const first = player.channel * reel.width;
  refill(
    byId("im2col"),
    html("h2", {}, `${player.isBackward ? "col2im" : "im2col"} in ${layer.definition}`),
    playerControls(),
    html("div", { id: "scene" }),
    quiet(
      `Each window is one row. Shown here are this channel's columns, ${first} to ${first + reel.width - 1}.`,
    ),
    !reel.edge.sent && quiet(`There is no way back, as ${reel.edge.source.name} got no gradient.`),
  );
  drawScene();
}
