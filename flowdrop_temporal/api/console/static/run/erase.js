// Erases a run that has ended, after showing what would go.

import { get, path } from "../api.js";
import { fill, h, uniqueId } from "../dom.js";
import { form, submit } from "../forms/form.js";
import { button, toast } from "../parts.js";
import { isOver } from "../status.js";

export const counted = (number, thing) => `${number.toLocaleString()} ${thing}${number === 1 ? "" : "s"}`;

const extent = ({ workflows, blobs }) =>
  `${counted(workflows.length, "workflow")} in Temporal and ${counted(blobs.length, "blob")}`;

export function erasePart({ id, may }) {
  const titleId = uniqueId();
  const dialog = h("dialog", { "aria-labelledby": titleId, onclose: () => dialog.remove() });
  const opener = button("Erase", () => confirm().catch((error) => toast(error.message)), { hidden: true });
  const send = async (options) =>
    (await get(`${path`pipeline/${id}`}?${new URLSearchParams(options)}`, { method: "DELETE" })).data;

  async function confirm() {
    let dropsWebhooks = false;
    const plan = await send({ dry_run: true }).catch((error) => {
      if (error.code !== "WEBHOOKS_PENDING") throw error;
      dropsWebhooks = true;
      return send({ dry_run: true, drop_webhooks: true });
    });
    const content = [
      h("p", { class: "muted" }, `It goes with all that it started: ${extent(plan)}. This cannot be undone.`),
      dropsWebhooks && h("p", {}, "Its webhooks that the listener has not taken yet are never sent."),
      plan.kept.length && h("h3", {}, "This stays"),
      plan.kept.slice(0, 10).map((kept) => h("p", {}, h("span", { class: "id" }, kept.id), " ", kept.why)),
    ];
    const choices = [
      submit("Erase the run", { class: "danger" }),
      button("Go back", () => dialog.close(), { autofocus: true }),
    ];
    async function erase() {
      const done = await send({ drop_webhooks: dropsWebhooks });
      addEventListener("hashchange", () => toast(`Erased ${extent(done)}.`), { once: true });
      location.replace("#/runs");
    }
    opener.after(dialog);
    fill(dialog, h("h2", { id: titleId }, "Erase this run?"), form(content, choices, erase)).showModal();
  }

  const update = (run) => (opener.hidden = !(may("admin") && isOver(run.status)));
  return { elements: [opener], update };
}
