// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

import { focusAround, focusItem, hasFocus } from "./focus.js";

export const h = (tag, ...rest) => build(document.createElement(tag), ...rest);

export const svg = (tag, ...rest) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

function build(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name === "style") style(element, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Children may be nested lists. Those that are empty or false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Sets styles one by one, since the Content Security Policy refuses a `style` attribute. */
export function style(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

let count = 0;
export const uniqueId = () => `id-${++count}`;

/**
 * Returns a function that shows a list of items with ids in `container`. Only an item whose
 * `version` has changed is drawn again, so a refresh disturbs no typing, selection or focus.
 * With `update`, such an item keeps its element too, and `update` brings that up to date. An item that
 * goes leaves the focus to the one that takes its place.
 */
export function keyed(container, draw, version, update) {
  let shown = new Map();
  return (items) => {
    const next = new Map();
    const place = [...shown.values()].findIndex(({ element }) => hasFocus(element));
    const focused = [...shown.keys()][place];
    for (const item of items) {
      const [old, current] = [shown.get(item.id), version(item)];
      if (update && old && old.version !== current) {
        update(old.element, item);
        old.version = current;
      }
      const entry = old?.version === current ? old : { version: current, element: draw(item) };
      next.set(item.id, entry);
    }
    for (const [id, entry] of shown) if (next.get(id) !== entry) entry.element.remove();
    let cursor = container.firstChild;
    for (const { element } of next.values()) {
      if (element === cursor) cursor = cursor.nextSibling;
      else container.insertBefore(element, cursor);
    }
    if (place >= 0 && !hasFocus(container)) {
      const successor = next.get(focused) ?? [...next.values()][Math.min(place, next.size - 1)];
      if (successor) focusItem(successor.element);
      if (!hasFocus(container)) focusAround(container);
    }
    shown = next;
  };
}

/** Makes `button` the only one in `container` at which Tab stops. */
export function makeTabStop(container, button) {
  container.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  button?.setAttribute("tabindex", 0);
}
