// The editor's playground: conversations with the stored workflow.

import { get, path } from "../console/api.js";
import { fill, h } from "../console/dom.js";
import { endpoints } from "./loading.js";

export async function chatPanel(panel, { id, canvas, requireSaved, signal }) {
  await requireSaved();
  const { data: sessions } = await get(path`workflows/${id}/playground/sessions`, { signal });
  const element = h("div", { class: "theirs" });
  fill(panel, element);
  const playground = await FlowDrop.mountPlayground(element, {
    workflowId: id,
    endpointConfig: endpoints(),
    initialSessionId: sessions[0]?.id,
    config: { pollingInterval: 500, sidebarWidth: "170px" },
  });
  if (signal.aborted) playground.destroy();
  signal.addEventListener("abort", playground.destroy);
}
