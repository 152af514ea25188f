// The workflows to open, and the form that makes a new one.

import { path, post } from "../console/api.js";
import { h } from "../console/dom.js";
import { field } from "../console/forms/fields.js";
import { form, submit } from "../console/forms/form.js";
import { allWorkflows } from "../console/pages/start.js";
import { button, notice, pageHead } from "../console/parts.js";

const hrefOf = (id) => path`?workflow=${id}`;

export async function listPage(may, isReadOnly) {
  const tile = ({ id, name, description }) =>
    h("a", { class: "card tile", href: hrefOf(id) },
      h("h2", {}, name || id),
      name && name !== id && h("span", { class: "id" }, id),
      description && h("p", {}, description),
    );
  const tiles = (await allWorkflows()).map(tile);
  const advice = may("author") ? "Press New to draw the first." : "Making one needs the role author.";
  const readOnly = "This server is read-only";
  const create = may("author") && button("New", askForName, { class: "primary" });
  return [
    pageHead("Workflows", isReadOnly ? h("span", { class: "muted" }, readOnly) : create),
    tiles.length ? h("div", { class: "tiles" }, tiles) : notice("There are no workflows yet", isReadOnly ? `${readOnly}.` : advice),
  ];
}

function askForName() {
  const input = field("Name", { type: "string" });
  const create = async () => location.assign(hrefOf(await created(input.read()?.trim() || "Untitled")));
  const buttons = [submit("Create"), button("Cancel", () => dialog.close())];
  const dialog = h("dialog", { "aria-label": "New workflow", onclose: () => dialog.remove() },
    h("h2", {}, "New workflow"),
    form(input.element, buttons, create),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** The id, which is also the file's name, is made from the name, with a number if that is taken. */
async function created(name) {
  const words = name.normalize("NFKD").toLowerCase().replaceAll(/\p{M}/gu, "").match(/[a-z0-9]+/g);
  const stem = words?.join("_").slice(0, 100) ?? "workflow";
  for (let number = 1; ; number++) {
    const id = number === 1 ? stem : `${stem}_${number}`;
    try {
      return (await post("workflows", { id, name })).data.id;
    } catch (error) {
      if (error.code !== "ID_TAKEN") throw error;
    }
  }
}
