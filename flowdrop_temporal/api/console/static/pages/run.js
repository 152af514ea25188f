// One run. Its events say when to read it again, and each part then shows what it needs of that.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { follow, poll } from "../live.js";
import { alertBox, tell } from "../parts.js";
import { graphPart } from "../run/graph.js";
import { headPart } from "../run/head.js";
import { jobPart } from "../run/job.js";
import { outcomePart } from "../run/outcome.js";
import { readRun } from "../run/snapshot.js";
import { timelinePart } from "../run/timeline.js";
import { waitsPart } from "../run/waits.js";
import { isOver } from "../status.js";

const SECONDS = { afterFault: 2, betweenEvents: 10 }; // not every change has an event

export async function runPage({ id, may, signal }) {
  const { data: graph } = await get(path`pipeline/${id}/graph`, { signal });
  const pauses = [];
  const context = { id, graph, pauses, may, signal, select, refresh: () => refresh() };
  const makers = [headPart, graphPart, timelinePart, outcomePart, waitsPart, jobPart];
  const parts = makers.map((make) => make(context));
  const alert = alertBox();

  function select(nodeId, jobId) {
    for (const part of parts) part.select?.(nodeId, jobId);
  }

  const refresh = poll(async () => {
    try {
      const run = await readRun(id, signal);
      for (const part of parts) part.update(run);
      tell(alert);
      return isOver(run.status) ? undefined : SECONDS.betweenEvents;
    } catch (error) {
      tell(alert, error.message);
      await parts[0].updateWithoutWorker();
      return SECONDS.afterFault;
    }
  }, signal);

  function receive({ type, time, seq, data }) {
    if (type === "run.paused") pauses.push({ seq, from: time, reason: data.reason });
    if (pauses.length && ["run.resumed", "run.completed"].includes(type)) pauses.at(-1).to ??= time;
    refresh();
  }
  follow(path`pipeline/${id}/events`, receive, signal);

  const [head, drawing, timeline, ...side] = parts.map((part) => part.element);
  const columns = [[drawing, timeline], side].map((each) => h("div", { class: "stack" }, each));
  return [head, alert, h("div", { class: "run" }, columns)];
}
