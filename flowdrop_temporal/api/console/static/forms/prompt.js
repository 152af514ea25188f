// The form for each kind of prompt. A kind gives its content, its buttons and how to read it.

import { path, post } from "../api.js";
import { h } from "../dom.js";
import { focusAround, hasFocus } from "../focus.js";
import { data } from "../parts.js";
import { choices, field, hasMembers, members } from "./fields.js";
import { form, submit } from "./form.js";

const KINDS = {
  confirmation: ({ context }) => yesOrNo(context.confirm_label, context.cancel_label),
  gate: ({ context }) => ({
    ...yesOrNo("Allow", "Decline"),
    details: Object.keys(context.arguments).length > 0 && data("It would get", context.arguments),
  }),
  choice: ({ schema, options, defaultValue }) =>
    choices({ label: "Your choice", required: true, schema }, options, defaultValue ?? undefined),
  text: ({ schema, context, defaultValue }) => {
    const format = context.multiline ? "multiline" : undefined;
    const options = { value: defaultValue, placeholder: context.placeholder };
    const { element, read } = field("Your answer", { ...schema, format }, options);
    return { element, read: () => read() ?? "" };
  },
  form: ({ schema, defaultValue }) =>
    hasMembers(schema)
      ? members(schema, defaultValue)
      : field("Your answer", schema, { value: defaultValue ?? {} }),
};

const yesOrNo = (yes, no) => ({
  buttons: [submit(yes || "Yes", { value: "yes" }), submit(no || "No", { value: "no", class: null })],
  read: (pressed) => pressed.value === "yes",
});

export const isPrompt = (interrupt) => interrupt.type in KINDS;

export function promptForm(prompt, { may, onAnswered }) {
  const { details, element, read, buttons = submit("Send") } = KINDS[prompt.type](prompt);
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
