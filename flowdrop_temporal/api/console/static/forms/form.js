// A form that sends once at a time. If that is refused, it says why and keeps what was typed.

import { h } from "../dom.js";
import { alertBox, tell } from "../parts.js";

// By the second click of a double click, another prompt's button may be in this one's place.
const onclick = (event) => event.detail > 1 && event.preventDefault();

export const submit = (label, attributes) =>
  h("button", { type: "submit", class: "primary", onclick, ...attributes }, label);

/** `send` is given the button that was pressed. What is valid is for the server to say. */
export function form(content, buttons, send) {
  const alert = alertBox();
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = true; // not `disabled`, which would drop the focus
    tell(alert);
    try {
      await send(event.submitter);
    } catch (error) {
      tell(alert, error.message);
    } finally {
      element.ariaBusy = null;
    }
  }
  const actions = h("div", { class: "actions" }, buttons);
  const element = h("form", { novalidate: true, onsubmit }, content, alert, actions);
  return element;
}
