// A form that sends one request at a time. After a refusal it says why, and keeps what was typed.

import { h } from "../dom.js";
import { alertBox, tell } from "../parts.js";
import { Mistakes, clearMistakes } from "./mistakes.js";

// Ignore a double click's second click, since another prompt's button may have moved under it.
const onclick = (event) => event.detail > 1 && event.preventDefault();

export const submit = (label, attributes) =>
  h("button", { type: "submit", class: "primary", onclick, ...attributes }, label);

/** `send` is given the button that was pressed. The `Mistakes` that it throws go to their fields. */
export function form(content, buttons, send) {
  const alert = alertBox();
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = true; // not `disabled`, which would drop the focus
    tell(alert);
    clearMistakes(element);
    try {
      await send(event.submitter);
    } catch (error) {
      if (error instanceof Mistakes) error.show();
      else tell(alert, error.message);
    } finally {
      element.ariaBusy = null;
    }
  }
  const actions = h("div", { class: "actions" }, buttons);
  const element = h("form", { novalidate: true, onsubmit }, content, alert, actions);
  return element;
}
