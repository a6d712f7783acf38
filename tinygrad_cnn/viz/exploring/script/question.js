// The terms behind the chosen number, and the links that lead on from them.
import { isInside } from "./arrays.js";
import { button } from "./dom.js";
import { choose, nameOf, state, tensors } from "./state.js";
import { backwardTerms, forwardTerms } from "./terms.js";
import { indexed } from "./words.js";

let asked = {}; // the latest question, and its answer

/** For each edge of the chosen number: the `terms`, and the `tensor` at their other end. */
export function answer() {
  if (asked.choice === state.choice) return asked.paths;
  const { id, index, side } = state.choice;
  const tensor = tensors.get(id);
  const backward = (edge) => {
    const path = backwardTerms(edge, index);
    return { ...path, tensor: path.edge.result, frame: edge.frame };
  };
  const forward = (edge) => {
    return { edge, tensor: edge.source, terms: edge.nests && forwardTerms(edge, index) };
  };
  const summed = tensor.edges.filter((edge) => edge.isSummed);
  const inputs = summed.length ? summed : tensor.edges;
  const edges = side === "gradient" ? tensor.arrivals : inputs;
  const isThere = isInside(index, tensor.value.shape);
  const paths = isThere ? edges.map(side === "gradient" ? backward : forward) : [];
  asked = { choice: state.choice, paths };
  return paths;
}

export function follow(tensor, index, side) {
  choose(tensor, index, side, { trail: [...state.trail, state.choice] });
}

export function linkTo(tensor, index, side, words = indexed(nameOf(tensor, side), index)) {
  const title = indexed(nameOf(tensor, side), index);
  return button(words, () => follow(tensor, index, side), { class: `link ${side}`, title });
}
