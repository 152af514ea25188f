// What is wrong with an answer, shown at the field that has it.

import { h, uniqueId } from "../dom.js";
import { keysOf } from "../json.js";

// For these keywords the server quotes the schema, as JSON.
const PLAINER = {
  format: (name) => `must be a valid ${name.replaceAll('"', "")}`,
  multipleOf: (step) => `must be a multiple of ${step}`,
  uniqueItems: () => "must not have an item twice",
  pattern: () => "must match its pattern",
  anyOf: () => "does not fit what is asked for",
  oneOf: () => "does not fit what is asked for",
};

/** Each of `found` has a `spot`, and words that follow the spot's label. */
export class Mistakes extends Error {
  constructor(found) {
    super(found.map(sentence).join("\n"));
    this.found = found;
  }

  show() {
    for (const [spot, own] of Map.groupBy(this.found, (each) => each.spot)) spot.say(own.map(sentence).join("\n"));
    this.found[0].spot.focus();
  }
}

const sentence = ({ spot, words }) => `${spot.label} ${words}.`;

export const mistake = (spot, words) => new Mistakes([{ spot, words }]);

/** The value of each field. Throws the mistakes of all of them, and not only of the first. */
export function readAll(fields) {
  const found = [];
  const values = fields.map((each) => {
    try {
      return each.read();
    } catch (error) {
      if (!(error instanceof Mistakes)) throw error;
      found.push(...error.found);
    }
  });
  if (found.length) throw new Mistakes(found);
  return values;
}

/** The server's refusal as mistakes in `field`, if the form has a spot for each of its details. */
export function placed(refusal, field) {
  const found = (refusal.status === 400 ? refusal.details : []).map(({ code, locator, message }) => {
    const { spot, rest } = field.at?.(keysOf(locator)) ?? {};
    const words = PLAINER[code]?.(message.slice(message.indexOf(": ") + 2)) ?? message;
    return { spot, words: rest?.length ? `at ${rest.join(".")} ${words}` : words };
  });
  return found.length && found.every((each) => each.spot) ? new Mistakes(found) : refusal;
}

/** Where a mistake in `control`, which may be a fieldset, is shown. Its `note` goes on the page. */
export function spotOf(label, control, help) {
  const note = h("p", { class: "mistake", id: uniqueId(), role: "alert", hidden: true });
  control.setAttribute("aria-describedby", help ? `${note.id} ${help.id}` : note.id);
  function say(text) {
    Object.assign(note, { textContent: text, hidden: !text });
    control.setAttribute("aria-invalid", Boolean(text));
  }
  for (const type of ["input", "recheck"]) control.addEventListener(type, () => say(""));
  return { label, note, say, focus: () => focusControl(control) };
}

export const focusControl = (element) =>
  (element.querySelector("input:not([type=hidden]), select, textarea, button") ?? element).focus();

export function clearMistakes(form) {
  for (const control of form.querySelectorAll("[aria-invalid=true]")) control.dispatchEvent(new Event("recheck"));
}
