// Runs the nests of loops from wiring.py. This is all that the page knows about any op.
import { entry, isInside, magnitude, ravel, sumOf, unravel } from "./arrays.js";

function coordinate(axis, turn) {
  let sum = 0;
  for (const name in axis) sum += axis[name] * turn[name];
  return sum;
}

const indexAt = (axes, turn) => axes.map((axis) => coordinate(axis, turn));

/** What a turn reads. Outside an array is padding, which is 0. */
export function read({ array, axes }, turn) {
  const index = indexAt(axes, turn);
  return isInside(index, array.shape) ? entry(array, index) : 0;
}

/** The entry at one end of a turn; undefined if there is none. */
function endAt(end, turn, shape) {
  if (!end.array) return indexAt(end, turn);
  const flat = read(end, turn);
  return flat >= 0 ? unravel(flat, shape) : undefined;
}

/** Each loop's range, less what the page has left out of the arrays that it runs along. */
function rangesOf(nest, reads) {
  const ranges = Object.fromEntries(Object.entries(nest.loops).map(([name, n]) => [name, [0, n]]));
  for (const { array, axes } of reads.filter((one) => one.array)) {
    axes.forEach((axis, place) => {
      const [name, ...others] = Object.keys(axis).filter((key) => nest.loops[key] !== 1);
      if (!name || others.length || axis[name] !== 1) return;
      const [start, end] = array.box[place];
      ranges[name] = [Math.max(ranges[name][0], start), Math.min(ranges[name][1], end)];
    });
  }
  return ranges;
}

/** Visit each turn that meets all the `conditions`, which are pairs of an axis and its value. */
function eachTurn(ranges, conditions, visit) {
  const tied = conditions.flatMap(([axis]) => Object.keys(axis)).filter(Boolean);
  const names = [...new Set([...tied, ...Object.keys(ranges)])];
  const lastLoop = ([axis]) => Math.max(-1, ...Object.keys(axis).map((key) => names.indexOf(key)));
  const due = names.map((_, depth) => conditions.filter((one) => lastLoop(one) === depth));
  const turn = { "": 1 };
  const nested = (depth) => {
    if (depth === names.length) return visit(turn);
    const name = names[depth];
    let [start, end] = ranges[name];
    for (const [axis, wanted] of due[depth]) {
      turn[name] = 0;
      const solved = (wanted - coordinate(axis, turn)) / axis[name];
      if (!Number.isInteger(solved)) return;
      [start, end] = [Math.max(start, solved), Math.min(end, solved + 1)];
    }
    for (turn[name] = start; turn[name] < end; turn[name]++) nested(depth + 1);
  };
  nested(0);
}

/**
 * The local derivatives on an edge, each as { result, input, local } with two indices.
 * `wanted` gives the index of the result, of the input, or of both. A null in it matches any.
 */
export function derivatives(edge, wanted) {
  const shapes = { result: edge.result.value.shape, input: edge.read.shape };
  const found = new Map();
  for (const nest of edge.nests) {
    const axes = Object.keys(wanted).filter((end) => !nest[end].array);
    const tables = Object.keys(wanted).filter((end) => nest[end].array);
    const conditions = axes.flatMap((end) => nest[end].map((axis, i) => [axis, wanted[end][i]]));
    const kept = { array: !nest.result.array && edge.result.value, axes: nest.result };
    const ranges = rangesOf(nest, [kept, nest.result, nest.input, ...nest.factors]);
    const visit = (turn) => {
      if (tables.some((end) => read(nest[end], turn) !== ravel(wanted[end], shapes[end]))) return;
      const result = endAt(nest.result, turn, shapes.result);
      const input = endAt(nest.input, turn, shapes.input);
      const factors = nest.factors.map((one) => read(one, turn));
      if (!input || !result || !isInside(result, shapes.result)) return;
      if (factors.includes(undefined)) return;
      const key = `${result};${input}`;
      const local = factors.reduce((a, b) => a * b, 1) + (found.get(key)?.local ?? 0);
      const other = nest.factors[0] && indexAt(nest.factors[0].axes, turn);
      found.set(key, { result, input, local, other, element: [turn.i, turn.j] });
    };
    const given = conditions.filter(([, value]) => value !== null);
    eachTurn(ranges, given, visit);
  }
  return [...found.values()];
}

const largestFirst = (a, b) => magnitude(b.product) - magnitude(a.product) || 0;
export const totalOf = (terms) => sumOf(terms.map((term) => term.product));

/** The entries of an input that one entry of the result read, each with number × local. */
export function forwardTerms(edge, index) {
  const terms = derivatives(edge, { result: index }).map((term) => {
    const isPadding = !isInside(term.input, edge.read.shape);
    const number = isPadding ? 0 : entry(edge.read, term.input);
    return { ...term, index: term.input, isPadding, number, product: number * term.local };
  });
  return terms.filter((term) => term.number !== undefined).sort(largestFirst);
}

/** upstream × local, for one derivative. A ReLU that is off stops even a NaN. */
function sentBack(edge, term) {
  const number = entry(edge.result.gradient, term.result);
  const isStopped = term.local === 0 && Number.isFinite(entry(edge.sent, term.input));
  return { ...term, index: term.result, number, product: isStopped ? 0 : number * term.local };
}

/** What an edge sent to one entry, and its terms. As in `t.explain`, reshapes are skipped. */
export function backwardTerms(edge, index) {
  const sent = entry(edge.sent, index);
  if (!edge.nests) return { edge, sent, terms: null };
  const terms = derivatives(edge, { input: index })
    .map((term) => sentBack(edge, term))
    .filter((term) => term.number !== undefined);
  const [onward] = edge.result.arrivals;
  if (edge.result.onlyMoves && onward?.nests && terms.length === 1) {
    return { ...backwardTerms(onward, terms[0].index), sent, movedTo: edge.result };
  }
  return { edge, sent, terms: terms.sort(largestFirst) };
}
