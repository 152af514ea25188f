// The editor itself, with one stored workflow in it.

import { path, request } from "../console/api.js";
import { draftOf } from "../console/forms/drafts.js";
import { endpoints } from "./loading.js";

// The statuses that the editor knows, for the console's others.
const SHOWN_AS = { waiting: "pending", retrying: "pending", held: "failed", calling: "running" };

// Not the console's `get`, whose BigInts the editor could not copy. The server restores such numbers.
const dataOf = async (response) => (await response.json()).data;

// A proxy that compresses a reply marks its ETag as weak, but it still names the same version.
const versionOf = (response) => response.headers.get("ETag").replace(/^W\//, "");

export async function mountCanvas(element, id, { onChange }) {
  const address = path`workflows/${id}`;
  const addresses = [address, "nodes", "categories", "port-config", new URL("gate", import.meta.url)];
  const replies = await Promise.all(addresses.map((each) => request(each)));
  const [stored, nodes, categories, portConfig, gate] = await Promise.all(replies.map(dataOf));
  const draft = draftOf(`canvas ${id}`);
  const kept = draft.get();
  draft.forget();
  const workflow = kept?.workflow ?? stored;
  let version = kept?.version ?? versionOf(replies[0]);
  let statuses = new Map();
  let saved; // as `essence` gives it

  let onWorkflowLoad;
  const isLoaded = new Promise((resolve) => (onWorkflowLoad = resolve));
  const app = await FlowDrop.mountFlowDropApp(element, {
    ...{ workflow, nodes, categories, portConfig, endpointConfig: endpoints(), height: "100%" },
    features: { autoSaveDraft: false }, // nothing would read the draft, and it would outlast a sign-out
    settings: { theme: { preference: "auto" } },
    eventHandlers: { onWorkflowLoad, onWorkflowChange },
  });
  await isLoaded;
  if (!kept) saved = essence();
  element.addEventListener("change", ({ target }) => target.matches("select") && applyField(target));

  function onWorkflowChange() {
    queueMicrotask(paint);
    queueMicrotask(fitGates);
    onChange();
  }

  /** What a person can have changed. The editor also counts its own measuring as a change. */
  function essence() {
    const { name, description, nodes, edges } = app.getWorkflow();
    const ofNode = ({ id, position, data: { label, config, metadata, extensions } }) => {
      const defaults = metadata?.config ?? {};
      const isSet = ([key, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(defaults[key]);
      const settings = Object.entries(config ?? {}).filter(isSet).sort(([a], [b]) => (a < b ? -1 : 1));
      return [id, position, label, settings, Object.values(extensions?.ui ?? {}).filter(Boolean)];
    };
    const ofEdge = (edge) => [edge.source, edge.sourceHandle, edge.target, edge.targetHandle];
    return JSON.stringify([name, description, nodes.map(ofNode), edges.map(ofEdge)]);
  }

  /** Always to the workflow that was opened, also after a file was dropped on the canvas. */
  async function save() {
    applyField();
    const [{ name, description, nodes, edges, metadata }, sent] = [app.getWorkflow(), essence()];
    const body = JSON.stringify({ name, description, nodes, edges, metadata });
    const headers = { "Content-Type": "application/json", "If-Match": version };
    const response = await request(address, { method: "PUT", headers, body });
    const reply = await response.json();
    [version, saved] = [versionOf(response), sent];
    takeForms(reply.data.nodes);
    return reply.message;
  }

  /** The stored file with the canvas's changes. The editor's own export drops inputs and outputs. */
  async function download() {
    applyField();
    const { name, description, nodes, edges } = app.getWorkflow();
    // What is on the canvas must not be lost with a file that is gone, or a server that is down.
    const file = await request(`${address}/export`).then((reply) => reply.json(), () => stored);
    const text = JSON.stringify({ ...file, name, description, nodes, edges }, null, 2);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: `${id}.json` }).click();
    URL.revokeObjectURL(href);
  }

  /** A node gets a gate's settings and port as soon as the gate is chosen. */
  function fitGates() {
    for (const { data: { config, metadata } } of app.getWorkflow().nodes) {
      if (config?.requiresConfirmation !== "require" || !metadata?.configSchema) continue;
      addFields(metadata, gate.fields);
      if (!metadata.outputs.some(({ id }) => id === gate.port.id)) metadata.outputs.push(gate.port);
    }
  }

  /** A node's settings can bring it ports and more settings, which only the server knows. */
  function takeForms(drawn) {
    const byId = new Map(drawn.map((node) => [node.id, node.data.metadata]));
    for (const { id, data: { metadata } } of app.getWorkflow().nodes) {
      const served = byId.get(id);
      if (!served?.configSchema) continue;
      for (const side of ["inputs", "outputs"]) setIfOther(metadata, side, served[side]);
      addFields(metadata, served.configSchema.properties);
    }
  }

  // The editor reads a run only once. Its nodes are reactive, so what is set on them shows.
  function paint() {
    for (const { id, data } of app.getWorkflow().nodes) setIfOther(data, "executionInfo", statuses.get(id));
  }

  function showRun(nodes) {
    const shown = ({ status, executions, job }) => ({
      status: SHOWN_AS[status] ?? status,
      executionCount: executions,
      isExecuting: status === "running",
      lastExecuted: job.started,
      lastError: job.error_message,
    });
    statuses = new Map([...nodes].map(([id, node]) => [id, shown(node)]));
    paint();
  }

  /** Closes a node's settings, and fits the graph into the room that a panel has left. */
  async function makeRoom() {
    element.querySelector(".config-panel__close")?.click();
    for (let frames = 2; frames--; ) await new Promise(requestAnimationFrame); // until it has measured itself
    element.querySelector(".svelte-flow__controls-fitview")?.click();
  }

  /** Keeps what is not saved for the next visit, and says whether that worked. */
  function keepDraft() {
    draft.set({ version, workflow: app.getWorkflow() });
    return Boolean(draft.get());
  }

  return {
    save,
    makeRoom,
    keepDraft,
    showRun,
    download,
    workflow: app.getWorkflow,
    isSaved: () => essence() === saved,
    toggleSettings: () => dispatchEvent(new Event("workflow-settings-toggle")),
  };
}

/** The side panel applies a field only when it is left. */
export function applyField(field = document.activeElement) {
  if (field.closest(".config-form")) field.dispatchEvent(new FocusEvent("focusout", { bubbles: true }));
}

/** A form with a layout shows only the fields that the layout lists. */
function addFields({ configSchema: { properties }, uiSchema }, fields) {
  for (const [key, field] of Object.entries(fields)) {
    if (key in properties) continue;
    properties[key] = field;
    uiSchema?.elements.push({ type: "Control", scope: `#/properties/${key}` });
  }
}

function setIfOther(object, key, value) {
  if (JSON.stringify(object[key]) !== JSON.stringify(value)) object[key] = value;
}
