// The editor's playground: conversations with the stored workflow.

import { get, path } from "../console/api.js";
import { fill, h } from "../console/dom.js";
import { poll } from "../console/live.js";
import { alertBox, tell } from "../console/parts.js";
import { endpoints } from "./loading.js";
import { mendMessages } from "./messages.js";
import { watch } from "./run.js";

const QUEUED = "No worker has taken this turn yet. If that lasts, check that one serves its task queue.";
const IN_LINE = "This turn waits for a place, as the workflow has a limit on its runs at a time.";

export async function chatPanel(panel, { id, canvas, requireSaved, signal }) {
  await requireSaved();
  const { data: sessions } = await get(path`workflows/${id}/playground/sessions`, { signal });
  const [element, alert] = [h("div", { class: "theirs" }), alertBox()];
  fill(panel, element, alert, h("label", { class: "logs" }, h("input", { type: "checkbox" }), "Show the log"));
  signal.throwIfAborted();
  // Each message saves first, as the canvas can be changed while the chat is open.
  mendMessages(element, { beforeSending: requireSaved, poll: () => playground.startPolling(), signal });
  const playground = await FlowDrop.mountPlayground(element, {
    workflowId: id,
    endpointConfig: endpoints(),
    config: { pollingInterval: 500, sidebarWidth: "180px", showSessionHeader: false, logDisplayMode: "inline" },
  });
  if (signal.aborted) return playground.destroy();
  signal.addEventListener("abort", playground.destroy);
  // Given `initialSessionId`, the playground loads that session many times over, and polls for each.
  FlowDrop.playgroundActions.setCurrentSession(sessions[0] ?? null);
  playground.startPolling();
  showLatestTurn(canvas, alert, signal);
}

/** The playground has no event for a new turn. Looking at its messages costs no request. */
function showLatestTurn(canvas, alert, signal) {
  let [shown, turn] = [undefined, new AbortController()];
  poll(() => {
    const run = FlowDrop.getLatestMessage()?.executionId;
    if (run !== shown) {
      turn.abort();
      [shown, turn] = [run, new AbortController()];
      show({ nodes: [] });
      const either = AbortSignal.any([signal, turn.signal]);
      if (run) watch(run, either, show, (error) => error && !either.aborted && tell(alert, error.message));
    }
    return 0.2;
  }, signal);

  function show({ nodes, result }) {
    canvas.showRun(nodes);
    tell(alert, result?.status !== "queued" ? "" : result.metadata.awaits_place ? IN_LINE : QUEUED);
  }
}
