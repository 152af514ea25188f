// Finds the blobs that nothing names, and deletes them.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { form, submit } from "../forms/form.js";
import { card, facts, pageHead } from "../parts.js";
import { counted } from "../run/erase.js";

export function storagePage() {
  const outcome = h("div", { role: "status" });
  const look = submit("Find unused blobs");
  const remove = submit("Delete them", { class: "danger", hidden: true });

  async function send(pressed) {
    const { data } = await post("system/gc", { dry_run: pressed !== remove });
    const unused = `${counted(data.deleted, "blob")}, ${counted(data.bytes, "byte")}`;
    fill(outcome, facts({
      [data.dry_run ? "Unused" : "Deleted"]: unused,
      "In use": data.in_use.toLocaleString(),
      "Too young": data.too_young.toLocaleString(),
      "Others may use": data.of_others.toLocaleString(),
    }));
    remove.hidden = !(data.dry_run && data.deleted);
    if (pressed === remove) look.focus();
  }

  const about = "A blob is unused if no history and no schedule names it, and it is over an hour old. "
    + "Finding them reads every history, which can take minutes.";
  const content = [h("p", { class: "muted" }, about), outcome];
  return [pageHead("Storage"), card("Blobs", form(content, [look, remove], send))];
}
