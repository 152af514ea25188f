// All that the console knows about each kind of wait. No other module looks at a wait's `type`.

import { choices, field, hasMembers, members } from "./forms/fields.js";
import { submit } from "./forms/form.js";
import { data } from "./parts.js";

/** Each kind has `awaited`, which completes "Waits for …". It may also set any of these. */
const DEFAULTS = {
  status: "waiting", // shown for the job, its node and the run
  verb: "Answered", // completes "… by NAME"
  facts: () => ({}), // more rows for the wait's card
  form: undefined, // only for a prompt: gives `read`, and any of `element`, `details` and `buttons`
};

const prompt = (form) => ({ awaited: "a person", form });

const KINDS = {
  confirmation: prompt(({ context }) => yesOrNo(context.confirm_label, context.cancel_label)),
  gate: prompt(gateForm),
  choice: prompt(choiceForm),
  text: prompt(textForm),
  form: prompt((wait) => schemaForm({ ...wait, defaultValue: wait.defaultValue ?? {} })),
  external_call: { awaited: "a callback" },
  event: { awaited: "an event", facts: ({ context }) => ({ Key: context.key }) },
  timer: { awaited: "its time" },
  hold: { awaited: "a retry", status: "held", verb: "Retried" },
  temporal_activity: { awaited: "an activity" },
  temporal_workflow: { awaited: "a workflow" },
  workflow: { awaited: "a workflow" },
};

/** A kind that is not listed counts as a prompt if it has a schema for its answer. */
export function kindOf(wait) {
  if (Object.hasOwn(KINDS, wait.type)) return { ...DEFAULTS, ...KINDS[wait.type] };
  if (wait.schema) return { ...DEFAULTS, ...prompt(schemaForm) };
  return { ...DEFAULTS, awaited: wait.type.replaceAll("_", " ") };
}

export const isPrompt = (wait) => Boolean(kindOf(wait).form);

export const isHold = (wait) => kindOf(wait).status === "held";

/** The inbox lists only prompts, so even one with no known kind and no schema gets a form. */
export const formOf = (wait) => (kindOf(wait).form ?? schemaForm)(wait);

function yesOrNo(yes, no) {
  return {
    buttons: [submit(yes || "Yes", { value: "yes" }), submit(no || "No", { value: "no", class: null })],
    read: (pressed) => pressed.value === "yes",
  };
}

function gateForm({ context }) {
  const details = Object.keys(context.arguments).length > 0 && data("It would get", context.arguments);
  return { ...yesOrNo("Allow", "Decline"), details };
}

function choiceForm({ schema, options, defaultValue }) {
  return choices({ label: "Your choice", required: true, schema }, options, defaultValue ?? undefined);
}

function textForm({ schema, context, defaultValue }) {
  const format = context.multiline ? "multiline" : undefined;
  const options = { value: defaultValue, placeholder: context.placeholder };
  const { element, read } = field("Your answer", { ...schema, format }, options);
  return { element, read: () => read() ?? "" };
}

function schemaForm({ schema, defaultValue }) {
  if (schema && hasMembers(schema)) return members(schema, defaultValue);
  return field("Your answer", schema, { value: defaultValue ?? undefined });
}
