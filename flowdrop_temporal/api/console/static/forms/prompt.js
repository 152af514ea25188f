// Shows a prompt as a form, and sends the answer.

import { path, post } from "../api.js";
import { h } from "../dom.js";
import { focusAround, hasFocus } from "../focus.js";
import { formOf } from "../wait-kinds.js";
import { form, submit } from "./form.js";

export function promptForm(prompt, { may, onAnswered }) {
  const { details, element, read, buttons = submit("Send") } = formOf(prompt);
  const question = h("p", { class: "question" }, prompt.message);
  if (!may("approver")) {
    const why = h("small", {}, "Answering needs the role approver.");
    return [question, details, h("fieldset", { disabled: true }, element, why)];
  }
  return form([question, details, element], buttons, async (pressed) => {
    const value = read(pressed);
    if (value === undefined) throw new Error("There is no answer to send yet.");
    const { status } = await post(path`interrupts/${prompt.id}`, { value });
    if (hasFocus(pressed.form)) focusAround(pressed);
    const said = pressed.value ? `: ${pressed.textContent}` : ".";
    onAnswered(status === 200 ? `Answered${said}` : "The answer is stored until a worker judges it.");
  });
}
