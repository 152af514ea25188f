// A run's name, status and links.

import { get, path } from "../api.js";
import { fill, h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { labelLinks, versionLink } from "../labels.js";
import { poll } from "../live.js";
import { facts, heading, runHref, runLink } from "../parts.js";
import { badge, isOver } from "../status.js";
import { elapsed, moment } from "../time.js";
import { controlsPart } from "./controls.js";
import { erasePart } from "./erase.js";
import { tokensInWords } from "./usage.js";

const SECONDS = 5; // a run that has ended announces nothing, but may yet be rerun

export function headPart(context) {
  const { id, graph, signal } = context;
  const status = h("span", { role: "status", "aria-label": "Status of the run" });
  const [started, length, controls] = [h("span"), h("span"), controlsPart(context, showStatus)];
  const links = [outside("Temporal", graph.links.temporal), outside("Trace", graph.links.trace)];
  const about = facts({
    Run: h("span", { class: "id" }, id),
    Workflow: h("a", { href: path`#/runs?workflow_id=${graph.workflow_id}` }, graph.workflow_id),
    Started: started,
    Duration: length,
    "Open in": links.some(Boolean) && links,
  });
  const [usage, related] = [h("div"), h("div")];
  const showRelatives = keyed(related, relatives, stringify);
  const listed = h("div");
  const showListed = keyed(listed, versionAndLabels, stringify);
  const erase = erasePart(context);
  controls.element.append(...erase.elements);
  let shown;

  const readRelatives = poll(async () => {
    const reply = await get(path`pipeline/${id}/relatives`, { signal }).catch(() => {});
    if (reply) showRelatives([{ id, ...reply.data }]);
    return !reply || isOver(shown) ? SECONDS : undefined;
  }, signal);

  function showStatus(latest) {
    if (shown === latest) return;
    if (shown && isOver(latest)) readRelatives();
    fill(status, badge((shown = latest)));
  }

  function update(run) {
    fill(started, moment(run.started));
    fill(length, elapsed(run.started, run.finished));
    showListed([{ id, version: run.version, labels: run.labels }]);
    const used = run.result?.metadata.usage;
    if (used?.model_calls) fill(usage, facts({ Usage: tokensInWords(used) }));
    controls.update(run);
    erase.update(run);
  }

  const title = heading(graph.name || graph.workflow_id);
  const top = h("div", { class: "page-head" }, title, status, controls.element);
  const element = h("div", { class: "run-head" }, top, h("div", { class: "about" }, about, listed, usage, related));
  return { element, update };
}

const versionAndLabels = ({ version, labels }) => facts({ Version: versionLink(version), Labels: labelLinks(labels) });

function relatives({ id, parent, map_id, item, compensates, compensation, rerun_of, reruns }) {
  // The parent's page opens at the job that started this run.
  const up = parent && `${runHref(parent)}${path`?child=${map_id ?? id}`}`;
  return facts({
    Parent: up && h("a", { class: "id", href: up }, parent),
    Item: map_id && [`${item} of `, h("a", { href: path`#/runs?parent=${map_id}` }, "its map")],
    "Compensation of": compensates && runLink(compensates),
    "Compensated by": compensation && runLink(compensation),
    "Rerun of": rerun_of && runLink(rerun_of),
    "Rerun as": reruns.length && h("span", { class: "links" }, reruns.map(runLink)),
  });
}

const outside = (label, href) =>
  /^https?:/.test(href) &&
  h("a", { class: "outside", href, target: "_blank", rel: "noreferrer" }, label);
