// All that the console knows about each kind of wait. No other module looks at a wait's `type`.

import { h } from "./dom.js";
import { choices } from "./forms/controls.js";
import { field, fieldsOf } from "./forms/fields.js";
import { submit } from "./forms/form.js";
import { asText, isObject, same } from "./json.js";
import { data } from "./parts.js";

const MOST_IN_A_TABLE = 2000; // characters

/** Each kind has `awaited`, which completes "Waits for …". It may also set any of these. */
const DEFAULTS = {
  status: "waiting", // shown for the job, its node and the run
  verb: "Answered", // completes "… by NAME"
  facts: () => ({}), // more rows for the wait's card
  isCancellable: false, // its card has a button that cancels it
  isVotedOn: false, // its outcome names all who decided, and not who was first
  form: undefined, // only for a prompt: gives `read`, and any of `element`, `at`, `details` and `buttons`
  said: ({ responseData }) => (Object(responseData) === responseData ? undefined : asText(responseData)),
};

const prompt = (form, more) => ({ awaited: "a person", form, ...more });

/** `labelsOf` gives the words for a yes and for a no. */
const yesOrNoPrompt = (labelsOf, more) =>
  prompt((wait) => ({ ...yesOrNo(...labelsOf(wait)), ...more?.(wait) }), {
    said: (wait) => labelsOf(wait)[wait.responseData ? 0 : 1],
  });

const KINDS = {
  confirmation: yesOrNoPrompt(({ context }) => [context.confirm_label || "Yes", context.cancel_label || "No"]),
  gate: yesOrNoPrompt(() => ["Allow", "Decline"], gateDetails),
  approval: prompt((wait) => ({ ...yesOrNo("Approve", "Reject"), details: detailsOf(wait.context) }), {
    isVotedOn: true,
    said: (wait) => (wait.responseData ? "Approved" : "Rejected"),
  }),
  choice: prompt(choiceForm, { said: chosenLabels }),
  text: prompt(textForm),
  form: prompt((wait) => schemaForm({ ...wait, defaultValue: wait.defaultValue ?? {} })),
  external_call: { awaited: "a callback" },
  event: { awaited: "an event", facts: ({ context }) => ({ Key: context.key }) },
  timer: { awaited: "its time", isCancellable: true },
  rate_limit: {
    awaited: "its rate limit",
    isCancellable: true,
    facts: ({ context }) => ({ Limit: `${context.limit} in ${context.window} s`, Identifier: context.identifier }),
    said: () => undefined,
  },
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
    buttons: [submit(yes, { value: "yes" }), submit(no, { value: "no", class: null })],
    read: (pressed) => pressed.value === "yes",
  };
}

function gateDetails({ context }) {
  return { details: Object.keys(context.arguments).length > 0 && data("It would get", context.arguments) };
}

/** A short record of plain values reads best as a table. Anything else is shown as it is. */
function detailsOf({ details }) {
  if (details == null) return undefined;
  const members = isObject(details) ? Object.entries(details) : [];
  const isFlat = members.length > 0 && members.every(([, value]) => Object(value) !== value);
  if (!isFlat || asText(details).length > MOST_IN_A_TABLE) return data("Details", details);
  const row = ([name, value]) => [h("dt", {}, name), h("dd", {}, asText(value))];
  return h("div", { role: "group", "aria-label": "Details" }, h("dl", { class: "details" }, members.map(row)));
}

function chosenLabels({ schema, options, responseData }) {
  const labelOf = (value) => options.find((each) => same(each.value, value))?.label ?? asText(value);
  return (schema.type === "array" ? responseData : [responseData]).map(labelOf).join(", ") || "nothing";
}

function choiceForm({ schema, options, defaultValue }) {
  return choices({ label: "Your choice", required: true, schema }, options, defaultValue ?? undefined);
}

function textForm({ schema, context, defaultValue }) {
  const format = context.multiline ? "multiline" : undefined;
  const options = { value: defaultValue, placeholder: context.placeholder, required: schema.minLength > 0 };
  const input = field("Your answer", { ...schema, format }, options);
  return { ...input, read: () => input.read() ?? "" };
}

function schemaForm({ schema, defaultValue }) {
  return fieldsOf("Your answer", schema, defaultValue ?? undefined);
}
