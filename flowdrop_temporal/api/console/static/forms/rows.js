// Fields that a person adds and removes. A hidden control has their number, so a draft has it too.

import { h } from "../dom.js";
import { button } from "../parts.js";
import { focusControl, readAll } from "./mistakes.js";

/** `draw` makes one row's field, from its label and its value. */
export function rows(label, draw, values, most = Infinity) {
  const [fields, list] = [[], h("div", { class: "entries" })];
  const count = h("input", { type: "hidden", oninput: () => resize(Number(count.value)) });
  const add = button("Add", addRow, { "aria-label": `Add to ${label}` });
  let made = 0;

  function append(value) {
    const name = most === 1 ? label : `${label} ${++made}`;
    const field = draw(name, value);
    const remove = button("Remove", () => removeRow(entry), { "aria-label": `Remove ${name}` });
    const entry = { ...field, row: h("div", { class: "entry" }, field.element, remove) };
    fields.push(entry);
    list.append(entry.row);
  }

  function resize(length) {
    for (const each of fields.splice(length)) each.row.remove();
    while (fields.length < length) append();
    [count.value, add.hidden] = [length || "", length >= most];
  }

  function announce(length) {
    count.value = length;
    count.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function addRow() {
    announce(fields.length + 1);
    focusControl(list.lastChild);
  }

  function removeRow(entry) {
    fields.splice(fields.indexOf(entry), 1);
    entry.row.remove();
    announce(fields.length);
    add.focus();
  }

  for (const value of values) append(value);
  resize(values.length);
  const at = ([index, ...rest]) => fields[index]?.at?.(rest);
  return { element: [count, list, add], read: () => readAll(fields), at };
}
