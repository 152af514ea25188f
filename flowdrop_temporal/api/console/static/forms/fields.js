// Makes a field from a JSON Schema. A schema that has no control of its own is typed as JSON.
//
// A field is `{element, read, at}`. `read` gives `undefined` for one that was left empty, and throws
// `Mistakes`. `at` takes the keys that lead into its value, and finds where to show a mistake there.

import { fill, h } from "../dom.js";
import { asText, isObject, same } from "../json.js";
import { choices, framed, json, listOrNothing, menu, number, text } from "./controls.js";
import { typedIn } from "./drafts.js";
import { Mistakes, readAll } from "./mistakes.js";
import { rows } from "./rows.js";
import { hasMembers, plain } from "./schemas.js";

const YES_NO = [{ value: true, label: "Yes" }, { value: false, label: "No" }];
const TYPE_NAMES = {
  string: "Text",
  integer: "Whole number",
  number: "Number",
  boolean: "Yes or no",
  array: "List",
  object: "Group",
};
const MOST_AT_FIRST = 500; // fields, after which a group is drawn only when it is asked for

const plainly = (value) => ({ value, label: asText(value) });
const titled = (name) => name.replaceAll("_", " ").replace(/\b\p{Ll}/gu, (letter) => letter.toUpperCase());

/** `root` is what a `$ref` points into, and `above` has those that led here. */
const scopeOf = (root, above = []) => ({ root, above, drawn: { count: 0 } });

export function field(name, given, { value, required, scope = scopeOf(given), ...attributes } = {}) {
  const found = plain(given, scope.root);
  const { schema, isNullable } = found;
  const label = asText(schema.title ?? (found.name ? titled(name) : name));
  const about = { label, required: required && !isNullable, schema, attributes, isPreset: value != null };
  if (value === undefined) value = schema.default;
  if (isNullable) value ??= undefined;
  const drawn = draw(about, found, value, scope);
  // Without a value, a default would come back after the person has cleared it.
  const empty = isNullable && (required || value !== undefined) ? null : undefined;
  return { ...drawn, read: () => orElse(drawn.read(), empty) };
}

const orElse = (value, other) => (value === undefined ? other : value);

function draw(about, found, value, outer) {
  const { schema, references, alternatives } = found;
  const scope = { ...outer, above: [...outer.above, ...references] };
  scope.drawn.count++;
  const options = optionsOf(found, scope);
  if (options?.length === 1 && (about.required || value !== undefined)) return { read: () => options[0].value };
  if (options) return menu(about, options, value);
  if (alternatives) return oneOf(about, alternatives, value, scope);
  switch (schema.type ?? (hasMembers(schema) && "object")) {
    case "string":
      return text(about, value);
    case "boolean":
      return menu(about, YES_NO, value);
    case "integer":
    case "number":
      return number(about, value);
    case "array":
      return array(about, value, scope);
    case "object": {
      if (!hasMembers(schema)) break;
      const isEndless = references.some((each) => outer.above.includes(each));
      return isEndless || scope.drawn.count > MOST_AT_FIRST ? onRequest(about, value, scope) : group(about, value, scope);
    }
  }
  return json(about, value);
}

/** The values to choose from, if the schema lists them all. */
function optionsOf({ schema, alternatives }, { root }) {
  if (!alternatives) return "const" in schema ? [plainly(schema.const)] : schema.enum?.map?.(plainly);
  const listed = alternatives.map((each) => {
    const { schema } = plain(each, root);
    return "const" in schema ? { value: schema.const, label: asText(schema.title ?? schema.const) } : schema.enum?.map?.(plainly);
  });
  return listed.every(Boolean) ? listed.flat() : undefined;
}

/** A field for each property. Other members of `value` are sent unchanged. */
function members(schema, value, scope) {
  const initial = new Map(Object.entries(isObject(value) ? value : {}));
  const needed = Array.isArray(schema.required) ? schema.required : [];
  const named = [...Object.entries(schema.properties), ...needed.map((name) => [name])];
  const fields = new Map();
  for (const [name, each] of named) {
    const options = { value: initial.get(name), required: needed.includes(name), scope };
    if (!fields.has(name)) fields.set(name, field(name, each, options));
  }
  function read() {
    const values = readAll([...fields.values()]);
    const typed = [...fields.keys()].map((name, index) => [name, values[index]]);
    return Object.fromEntries([...new Map([...initial, ...typed])].filter(([, each]) => each !== undefined));
  }
  const at = ([name, ...rest]) => fields.get(name)?.at?.(rest);
  return { element: [...fields.values()].map((each) => each.element), read, at };
}

/** Fields side by side, each with a schema that stands alone, as a workflow's inputs do. */
export const sideBySide = (properties, required) => members({ properties, required });

