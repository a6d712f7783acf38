// Watch im2col: the window slides and its row fills in. On the way back, rows add into the image.
import { entry, peakOf, range, unravel } from "./arrays.js";
import { button, byId, figure, html, numberBox, quiet, refill } from "./dom.js";
import { heatMap } from "./heatmap.js";
import { windowedLayer } from "./inside.js";
import { Reel } from "./reel.js";
import { state } from "./state.js";
import { factor, indexed, numeral } from "./words.js";

const ROWS_IN_VIEW = 9;
const player = { isBackward: false, timer: 0 }; // and its layer, window `at`, channel and filter
let reel = {};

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
  const value = entry(layer.value, result);
  const leftOut = `Row ${at} needs numbers that are left out of this page.`;
  if (value === undefined) return leftOut;
  if (player.isBackward) {
    const source = layer.op === "conv2d" ? "g @ filters" : "its window's share of g";
    const kept = `This page has only the first ${reel.filters} filters, so these are parts of sums.`;
    const isWhole = layer.op !== "conv2d" || reel.filters === layer.value.shape[1];
    const back = "col2im adds it into its window; padding drops its part.";
    return `Row ${at} is ${source}. ${back} ${isWhole ? "" : kept}`;
  }
  const outcome = `${indexed(layer.name, result)} = ${numeral(value)}`;
  if (layer.op !== "conv2d") return `${layer.op.slice(0, 3)} of row ${at}: ${outcome}`;
  if (cells.some((cell) => cell.value === undefined)) return leftOut;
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
  const sample = layer.isBatch ? state.sample : layer.value.box[0][0];
  if (reel.layer !== layer || reel.sample !== sample || reel.channel !== player.channel) {
    reel = new Reel(layer, sample, player.channel);
  }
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
