// The chosen job, with its input, output and error. If only a node is chosen, its last job is shown.

import { get, path } from "../api.js";
import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { card, data, facts, runLink } from "../parts.js";
import { badge, isOver } from "../status.js";
import { countdown, elapsed, moment } from "../time.js";
import { carryOnButton } from "./carry-on.js";
import { failedItems, failure, restartInWords } from "./failure.js";
import { jobOf } from "./snapshot.js";
import { tokensInWords } from "./usage.js";

export function jobPart({ id, graph, may, select, signal }) {
  const nodes = new Map(graph.nodes.map((node) => [node.id, node]));
  const namesakes = Map.groupBy(graph.nodes, (node) => node.label);
  const name = ({ id, label }) => (namesakes.get(label).length > 1 ? `${label} (${id})` : label);
  const option = (node) => h("option", { value: node.id }, node.label ? name(node) : node.id);
  const prompt = h("option", { value: "", disabled: true, selected: true }, "Choose a node");
  const menu = h("select", { "aria-label": "Node" }, prompt, graph.nodes.map(option));
  menu.onchange = () => select(menu.value);
  const body = h("div");
  const draw = (job) => (job.words ? h("p", { class: "muted" }, job.words) : details(job, nodes));
  const showJobs = keyed(body, draw, (job) => job.words ?? job.version);
  const say = (words) => showJobs([{ id: null, words }]);
  let [run, choice] = [];
  let [wanted, isReading] = [];
  const carryOn = carryOnButton({ id, graph }, "Carry on from here", () => nodes.get(choice.nodeId));

  function show() {
    if (!run || !choice) return;
    const row = jobOf(run, choice);
    carryOn.opener.hidden = !(may("operator") && isOver(run.status) && row?.started && !row.parent_id);
    wanted = row && { row, version: stringify(row), isShown: wanted?.isShown && wanted.version === stringify(row) };
    if (row) read();
    else if (!choice.jobId) say("It has not started.");
    else say(run.asked === choice.jobId ? "The run has no such job." : "Reading…");
  }

  /** Only the chosen job's data is read, one request at a time, and again only when it changes. */
  async function read() {
    if (isReading || !wanted || wanted.isShown) return;
    const [{ row, version }, madeFor] = [wanted, choice];
    isReading = true;
    const reply = await get(path`pipeline/${id}/jobs/${row.id}`, { signal }).catch((error) => say(error.message));
    isReading = false;
    if (!reply) return; // the page's next update asks again
    if (madeFor === choice) showJobs([{ ...reply.data, ...row, version }]);
    if (madeFor === choice && wanted?.version === version) wanted.isShown = true;
    read();
  }

  return {
    element: card("Job", menu, body, carryOn.opener, carryOn.dialog),
    update(latest) {
      run = latest;
      show();
    },
    select(latest) {
      const row = run && jobOf(run, latest);
      if (row && wanted?.row.id !== row.id) say("Reading…");
      [choice, menu.value] = [latest, latest.nodeId];
      show();
    },
  };
}

function details(job, nodes) {
  const { node_type_id, error_code, error_routed, error_details, last_error } = job.metadata;
  const final = job.error_message && { message: job.error_message, code: error_code, details: error_details };
  const error = job.hold?.context.error ?? final;
  const isMap = nodes.get(job.node_id)?.role === "map";
  const items = isMap && ((error || last_error)?.details?.errors ?? job.output_data?.errors);
  const told = (each) => (isMap ? { message: each.message } : each);
  const children = [...new Set(job.waits.map((wait) => wait.targetPipelineId).filter(Boolean))];
  const itemsLink = (map, index) =>
    h("a", { href: path`#/runs?parent=${map}` }, children.length > 1 ? `Of try ${index + 1}` : "All their runs");
  const about = facts({
    Status: [badge(job.status), job.isSuspended && h("small", {}, "It runs after Resume.")],
    Kept: job.kept && "From the earlier run. It did not run again.",
    "Next try": job.next_try && [countdown(job.next_try), h("small", {}, moment(job.next_try))],
    Type: h("span", { class: "id" }, node_type_id),
    Started: job.started && moment(job.started),
    Duration: job.started && elapsed(job.started, job.completed),
    Round: job.loops.map((head, index) => `${job.rounds[index]} of ${nodes.get(head)?.label || head}`).join(", "),
    Tool: job.tool && h("span", { class: "id" }, job.tool),
    Model: job.usage?.model,
    Usage: job.usage && tokensInWords(job.usage),
    Retries: !job.hold && job.retry_count && `${job.retry_count}`,
    "Error code": error && `${error.code}${error_routed && !job.parent_id ? ", sent down its error edge" : ""}`,
    [isMap ? "Items" : "Run"]: children.length && h("span", { class: "links" }, children.map(isMap ? itemsLink : runLink)),
  });
  return h("div", {},
    about,
    job.restarts.map(restartInWords),
    items?.length && failedItems(items, job.input_data.items),
    error ? failure("Error", told(error)) : last_error && failure("Last error", told(last_error)),
    job.started && data("Input", job.input_data),
    job.output_data && data("Output", job.output_data),
  );
}
