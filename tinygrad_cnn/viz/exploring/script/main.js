// Ties the controls to the state, and the state to the views.
import { entry, range } from "./arrays.js";
import { fit, pan, watchPointers, zoom } from "./camera.js";
import { button, byId, html, refill } from "./dom.js";
import { watchFinder } from "./finder.js";
import { layOut } from "./folds.js";
import { drawGraph, prepareGraph } from "./graph.js";
import { colorKey } from "./heatmap.js";
import { drawIm2col, pause } from "./im2col.js";
import { drawInside, windowedLayer } from "./inside.js";
import { drawNotes, drawWords } from "./notes.js";
import { facts, listeners, state, tensors, update } from "./state.js";
import { largestEntry } from "./tensormap.js";
import { drawWhy } from "./why.js";

const wideScreen = matchMedia("(min-width: 960px)"); // as in page.css
const PANELS = { inside: drawInside, why: drawWhy, im2col: drawIm2col, notes: drawNotes };
let unseenCause; // why the graph changed while it was hidden

/** A phone shows one view at a time. A wide screen has the graph beside the others. */
function shownViews() {
  if (!wideScreen.matches) return [state.view];
  return [
    "graph",
    ...(["im2col", "notes"].includes(state.view) ? [state.view] : ["inside", "why"]),
  ];
}

function drawTabs(shown) {
  const first = wideScreen.matches
    ? { inside: "Inside and why" }
    : { graph: "Graph", inside: "Inside", why: "Why" };
  const notes = facts.findings.length ? `Notes ⚠${facts.findings.length}` : "Notes";
  const titles = { ...first, ...(windowedLayer() && { im2col: "im2col" }), notes };
  const tab = ([view, title]) => {
    return button(title, () => update({ view }), { "aria-pressed": shown.includes(view) });
  };
  refill(byId("tabs"), Object.entries(titles).map(tab));
}

function drawAll(cause) {
  const shown = shownViews();
  for (const view of ["graph", ...Object.keys(PANELS)]) {
    byId(view).classList.toggle("shown", shown.includes(view));
  }
  byId("tip").hidden = true;
  byId("sample").value = state.sample;
  byId("one-scale").checked = state.oneScale;
  drawTabs(shown);
  drawWords(); // first, as the graph has the room that the words leave
  unseenCause = cause ?? unseenCause;
  if (shown.includes("graph")) {
    drawGraph(unseenCause);
    unseenCause = undefined;
  }
  if (!shown.includes("im2col")) pause();
  for (const view of shown) PANELS[view]?.();
}

/** The largest number of a tensor, or of the part of its gradient that comes at this frame. */
function choiceOf(tensor, side, position) {
  const sent = tensor.arrivals.find((edge) => edge.frame === position)?.sent;
  const index = largestEntry(sent ? { ...tensor, gradient: sent } : tensor, side);
  return { id: tensor.id, index, side };
}

/** Go to a frame, and ask about the largest number that it computes. */
function goTo(number) {
  const position = Math.max(0, Math.min(facts.frames.length, number));
  const frame = facts.frames[position - 1];
  const tensor = tensors.get(frame?.subject);
  const side = frame?.phase === "backward" ? "gradient" : "value";
  const choice = tensor ? choiceOf(tensor, side, position) : state.choice;
  update({ position, choice, trail: [] }, "step");
  if (position === 0) fit();
}

function setSample(sample) {
  const { id, index } = state.choice;
  const moved = tensors.get(id).isBatch ? index.with(0, sample) : index;
  update({ sample, choice: { ...state.choice, index: moved }, trail: [] });
}

// The address holds the step and the question, so that a reload or a link comes back to them.

let addressTimer;

function writeAddress() {
  const { position, choice, sample } = state;
  const fields = {
    step: position,
    tensor: choice.id,
    at: choice.index.join("_"),
    side: choice.side,
  };
  const write = () =>
    history.replaceState(null, "", `#${new URLSearchParams({ ...fields, sample })}`);
  clearTimeout(addressTimer);
  addressTimer = setTimeout(write, 60); // browsers refuse a flood of these
}

function readAddress(address) {
  const fields = Object.fromEntries(new URLSearchParams(new URL(address).hash.slice(1)));
  const [position, sample] = [Number(fields.step), Number(fields.sample)];
  if (range(...facts.samples).includes(sample)) state.sample = sample;
  if (facts.frames[position - 1]) goTo(position);
  const tensor = tensors.get(Number(fields.tensor));
  const index = fields.at ? fields.at.split("_").map(Number) : [];
  if (tensor?.value.shape.length !== index.length) return;
  if (entry(tensor.value, index) === undefined) return;
  const side = fields.side === "value" ? "value" : "gradient";
  update({ choice: { id: tensor.id, index, side } }, state.position ? "step" : "choice");
}

const KEYS = {
  ArrowRight: () => goTo(state.position + 1),
  ArrowLeft: () => goTo(state.position - 1),
  PageDown: () => goTo(state.position + 1), // which a presenter's remote control sends
  PageUp: () => goTo(state.position - 1),
  ArrowDown: () => pan(0, -60),
  ArrowUp: () => pan(0, 60),
  Home: () => goTo(0),
  End: () => goTo(facts.frames.length),
  b: () => goTo(1 + facts.frames.findIndex((frame) => frame.phase === "backward")),
  f: () => fit(),
  "+": () => zoom(1.25),
  "=": () => zoom(1.25),
  "-": () => zoom(0.8),
  "/": () => byId("find").focus(),
};

function watchControls() {
  addEventListener("keydown", (event) => {
    const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    const isTyping = event.target.matches("select, input:not([type=checkbox], #slider)");
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  byId("back").onclick = KEYS.ArrowLeft;
  byId("next").onclick = KEYS.ArrowRight;
  byId("fit").onclick = KEYS.f;
  byId("slider").max = facts.frames.length;
  byId("slider").oninput = ({ target }) => goTo(Number(target.value));
  byId("one-scale").onchange = ({ target }) => update({ oneScale: target.checked });
  byId("sample").append(...range(...facts.samples).map((n) => html("option", {}, String(n))));
  byId("sample").onchange = ({ target }) => setSample(Number(target.value));
  byId("sample-choice").hidden = byId("sample").length < 2;
  addEventListener("hashchange", (event) => readAddress(event.newURL));
  addEventListener("resize", () => {
    fit(true);
    if (!document.activeElement.matches("input[type=number]"))
      drawAll(state.position ? "step" : "fold");
  });
  watchPointers();
  watchFinder();
}

function start() {
  refill(
    byId("headings"),
    html("span", { class: "value" }, "↓ values ", colorKey("value")),
    html("span", { class: "gradient" }, `↑ gradient of ${facts.loss} `, colorKey("gradient")),
  );
  const computes = (tensor) => tensor.edges.length && !["reshape", "cast"].includes(tensor.op);
  const first = facts.tensors.find(computes) ?? facts.tensors[0];
  state.choice = choiceOf(first, "value");
  byId("graph").classList.add("shown");
  prepareGraph();
  layOut();
  watchControls();
  listeners.push(drawAll);
  update({});
  fit(true);
  readAddress(location.href);
  if (location.protocol !== "about:") listeners.push(writeAddress); // a notebook's frame has none
  document.body.dataset.ready = true;
}

// In a notebook's hidden tab nothing has a size yet, so nothing can be measured.
const sizeWatcher = new ResizeObserver(() => {
  if (!document.body.clientWidth) return;
  sizeWatcher.disconnect();
  start();
});
sizeWatcher.observe(document.body);
