// Finds layers, blocks and tensors by name.
import { button, byId, html, refill } from "./dom.js";
import { chooseTensor } from "./graph.js";
import { facts, state, tensors } from "./state.js";

const MOST_FOUND = 8;

function matches(query) {
  const layers = facts.rows.filter((row) => !row.heads);
  const named = [
    ...layers.map((row) => ({ name: row.name, about: row.kind, tensor: tensors.get(row.tensor) })),
    ...facts.tensors.map((tensor) => ({ name: tensor.name, about: "", tensor })),
  ];
  const plain = (words) => words.normalize("NFKC").toLowerCase(); // so t4 finds t₄
  const isExact = (one) => plain(one.name) === plain(query);
  const found = named.filter((one) => plain(`${one.name} ${one.about}`).includes(plain(query)));
  return found.sort((a, b) => isExact(b) - isExact(a)).slice(0, MOST_FOUND);
}

export function watchFinder() {
  const [box, list] = [byId("find"), byId("found")];
  const close = () => {
    box.value = "";
    box.blur();
    refill(list);
  };
  box.addEventListener("input", () => {
    const query = box.value.trim();
    const buttons = (query ? matches(query) : []).map(({ name, about, tensor }) =>
      button(`${name}  ${about}`, () => {
        close();
        chooseTensor(tensor, { view: state.view === "notes" ? "inside" : state.view });
      }),
    );
    refill(list, buttons, query && !buttons.length && html("div", {}, "Nothing has this name."));
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") list.querySelector("button")?.click();
    if (event.key === "Escape") close();
  });
}
