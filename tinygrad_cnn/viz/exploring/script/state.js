// The facts from page.py, and what the reader has chosen. Every view is drawn from these two.
import { byId } from "./dom.js";

export const facts = JSON.parse(byId("facts").textContent);
export const tensors = new Map(facts.tensors.map((tensor) => [tensor.id, tensor]));

// Each tensor's `edges` lead to its inputs. Its `arrivals` are the edges that send it a gradient.
for (const tensor of facts.tensors) tensor.arrivals = [];
for (const tensor of facts.tensors.toSorted((a, b) => b.id - a.id)) {
  for (const edge of tensor.edges) {
    edge.result = tensor;
    edge.source = tensors.get(edge.input);
    tensors.get(edge.receiver)?.arrivals.push(edge);
  }
}

export const state = {
  position: 0, // the frame; 0 is the finished picture
  choice: null, // the number in question: { id, index, side }, where side is value or gradient
  trail: [], // the choices that led to it
  sample: facts.sample,
  oneScale: false,
  view: "graph",
};

export const listeners = [];

/** Change the state, and draw again. `cause` tells the graph whether to move. */
export function update(changes, cause) {
  Object.assign(state, changes);
  for (const listener of listeners) listener(cause);
}

export const currentFrame = () => facts.frames[state.position - 1];
export const hasCome = (frame) => state.position === 0 || frame <= state.position;
export const frameOf = (tensor, side) => (side === "value" ? tensor.made : tensor.known);
export const nameOf = (tensor, side) => (side === "value" ? tensor.name : tensor.partial);

/** Why there are no numbers to show; "" if there are. */
export function absence(tensor, side) {
  if (!tensor[side]) return tensor.missing.replace(`${tensor.partial} `, "");
  if (tensor.value.shape.includes(0)) return "empty";
  return hasCome(frameOf(tensor, side)) ? "" : "not computed yet";
}

/** Ask about one number. With `trail`, the way back to the present question is kept. */
export function choose(tensor, index, side, { trail = [], view = "why", cause = "choice" } = {}) {
  const isKept = tensor.isBatch && index[0] >= facts.samples[0] && index[0] < facts.samples[1];
  const sample = isKept ? index[0] : state.sample;
  update({ choice: { id: tensor.id, index, side }, trail, sample, view }, cause);
}
