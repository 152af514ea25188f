// Carries on a run that has ended in a new one, from its failure or from one of its nodes.

import { path } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { launch } from "../launch.js";
import { button } from "../parts.js";

const FILES = [
  { const: "same", title: "As this run had it" },
  { const: "latest", title: "Today's file" },
];

/** A menu for `latest`. Its `read` gives what a request to rerun needs for the choice. */
export function todaysFile() {
  const menu = field("Workflow", { oneOf: FILES }, { value: "same", required: true });
  return { element: menu.element, read: () => (menu.read() === "latest" ? { latest: true } : {}) };
}

/** A button with its dialog. `chosen` gives the node to start from, or nothing for the failure. */
export function carryOnButton({ id, graph }, label, chosen = () => {}) {
  const titleId = `${label.replaceAll(" ", "-")}-title`;
  const dialog = h("dialog", { "aria-labelledby": titleId });

  function confirm() {
    const [node, file] = [chosen(), todaysFile()];
    const name = node && (node.label || node.id);
    const warning = node
      ? `${name} and all nodes below it run afresh, so their effects happen again. Each approval that leads there is asked again. Other finished jobs are kept.`
      : "A new run starts. It keeps the finished jobs and the answers, and runs only the rest.";
    const from = node ? { from_node: node.id } : { from_failure: true };
    const send = () => launch(path`pipelines/${id}/rerun`, { ...from, ...file.read() }, graph.workflow_id);
    const choices = [submit("Carry it on"), button("Go back", () => dialog.close())];
    const title = h("h2", { id: titleId }, node ? `Carry on from ${name}?` : "Carry on from the failure?");
    const content = [h("p", { class: "muted" }, warning, " A run can be carried on once."), file.element];
    fill(dialog, title, form(content, choices, send)).showModal();
  }

  return { opener: button(label, confirm, { hidden: true, class: "carry-on" }), dialog };
}
