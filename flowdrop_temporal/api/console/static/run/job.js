// The chosen job, with its input, output and error. If only a node is chosen, its last job is shown.

import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { card, data, facts, runLink } from "../parts.js";
import { badge } from "../status.js";
import { elapsed, moment } from "../time.js";

export function jobPart({ graph, select }) {
  const namesakes = Map.groupBy(graph.nodes, (node) => node.label);
  const name = ({ id, label }) => (namesakes.get(label).length > 1 ? `${label} (${id})` : label);
  const option = (node) => h("option", { value: node.id }, node.label ? name(node) : node.id);
  const prompt = h("option", { value: "", disabled: true, selected: true }, "Choose a node");
  const menu = h("select", { "aria-label": "Node" }, prompt, graph.nodes.map(option));
  menu.onchange = () => select(menu.value);
  const body = h("div");
  const showJobs = keyed(body, details, stringify);
  let [run, jobId] = [];

  function show() {
    if (!run || !menu.value) return;
    const own = run.jobs.filter((job) => job.node_id === menu.value);
    const job = own.find((each) => each.id === jobId) ?? own.at(-1);
    showJobs([job ?? { id: null, isTooOld: run.nodes.has(menu.value) }]);
  }

  return {
    element: card("Job", menu, body),
    update(latest) {
      run = latest;
      show();
    },
    select(node, job) {
      [menu.value, jobId] = [node, job];
      show();
    },
  };
}

function details(job) {
  if (!job.id) {
    const why = job.isTooOld ? "Its jobs are older than those listed." : "It has not started.";
    return h("p", { class: "muted" }, why);
  }
  const { node_type_id, loops, error_code, error_routed } = job.metadata;
  const held = job.hold?.context.error;
  const [message, code] = [held?.message ?? job.error_message, held?.code ?? error_code];
  const child = job.waits.findLast((wait) => wait.targetPipelineId)?.targetPipelineId;
  const about = facts({
    Status: badge(job.status),
    Type: h("span", { class: "id" }, node_type_id),
    Started: job.started && moment(job.started),
    Duration: job.started && elapsed(job.started, job.completed),
    Round: Object.entries(loops).map(([head, round]) => `${round} of ${head}`).join(", "),
    Retries: !held && job.retry_count && `${job.retry_count}`,
    "Error code": code && `${code}${error_routed ? ", sent down its error edge" : ""}`,
    Run: child && runLink(child),
  });
  return h("div", {},
    about,
    message && h("div", { class: "error" }, data("Error", message)),
    job.started && data("Input", job.input_data),
    job.output_data && data("Output", job.output_data),
  );
}
