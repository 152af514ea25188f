// Makes a field from a JSON Schema. A field is `{element, read}`, and `read` gives `undefined`
// for one that was left empty. A schema that has no control of its own is typed as JSON.

import { h, uniqueId } from "../dom.js";
import { asText, isObject, parse, stringify } from "../json.js";

const BOUNDS = {
  minimum: (n) => `At least ${n}.`,
  maximum: (n) => `At most ${n}.`,
  minLength: (n) => `At least ${n} characters.`,
  maxLength: (n) => `At most ${n} characters.`,
  minItems: (n) => `At least ${n}.`,
  maxItems: (n) => `At most ${n}.`,
  pattern: (pattern) => `Must match ${pattern}`,
};
const YES_NO = [{ value: true, label: "Yes" }, { value: false, label: "No" }];

const plainly = (value) => ({ value, label: asText(value) });
const same = (left, right) => stringify(left) === stringify(right);

export function field(name, given, { value, required, ...attributes } = {}) {
  const schema = isObject(given) ? given : {};
  const about = { label: asText(schema.title ?? name), required, schema, attributes };
  if (value === undefined) value = schema.default;
  if (Array.isArray(schema.enum)) return menu(about, schema.enum.map(plainly), value);
  switch (schema.type) {
    case "string":
      return text(about, value);
    case "boolean":
      return menu(about, YES_NO, value);
    case "integer":
    case "number":
      return number(about, value);
    case "array":
      if (!Array.isArray(schema.items?.enum)) break;
      return choices(about, schema.items.enum.map(plainly), value);
    case "object":
      if (!hasMembers(schema)) break;
      return group(about, members(schema, value));
  }
  return json(about, value);
}

export const hasMembers = (schema) => Object.keys(schema.properties ?? {}).length > 0;

/** A field for each property. Other members of `value` are sent unchanged. */
export function members(schema, value) {
  const initial = new Map(Object.entries(isObject(value) ? value : {}));
  const needed = Array.isArray(schema.required) ? schema.required : [];
  const named = [...Object.entries(schema.properties), ...needed.map((name) => [name])];
  const fields = new Map();
  for (const [name, each] of named) {
    const options = { value: initial.get(name), required: needed.includes(name) };
    if (!fields.has(name)) fields.set(name, field(name, each, options));
  }
  function read() {
    const typed = [...fields].map(([name, each]) => [name, each.read()]);
    const all = [...new Map([...initial, ...typed])];
    return Object.fromEntries(all.filter(([, each]) => each !== undefined));
  }
  return { element: [...fields.values()].map((each) => each.element), read };
}

/** Check boxes if the schema is of an array, and else radio buttons. */
export function choices(about, options, value) {
  const [isMany, name] = [about.schema.type === "array", uniqueId()];
  const chosen = isMany && Array.isArray(value) ? value : [value];
  const boxes = options.map((option) => {
    const checked = chosen.some((each) => same(each, option.value));
    return h("input", { type: isMany ? "checkbox" : "radio", name, checked });
  });
  const row = ({ label, description }, index) =>
    h("label", { class: "option" }, boxes[index], label, description && h("small", {}, description));
  function read() {
    const picked = options.filter((_, index) => boxes[index].checked).map((each) => each.value);
    return isMany ? picked : picked[0];
  }
  return group(about, { element: options.map(row), read });
}

function group(about, { element, read }) {
  const caption = h("legend", {}, about.label, marker(about));
  const orNothing = (value) => (about.required || Object.keys(value).length ? value : undefined);
  return {
    element: h("fieldset", {}, caption, element, hint(about)),
    read: () => orNothing(read()),
  };
}

function menu(about, options, value) {
  const option = (each) => h("option", { selected: same(each.value, value) }, each.label);
  const control = h("select", {}, h("option"), options.map(option));
  return labelled(about, control, () => options[control.selectedIndex - 1]?.value);
}

function text(about, value) {
  const initial = asText(value ?? "");
  const isLong = about.schema.format === "multiline" || initial.includes("\n");
  const control = h(isLong ? "textarea" : "input", about.attributes);
  control.value = initial;
  return labelled(about, control, () => control.value || undefined);
}

function number(about, value) {
  const control = h("input", { value: value == null ? "" : asText(value) }); // as text, to keep every digit
  return labelled(about, control, () => {
    const typed = control.value.trim();
    if (!typed) return undefined;
    if (/^-?\d+$/.test(typed)) return BigInt(typed);
    if (Number.isFinite(Number(typed))) return Number(typed);
    throw new Error(`${about.label} must be a number.`);
  });
}

function json(about, value) {
  const control = h("textarea", { class: "code", spellcheck: "false" }, stringify(value, 2));
  const isAnything = !about.schema.type;
  const note = isAnything ? "JSON, or plain text." : "JSON.";
  return labelled({ ...about, note }, control, () => {
    const typed = control.value.trim();
    try {
      return typed ? parse(typed) : undefined;
    } catch (error) {
      if (isAnything && !/^[[{]/.test(typed)) return control.value;
      throw new Error(`${about.label} is not JSON: ${error.message}`);
    }
  });
}

function labelled(about, control, read) {
  const help = hint(about);
  Object.assign(control, { id: uniqueId(), required: about.required });
  if (help) control.setAttribute("aria-describedby", help.id);
  const label = h("label", { for: control.id }, about.label);
  return { element: h("div", { class: "field" }, label, marker(about), control, help), read };
}

const marker = ({ required }) =>
  required && h("span", { class: "required", "aria-hidden": true }, "required");

function hint({ schema, note }) {
  const bounds = Object.keys(BOUNDS).filter((key) => key in schema);
  const example = Array.isArray(schema.examples) ? schema.examples[0] : undefined;
  const parts = [
    schema.description && asText(schema.description),
    note,
    ...bounds.map((key) => BOUNDS[key](asText(schema[key]))),
    example !== undefined && `For example: ${asText(example)}`,
  ].filter(Boolean);
  return parts.length > 0 && h("small", { id: uniqueId() }, parts.join(" "));
}
