// Making elements. Words enter the page only as text nodes, which is why any name is safe.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(words, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, words);
}

export const quiet = (...words) => html("p", { class: "quiet" }, words);

export function figure(caption, kind, content) {
  return html("figure", {}, html("figcaption", { class: kind }, caption), content);
}

/** A box for a whole number from `min` to `max`. */
export function numberBox(label, value, [min, max], set) {
  const onchange = ({ target }) => set(Math.min(max, Math.max(min, Math.round(target.value))));
  return html("input", { type: "number", "aria-label": label, min, max, value, onchange });
}

/** Give a panel new content. The keyboard's focus stays on the control with the same label. */
export function refill(panel, ...children) {
  const active = document.activeElement;
  const hadFocus = panel.contains(active);
  const label = (element) => element.getAttribute("aria-label") ?? element.textContent;
  if (hadFocus) active.blur(); // a box that is removed with the focus would report a change again
  panel.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (!hadFocus) return;
  const controls = [...panel.querySelectorAll("button, input, [tabindex]")];
  const same = controls.find((control) => label(control) === label(active));
  (same ?? controls[0])?.focus({ preventScroll: true });
}
