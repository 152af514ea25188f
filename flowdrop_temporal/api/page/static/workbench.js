// One workflow: the editor, the buttons above it, and a panel beside it for a run or the chat.

import { fill, h } from "../console/dom.js";
import { alertBox, button, tell, toast } from "../console/parts.js";
import { applyField, mountCanvas } from "./canvas.js";
import { chatPanel } from "./chat.js";
import { runForm, runPanel } from "./run.js";

const CONFLICT = "This is not saved, as someone else has changed the workflow since you opened it.";

export async function workbench(main, id, may, isReadOnly) {
  const [title, state, alert] = [h("h1"), h("span", { role: "status" }), alertBox()];
  const [choices, side, element] = [h("div", { class: "actions" }), h("aside"), h("div", { class: "canvas theirs" })];
  fill(main, h("div", { class: "trouble" }, alert, choices), h("div", { class: "workbench" }, element, side));
  const canvas = await mountCanvas(element, id, { onChange: () => showState() });
  let visit = new AbortController();
  let saving = Promise.resolve();
  let isLeaving = false;

  function showState() {
    tell(title, canvas.workflow().name);
    const saved = !canvas.isSaved() ? "Not saved" : may("author") ? "Saved" : "Saving needs the role author";
    tell(state, isReadOnly ? "This server is read-only: changes are not saved" : saved);
    document.title = `${canvas.workflow().name} · FlowDrop`;
  }

  /** Resolves to whether it worked. Saves go one by one, as each needs the last one's version. */
  function save() {
    saving = saving.then(canvas.save).then(
      (news) => (toast(news), showTrouble(), true),
      (error) => (showTrouble(error), false),
    );
    return saving.finally(showState);
  }

  function showTrouble(error) {
    const isConflict = error?.status === 412;
    const discard = () => ((isLeaving = true), location.reload());
    tell(alert, isConflict ? CONFLICT : error?.message);
    fill(choices, isConflict && [button("Download mine", canvas.download), button("Discard mine", discard)]);
  }

  /** What runs is the stored workflow, so it has to be the one on the canvas. */
  async function requireSaved() {
    if (!canvas.isSaved() && !(await save())) throw new Error("The workflow has changes that cannot be saved.");
  }

  /** The address says what the panel shows, as `#/start`, `#/runs/ID` or `#/chat`. */
  async function showPanel() {
    visit.abort();
    const { signal } = (visit = new AbortController());
    const [, name, run] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)/);
    const draw = { start: runForm, runs: runPanel, chat: chatPanel }[name];
    for (const [shown, each] of Object.entries(toggles)) each.ariaPressed = shown === name;
    canvas.showRun([]);
    const panel = h("div", { class: `panel ${name}` });
    fill(side, draw && panel);
    if (draw) canvas.makeRoom();
    try {
      await draw?.(panel, { id, run: decodeURIComponent(run), canvas, requireSaved, may, signal });
    } catch (error) {
      fill(panel, h("p", { class: "alert", role: "alert" }, error.message));
    }
    showState();
  }

  const toggle = (label, name) =>
    button(label, () => (location.hash = location.hash === `#/${name}` ? "" : `#/${name}`));
  const toggles = { start: toggle("Run", "start"), chat: toggle("Chat", "chat") };
  fill(document.getElementById("tools"),
    title,
    state,
    button("Details", canvas.toggleSettings),
    button("Download", canvas.download),
    may("operator") && Object.values(toggles),
    may("author") && !isReadOnly && button("Save", save, { class: "primary" }),
  );

  addEventListener("hashchange", showPanel);
  addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  });
  addEventListener("beforeunload", (event) => {
    applyField();
    if (isLeaving || canvas.isSaved()) return;
    const isSigningIn = document.querySelector(".sign-in"); // which may lead to the provider and back
    if (!(isSigningIn && canvas.keepDraft())) event.preventDefault();
  });
  showState();
  await showPanel();
}
