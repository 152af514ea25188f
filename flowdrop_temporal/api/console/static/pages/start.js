// Choosing a workflow, and starting it from a form made from its inputs.

import { get, path, post } from "../api.js";
import { h } from "../dom.js";
import { field, members } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { notice, pageHead, runHref } from "../parts.js";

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

export async function startPage({ id, signal }) {
  const { data: workflow } = await get(path`workflows/${id}`, { signal });
  const inputs = members(schemaOf(workflow.interface?.inputs ?? []));
  const isChat = workflow.nodes.some((node) => node?.data?.metadata?.tags?.includes("chat_input"));
  const message = isChat ? field("Message", { type: "string", format: "multiline" }) : undefined;
  const description = "Optional. If a run has this id already, nothing starts, and that run opens.";
  const runId = field("Run id", { type: "string", description });

  async function start() {
    const body = { inputs: inputs.read(), message: message?.read(), id: runId.read() };
    const { data } = await post(path`workflows/${id}/execute`, body);
    location.hash = runHref(data.execution_id);
  }
  const about = workflow.description && h("p", { class: "muted" }, workflow.description);
  const content = [about, message?.element, inputs.element, runId.element];
  return h("div", { class: "narrow" },
    pageHead(workflow.name || id),
    h("div", { class: "card" }, form(content, submit("Start run"), start)),
  );
}

/** Leaves defaults out, since a port's default would be sent and replace its node's setting (MAN-11). */
function schemaOf(inputs) {
  const property = ({ id, schema, name: title, description, examples }) =>
    [id, { ...schema, title, description, examples, default: undefined }];
  const required = inputs.filter((each) => each.required).map((each) => each.id);
  return { properties: Object.fromEntries(inputs.map(property)), required };
}
