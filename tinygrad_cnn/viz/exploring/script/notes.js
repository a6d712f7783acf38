// The words under the graph, and the page of findings, omissions and keys.
import { button, byId, html, refill } from "./dom.js";
import { chooseTensor } from "./graph.js";
import { currentFrame, facts, state, tensors } from "./state.js";
import { counted } from "./words.js";

const HELP = [
  "Click a card to look inside, and a cell to ask why. Each term leads on to its own explanation.",
  "Click a card marked ▸ to open it, and its heading ▾ to close it.",
  "← → step through both passes. Home shows the whole picture, B starts the backward pass, End ends it.",
  "Drag, scroll or ↑ ↓ to pan. Pinch, Ctrl + scroll, or + − to zoom. F fits. / finds a layer.",
  "Tab reaches every card and map. In a map, the arrow keys move, and Page Up and Down change channel.",
  "White is 0, and yellow is NaN or inf. A green frame holds the numbers that the chosen one is made from.",
];

const paragraph = (words) =>
  html("p", { class: words.startsWith("⚠") ? "warning" : undefined }, words);

function opening() {
  const [first, ...others] = facts.findings;
  const more = others.length ? ` Notes has ${counted(others.length, "more finding")}.` : "";
  const title = "Click any number and see why, or press → to walk through both passes.";
  return [title, ...(first ? [`⚠ ${first.message}${more}`] : [HELP[0]]), ...facts.notes];
}

export function drawWords() {
  const frame = currentFrame();
  const [title, ...lines] = frame?.lines ?? opening();
  const phase = frame && html("span", { class: "phase" }, frame.phase);
  refill(byId("words"), html("h1", {}, phase, title), lines.map(paragraph));
  document.body.className = frame?.phase ?? "";
  byId("count").textContent = `${state.position} / ${facts.frames.length}`;
  byId("slider").value = state.position;
}

export function drawNotes() {
  const findings = facts.findings.map(({ message, tensor: id }) => {
    const tensor = tensors.get(id);
    const show = () => chooseTensor(tensor, { view: "inside" });
    return [
      paragraph(`⚠ ${message}`),
      tensor && html("p", {}, button(`Show ${tensor.name}`, show)),
    ];
  });
  refill(
    byId("notes"),
    html("h2", {}, findings.length ? "Findings" : "The diagnosis found nothing wrong"),
    findings,
    facts.notes.length > 0 && [html("h3", {}, "About this page"), facts.notes.map(paragraph)],
    html("h3", {}, "How to use it"),
    HELP.map(paragraph),
  );
}