/** The fields of a whole answer, which need no caption around them. */
export function fieldsOf(name, given, value) {
  const { schema, alternatives, references } = plain(given, given);
  if (alternatives || !hasMembers(schema)) return field(name, given, { value, required: true });
  return members(schema, value, scopeOf(given, ["#", ...references]));
}

/** An optional group is left out if it is empty, or holds only defaults that do not complete it. */
function group(about, value, scope) {
  const inner = members(about.schema, value, scope);
  const frame = framed(about, inner.element, () => {
    const typed = typedIn(frame.element);
    if (!about.required && !typed.some(Boolean) && (typed.length || value === undefined)) return undefined;
    try {
      return inner.read();
    } catch (error) {
      const isUntouched = !about.isPreset && same(typed, atFirst);
      if (error instanceof Mistakes && !about.required && isUntouched) return undefined;
      throw error;
    }
  });
  const atFirst = typedIn(frame.element);
  return { ...frame, at: (keys) => inner.at(keys) ?? frame.at(keys) };
}

/** A group that holds itself, such as a person's manager, is a list of at most one. */
function onRequest(about, value, scope) {
  const item = (_, initial) => members(about.schema, initial, scopeOf(scope.root, scope.above));
  const one = rows(about.label, item, isObject(value) ? [value] : [], 1);
  const frame = framed(about, one.element, () => one.read()[0]);
  return { ...frame, at: (keys) => one.at([0, ...keys]) ?? frame.at(keys) };
}

function array(about, value, scope) {
  const { items, prefixItems, maxItems } = about.schema;
  const found = plain(items, scope.root);
  const options = optionsOf(found, scope);
  if (options) return choices(about, options, value);
  const isDrawable = found.alternatives || hasMembers(found.schema) || ![undefined, "object"].includes(found.schema.type);
  if (prefixItems || !isDrawable || value?.length > MOST_AT_FIRST) return json(about, value);
  const item = (title, initial) =>
    field(title, { allOf: [items], title }, { value: initial, required: true, scope: scopeOf(scope.root) });
  const list = rows(about.label, item, Array.isArray(value) ? value : [], maxItems);
  const frame = framed(about, list.element, () => listOrNothing(about, list.read(), value));
  return { ...frame, at: (keys) => list.at(keys) ?? frame.at(keys) };
}

/** A menu of the alternatives, and the fields of the one that is chosen. */
function oneOf(about, alternatives, value, { root }) {
  const found = alternatives.map((each) => plain(each, root));
  const numeric = found.find(({ schema }) => ["number", "integer"].includes(schema.type));
  if (found.length === 2 && numeric && found.some(({ schema }) => schema.type === "string" && !schema.enum)) {
    return number({ ...about, schema: { ...about.schema, ...numeric.schema } }, value, { orText: true });
  }
  const labelOf = ({ schema, name }, index) => asText(schema.title ?? name ?? TYPE_NAMES[schema.type] ?? `Option ${index + 1}`);
  const labels = found.map(labelOf);
  const options = labels.map((label, index) => ({ value: index, label: labels.indexOf(label) < index ? `${label} ${index + 1}` : label }));
  const first = found.findIndex(({ schema }) => isOf(schema, value));
  const picker = menu({ ...about, schema: { description: about.schema.description } }, options, first);
  const [select, slot] = [picker.element.querySelector("select"), h("div", { class: "alternative" })];
  let chosen;

  function choose() {
    const index = select.selectedIndex - 1;
    const [each, initial] = [found[index], index === first ? value : undefined];
    if (!each) chosen = undefined;
    else if (hasMembers(each.schema) && !each.alternatives) chosen = members(each.schema, initial, scopeOf(root, each.references));
    else chosen = field(labels[index], alternatives[index], { value: initial, required: true, scope: scopeOf(root) });
    fill(slot, chosen?.element);
  }
  select.addEventListener("input", choose);
  choose();
  const read = () => (picker.read() === undefined ? undefined : chosen.read());
  return { element: [picker.element, slot], read, at: (keys) => chosen?.at?.(keys) ?? picker.at(keys) };
}

/** Whether a default looks like this alternative, by its type, its required keys and its constants. */
function isOf(schema, value) {
  if (value === undefined) return false;
  if ("const" in schema || Array.isArray(schema.enum)) return (schema.enum ?? [schema.const]).some((each) => same(each, value));
  if (!isObject(value)) {
    const isWhole = typeof value === "bigint" || Number.isInteger(value);
    return (Array.isArray(value) ? ["array"] : isWhole ? ["integer", "number"] : [typeof value]).includes(schema.type);
  }
  const keeps = ([name, each]) => each?.const === undefined || !(name in value) || same(each.const, value[name]);
  const hasAll = !Array.isArray(schema.required) || schema.required.every((name) => name in value);
  return (schema.type ?? "object") === "object" && hasAll && Object.entries(schema.properties ?? {}).every(keeps);
}
