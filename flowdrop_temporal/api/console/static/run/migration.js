// Moves an open run to today's file of its workflow. The dialog first asks what that would do.

import { get, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { button, facts, toast } from "../parts.js";
import { isOver } from "../status.js";

export function migrationPart({ id, graph, may }) {
  const address = path`pipelines/${id}/migrate`;
  const dialog = h("dialog", { "aria-labelledby": "migration-title" });
  const opener = button("Migrate", open, { hidden: true });
  const back = () => button("Go back", () => dialog.close());

  function show(title, ...content) {
    fill(dialog, h("h2", { id: "migration-title" }, title), content);
    if (!dialog.open) dialog.showModal();
  }

  async function open() {
    try {
      confirm((await post(address, { dry_run: true })).data);
    } catch (error) {
      show("This run cannot move", h("p", { role: "alert" }, error.message), back());
    }
  }

  function confirm({ from_version, version, asked_afresh, passed_over }) {
    const reason = field("Reason", { type: "string" });
    const content = [
      h("p", { class: "muted" }, "Jobs in flight finish, and the run goes on by today's file. No finished job runs again."),
      facts({
        From: h("span", { class: "id" }, from_version),
        To: h("span", { class: "id" }, version),
        "Asked afresh": asked_afresh.join(", "),
        "Passed over": passed_over.join(", "),
      }),
      reason.element,
    ];
    const choices = [submit("Migrate the run", { class: "primary" }), back()];
    show("Migrate this run?", form(content, choices, () => send(reason.read())));
  }

  async function send(reason) {
    const { message } = await post(address, { reason });
    dialog.close();
    toast(message);
  }

  const isOutdated = Boolean(graph.latest_version) && graph.latest_version !== graph.version;
  const update = ({ status }) => void (opener.hidden = !(isOutdated && may("operator")) || isOver(status));
  return { elements: [opener, dialog], update };
}

/** A page is drawn for one graph, so it is drawn anew if the run has moved since it was read. */
export async function followMigration({ id, graph, signal }, { version }) {
  if (version === graph.version) return;
  const reply = await get(path`pipeline/${id}/graph`, { signal }).catch(() => {});
  if (reply && reply.data.version !== graph.version) dispatchEvent(new Event("hashchange"));
}
