// One run. Each of its events makes the page read the run again and update every part.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { follow, poll } from "../live.js";
import { alertBox, runHref, tell, toast } from "../parts.js";
import { conversationPart } from "../run/conversation.js";
import { graphPart } from "../run/graph.js";
import { headPart } from "../run/head.js";
import { jobPart } from "../run/job.js";
import { followMigration } from "../run/migration.js";
import { outcomePart } from "../run/outcome.js";
import { placePart } from "../run/place.js";
import { jobOf, readRun, readStatus } from "../run/snapshot.js";
import { timelinePart } from "../run/timeline.js";
import { waitsPart } from "../run/waits.js";
import { URGENT, isOver } from "../status.js";

const SECONDS = { afterFault: 2, whileClosing: 1, betweenEvents: 10 }; // not every change has an event

export async function runPage(request) {
  const { id, signal } = request;
  try {
    const reads = [get(path`pipeline/${id}/graph`, { signal }), readStatus(id, signal)];
    const [{ data: graph }, status] = await Promise.all(reads);
    return liveRun(request, graph, status);
  } catch (error) {
    // A job waits for a map by an id like a run's. What stands for a map is the list of its items.
    if (error.status !== 404 || !(await get(path`maps/${id}`, { signal }).catch(() => {}))) throw error;
    location.replace(path`#/runs?parent=${id}`);
  }
}

function liveRun({ id, query, may, signal }, graph, status) {
  const [pauses, opened] = [[], Date.now()];
  const view = { troubled: query.has("troubled") || undefined }; // which jobs the timeline lists
  const context = { id, graph, pauses, view, may, signal, select, changeView, refresh: () => refresh() };
  const makers = [headPart, graphPart, conversationPart, timelinePart, outcomePart, waitsPart, jobPart, placePart];
  const parts = makers.map((make) => make(context));
  const alert = alertBox();
  let [run, choice] = [undefined, {}];
  let isGuided = true;
  parts[0].update({ ...status, mayBePaused: false }); // the full read will soon say

  function show(nodeId, jobId) {
    choice = { nodeId: Object.hasOwn(graph.owners, nodeId) ? graph.owners[nodeId] : nodeId, jobId };
    for (const part of parts) part.select?.(choice);
  }

  /** Somebody's choice. It goes into the address, for a reload and for a link. */
  function select(nodeId, jobId) {
    isGuided = false;
    show(nodeId, jobId);
    const listed = run && jobOf(run, choice);
    const isListed = run?.jobs.some((job) => job.id === listed?.id);
    const isWhole = run && run.jobs.length === run.extent.total;
    view.offset = isListed && !isWhole ? run.extent.offset : undefined;
    keepInAddress();
    if (!isListed && (jobId || listed)) refresh();
  }

  function changeView(changes) {
    Object.assign(view, changes);
    keepInAddress();
    refresh();
  }

  function keepInAddress() {
    const { nodeId: node, jobId: job } = isGuided ? {} : choice;
    const kept = new URLSearchParams(Object.entries({ node, job, troubled: view.troubled }).filter(([, v]) => v));
    history.replaceState(null, "", `${runHref(id)}${kept.size ? "?" : ""}${kept}`);
  }

  /** Until somebody takes over, the page shows the node that most needs a look, or else the last. */
  function guide({ nodes, jobs, interrupts }) {
    const starter = interrupts.find((wait) => wait.targetPipelineId && wait.targetPipelineId === query.get("child"));
    if (starter) return select(starter.nodeId, starter.jobId);
    // A call that has failed is its caller's to deal with.
    const needsLook = ({ status, job }) => status !== "failed" || !job.parent_id;
    const watched = graph.nodes.map(({ id }) => id).filter((id) => nodes.has(id) && needsLook(nodes.get(id)));
    const having = (status) => watched.filter((id) => nodes.get(id).status === status);
    const urgent = URGENT.map(having).find((ids) => ids.length);
    const next = urgent?.[0] ?? jobs.findLast((job) => job.started && !job.parent_id)?.node_id;
    if (next && next !== choice.nodeId && !urgent?.includes(choice.nodeId)) show(next);
  }

  if (graph.nodes.some((node) => node.id === query.get("node"))) {
    isGuided = false;
    show(query.get("node"), query.get("job") ?? undefined);
  }

  const refresh = poll(async () => {
    try {
      const jobId = isGuided ? undefined : (choice.jobId ?? run?.nodes.get(choice.nodeId)?.job.id);
      run = await readRun(id, { ...view, job_id: jobId }, signal);
      run.asked = jobId;
      for (const part of parts) part.update(run);
      if (isGuided) guide(run);
      tell(alert);
      if (!isOver(run.status)) return SECONDS.betweenEvents;
      return run.finished ? undefined : SECONDS.whileClosing;
    } catch (error) {
      tell(alert, error.message);
      await readStatus(id, signal).then(parts[0].update, () => {}); // the alert has the cause
      return SECONDS.afterFault;
    }
  }, signal);

  function receive({ type, time, seq, data }) {
    if (type === "job.delta") return parts.forEach((part) => part.write?.(data));
    if (type === "run.migrated") followMigration(context, data);
    if (type === "run.migration_refused" && Date.parse(time) > opened) toast(`The run cannot move: ${data.message}.`);
    if (type === "run.paused") pauses.push({ seq, from: time, reason: data.reason });
    if (pauses.length && ["run.resumed", "run.completed"].includes(type)) pauses.at(-1).to ??= time;
    refresh();
  }
  follow(path`pipeline/${id}/events`, receive, signal);

  const [head, drawing, conversation, timeline, outcome, waits, job, place] = parts.map((part) => part.element);
  const takeOver = ({ key }) => void (isGuided &&= ["Tab", "Shift"].includes(key)); // tabbing past is no choice
  const byHand = { onpointerdown: takeOver, onkeydown: takeOver, onwheel: takeOver };
  const columns = h("div", { class: "run" },
    h("div", { class: "stack", ...byHand }, drawing, conversation, timeline),
    h("div", { class: "stack", tabindex: -1 }, place, outcome, waits, h("div", byHand, job)),
  );
  return [head, alert, columns];
}
