// The fields that hold one value. Each is given `about`: its label, its schema, and whether it is required.

import { h, uniqueId } from "../dom.js";
import { asText, parse, same, stringify } from "../json.js";
import { brokenLimit, hint } from "./limits.js";
import { mistake, spotOf } from "./mistakes.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export function menu(about, options, value) {
  const option = (each) => h("option", { selected: same(each.value, value) }, each.label);
  const control = h("select", {}, h("option"), options.map(option));
  return labelled(about, control, () => options[control.selectedIndex - 1]?.value);
}

export function text(about, value) {
  const [initial, { format }] = [asText(value ?? ""), about.schema];
  const isLong = format === "multiline" || initial.includes("\n");
  const isDate = format === "date" && /^(\d{4}-\d\d-\d\d)?$/.test(initial);
  const type = (isDate && "date") || (format === "password" && "password");
  const control = h(isLong ? "textarea" : "input", { type, ...about.attributes });
  control.value = initial;
  return labelled(about, control, (spot) => {
    if (control.validity.badInput) throw mistake(spot, "must be a whole date");
    return control.value || undefined;
  });
}

/** With `orText`, what would change on becoming a number, such as 007 or 1.50, stays text. */
export function number(about, value, { orText } = {}) {
  const control = h("input", { value: value == null ? "" : asText(value) }); // as text, to keep every digit
  return labelled(about, control, (spot) => {
    const typed = control.value.trim();
    if (!typed) return undefined;
    const read = /^-?\d+$/.test(typed) ? BigInt(typed) : NUMBER.test(typed) ? Number(typed) : NaN;
    const isWhole = typeof read === "bigint" || Number.isInteger(read);
    const fits = isWhole || (about.schema.type === "number" && Number.isFinite(read));
    if (orText && !(fits && `${read}` === typed)) {
      const broken = fits && brokenLimit(about.schema, read);
      if (broken) throw mistake(spot, broken);
      return typed;
    }
    if (fits) return read;
    throw mistake(spot, about.schema.type === "number" ? "must be a number, such as 12.5" : "must be a whole number");
  });
}

export function json(about, value) {
  const control = h("textarea", { class: "code", spellcheck: "false" }, stringify(value, 2));
  const isAnything = !about.schema.type;
  const note = isAnything ? "JSON, or plain text." : "JSON.";
  return labelled({ ...about, note }, control, (spot) => {
    const typed = control.value.trim();
    try {
      return typed ? parse(typed) : undefined;
    } catch (error) {
      if (isAnything && !/^[[{]/.test(typed)) return control.value;
      throw mistake(spot, `is not JSON: ${error.message}`);
    }
  });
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
  return framed(about, options.map(row), () => {
    const picked = options.filter((_, index) => boxes[index].checked).map((each) => each.value);
    return isMany ? listOrNothing(about, picked, value) : picked[0];
  });
}

/** An optional list is left out when empty, unless that would bring back its `initial` items. */
export const listOrNothing = (about, items, initial) =>
  items.length || about.required || initial?.length ? items : undefined;

/** Several controls under one caption. */
export function framed(about, content, read) {
  const help = hint(about);
  const element = h("fieldset", {}, h("legend", {}, about.label, marker(about, "optional")), content);
  const spot = spotOf(about.label, element, help);
  element.append(spot.note, help || "");
  return checked(about, element, spot, read);
}

function labelled(about, control, read) {
  const help = hint(about);
  const spot = spotOf(about.label, control, help);
  Object.assign(control, { id: uniqueId(), required: about.required });
  const label = h("label", { for: control.id }, about.label);
  return checked(about, h("div", { class: "field" }, label, marker(about), control, spot.note, help), spot, read);
}

function checked(about, element, spot, readUnchecked) {
  function read() {
    const value = readUnchecked(spot);
    const words = value === undefined ? about.required && "is required" : brokenLimit(about.schema, value);
    if (words) throw mistake(spot, words);
    return value;
  }
  return { element, read, at: (rest) => ({ spot, rest }) };
}

const marker = ({ required }, otherwise) =>
  (required || otherwise) && h("span", { class: "required", "aria-hidden": true }, required ? "required" : otherwise);
