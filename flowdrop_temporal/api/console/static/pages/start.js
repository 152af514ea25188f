// Choosing a workflow, and starting it from a form made from its inputs.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { draftOf, keepDraft } from "../forms/drafts.js";
import { field, sideBySide } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { mistake, placed } from "../forms/mistakes.js";
import { hooksCard } from "../hooks.js";
import { stringify } from "../json.js";
import { labelsField } from "../labels.js";
import { launch, wasSent } from "../launch.js";
import { notice, pageHead } from "../parts.js";

export async function allWorkflows(signal) {
  const found = [];
  for (let more = true; more; ) {
    const reply = await get(`workflows?sort=name&order=asc&offset=${found.length}`, { signal });
    found.push(...reply.data);
    more = reply.pagination.has_more;
  }
  return found;
}

export async function workflowsPage({ signal }) {
  const tile = ({ id, name, description }) =>
    h("a", { class: "card tile", href: path`#/start/${id}` },
      h("h2", {}, name || id),
      name && name !== id && h("span", { class: "id" }, id),
      description && h("p", {}, description),
    );
  const tiles = (await allWorkflows(signal)).map(tile);
  const option = h("span", { class: "id" }, "serve --workflows");
  const none = notice("There are no workflows", "They come from the folder that is given to ", option, ".");
  return [pageHead("Start a workflow"), tiles.length ? h("div", { class: "tiles" }, tiles) : none];
}

export async function startPage({ id, signal, beforeStart }) {
  const [{ data: workflow }, hooks] = await Promise.all([get(path`workflows/${id}`, { signal }), hooksCard(id, signal)]);
  const declared = workflow.interface?.inputs ?? [];
  const inputs = inputFields(declared);
  const isChat = workflow.nodes.some((node) => node?.data?.metadata?.tags?.includes("chat_input"));
  const message = isChat ? field("Message", { type: "string", format: "multiline" }) : undefined;
  const description = "Optional. No other run may have it.";
  const runId = field("Run id", { type: "string", description });
  const labels = labelsField();

  async function start() {
    await beforeStart?.();
    const body = { inputs: inputs.read(), message: message?.read(), id: runId.read(), labels: labels.read() };
    const address = path`workflows/${id}/execute`;
    const taken = mistake(runId.at().spot, "is taken by another run");
    // The API would take the same launch for a repeat, and name the other run.
    if (body.id && !wasSent(address, body) && (await exists(body.id))) throw taken;
    await launch(address, body, id).catch((error) => {
      throw error.status === 409 ? taken : placed(error, inputs);
    });
    draft.forget();
  }
  const about = workflow.description && h("p", { class: "muted" }, workflow.description);
  const content = form([about, message?.element, inputs.element, labels.element, runId.element], submit("Start run"), start);
  const draft = draftOf(`start ${id}`);
  keepDraft(content, draft, stringify([isChat, declared]));
  return h("div", { class: "narrow" }, pageHead(workflow.name || id), h("div", { class: "card" }, content), hooks);
}

const exists = (runId) =>
  get(path`pipeline/${runId}/status`).then(
    () => true,
    (error) => (error.status < 500 ? false : Promise.reject(error)),
  );

/** Leaves defaults out, since a port's default would be sent and replace its node's setting (MAN-11). */
function inputFields(inputs) {
  const property = ({ id, schema, name: title, description, examples }) =>
    [id, { ...schema, title, description, examples, default: undefined }];
  const required = inputs.filter((each) => each.required).map((each) => each.id);
  return sideBySide(Object.fromEntries(inputs.map(property)), required);
}
