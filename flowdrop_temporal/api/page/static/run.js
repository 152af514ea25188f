// Starting a run with the console's form, and following it on the canvas.

import { get, path } from "../console/api.js";
import { fill, h } from "../console/dom.js";
import { follow, poll } from "../console/live.js";
import { startPage } from "../console/pages/start.js";
import { alertBox, button, runHref, tell } from "../console/parts.js";
import { outcomePart } from "../console/run/outcome.js";
import { readRun } from "../console/run/snapshot.js";
import { waitsPart } from "../console/run/waits.js";
import { badge, isOver } from "../console/status.js";

const SECONDS = { afterFault: 2, betweenEvents: 10 };

/** The form goes on to `#/runs/ID`. */
export async function runForm(panel, { id, requireSaved, signal }) {
  await requireSaved();
  fill(panel, await startPage({ id, signal, beforeStart: requireSaved }));
}

export async function runPanel(panel, { run: id, canvas, may, signal }) {
  const { data: graph } = await get(path`pipeline/${id}/graph`, { signal });
  const context = { id, graph, may, signal, refresh: () => refresh() };
  const parts = [waitsPart(context), outcomePart(context)];
  const [status, alert] = [h("span", { role: "status", "aria-label": "Status of the run" }), alertBox()];
  const isOfThisWorkflow = graph.workflow_id === new URLSearchParams(location.search).get("workflow");

  const refresh = watch(id, signal, show, (error) => tell(alert, error?.message));
  function show(run) {
    fill(status, badge(run.status));
    for (const part of parts) part.update(run);
    if (isOfThisWorkflow) canvas.showRun(run.nodes);
  }
  fill(panel,
    h("div", { class: "page-head" }, status, button("Close", () => (location.hash = ""))),
    h("div", { class: "stack" },
      h("a", { href: `../console/${runHref(id)}` }, "Its jobs and controls, in the console"),
      alert,
      parts.map((part) => part.element),
    ),
  );
}

/** Reads a run after each of its events, until it is over. Returns a function that reads it now. */
export function watch(id, signal, onRun, onError = () => {}) {
  const refresh = poll(async () => {
    try {
      const run = await readRun(id, {}, signal);
      if (signal.aborted) return;
      onRun(run);
      onError();
      return isOver(run.status) ? undefined : SECONDS.betweenEvents;
    } catch (error) {
      onError(error);
      return SECONDS.afterFault;
    }
  }, signal);
  follow(path`pipeline/${id}/events`, refresh, signal);
  return refresh;
}
