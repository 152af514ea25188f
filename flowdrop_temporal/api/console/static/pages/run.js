// One run. Each of its events makes the page read the run again and update every part.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { follow, poll } from "../live.js";
import { alertBox, tell } from "../parts.js";
import { graphPart } from "../run/graph.js";
import { headPart } from "../run/head.js";
import { jobPart } from "../run/job.js";
import { outcomePart } from "../run/outcome.js";
import { readRun, readStatus } from "../run/snapshot.js";
import { timelinePart } from "../run/timeline.js";
import { waitsPart } from "../run/waits.js";
import { URGENT, isOver } from "../status.js";

const SECONDS = { afterFault: 2, betweenEvents: 10 }; // not every change has an event

export async function runPage({ id, may, signal }) {
  const [{ data: graph }, status] = await Promise.all([
    get(path`pipeline/${id}/graph`, { signal }),
    readStatus(id, signal),
  ]);
  const pauses = [];
  const context = { id, graph, pauses, may, signal, select, refresh: () => refresh() };
  const makers = [headPart, graphPart, timelinePart, outcomePart, waitsPart, jobPart];
  const parts = makers.map((make) => make(context));
  const alert = alertBox();
  let selected;
  let isGuided = true;
  parts[0].update({ ...status, mayBePaused: false }); // the full read will soon say

  function select(nodeId, jobId) {
    selected = nodeId;
    for (const part of parts) part.select?.(nodeId, jobId);
  }

  /** Until somebody takes over, the page shows the node that most needs a look, or else the last. */
  function guide({ nodes, jobs }) {
    const having = (status) => [...nodes.keys()].filter((id) => nodes.get(id).status === status);
    const urgent = URGENT.map(having).find((ids) => ids.length);
    const next = urgent?.[0] ?? jobs.findLast((job) => job.started)?.node_id;
    if (next && next !== selected && !urgent?.includes(selected)) select(next);
  }

  const refresh = poll(async () => {
    try {
      const run = await readRun(id, signal);
      for (const part of parts) part.update(run);
      if (isGuided) guide(run);
      tell(alert);
      return isOver(run.status) ? undefined : SECONDS.betweenEvents;
    } catch (error) {
      tell(alert, error.message);
      await readStatus(id, signal).then(parts[0].update, () => {}); // the alert has the cause
      return SECONDS.afterFault;
    }
  }, signal);

  function receive({ type, time, seq, data }) {
    if (type === "run.paused") pauses.push({ seq, from: time, reason: data.reason });
    if (pauses.length && ["run.resumed", "run.completed"].includes(type)) pauses.at(-1).to ??= time;
    refresh();
  }
  follow(path`pipeline/${id}/events`, receive, signal);

  const [head, drawing, timeline, outcome, waits, job] = parts.map((part) => part.element);
  const takeOver = ({ key }) => void (isGuided &&= ["Tab", "Shift"].includes(key)); // tabbing past is no choice
  const byHand = { onpointerdown: takeOver, onkeydown: takeOver, onwheel: takeOver };
  const columns = h("div", { class: "run" },
    h("div", { class: "stack", ...byHand }, drawing, timeline),
    h("div", { class: "stack", tabindex: -1 }, outcome, waits, h("div", byHand, job)),
  );
  return [head, alert, columns];
}
