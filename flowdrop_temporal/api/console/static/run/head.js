// A run's name, status and links.

import { path } from "../api.js";
import { fill, h } from "../dom.js";
import { facts, heading, runLink } from "../parts.js";
import { badge } from "../status.js";
import { elapsed, moment } from "../time.js";
import { controlsPart } from "./controls.js";

export function headPart(context) {
  const { id, graph } = context;
  const status = h("span", { role: "status", "aria-label": "Status of the run" });
  const [started, length, controls] = [h("span"), h("span"), controlsPart(context)];
  const links = [outside("Temporal", graph.links.temporal), outside("Trace", graph.links.trace)];
  const about = facts({
    Run: h("span", { class: "id" }, id),
    Workflow: h("a", { href: path`#/runs?workflow_id=${graph.workflow_id}` }, graph.workflow_id),
    Started: started,
    Duration: length,
    Parent: graph.parent && runLink(graph.parent),
    "Rerun of": graph.rerun_of && runLink(graph.rerun_of),
    "Open in": links.some(Boolean) && links,
  });

  let shown;
  function update(run) {
    if (shown !== run.status) fill(status, badge((shown = run.status)));
    fill(started, moment(run.started));
    fill(length, elapsed(run.started, run.finished));
    controls.update(run);
  }

  const title = heading(graph.name || graph.workflow_id);
  const top = h("div", { class: "page-head" }, title, status, controls.element);
  return { element: h("div", { class: "run-head" }, top, about), update };
}

const outside = (label, href) =>
  /^https?:/.test(href) &&
  h("a", { class: "outside", href, target: "_blank", rel: "noreferrer" }, label);
