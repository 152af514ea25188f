// Reads a run as it stands, and joins its jobs, its waits and its nodes.

import { get, path } from "../api.js";
import { isHold, kindOf } from "../wait-kinds.js";

/** What is known without a worker. It does not tell whether a run that waits is paused too. */
export async function readStatus(id, signal) {
  const { data } = await get(path`pipeline/${id}/status`, { signal });
  const wait = data.pendingInterrupt;
  return {
    status: wait ? kindOf(wait).status : data.status,
    started: data.createdAt,
    finished: data.lastExecuted,
    holds: wait && isHold(wait) ? [wait] : [],
    mayBePaused: Boolean(wait),
  };
}

export async function readRun(id, signal) {
  const read = async (address) => (await get(address, { signal })).data;
  // Read the result first: if it says that the run is over, the later reads are final too.
  const result = await read(path`pipeline/${id}/result`);
  const [pipeline, interrupts] = await Promise.all([
    read(path`pipeline/${id}`),
    read(path`pipelines/${id}/interrupts`),
  ]);

  const waits = interrupts.filter((each) => each.status === "pending");
  const holds = waits.filter(isHold);
  const byJob = Map.groupBy(interrupts, (each) => each.jobId);
  const shown = (status, isHeld) => (status !== "interrupted" ? status : isHeld ? "held" : "waiting");

  const jobs = pipeline.jobs.map((job) => {
    const hold = holds.find((each) => each.jobId === job.id);
    return { ...job, status: shown(job.status, hold), hold, waits: byJob.get(job.id) ?? [] };
  });
  const nodes = Object.entries(pipeline.node_statuses).map(([node, { status, executions }]) => {
    const isHeld = holds.some((each) => each.nodeId === node);
    return [node, { status: shown(status, isHeld), executions }];
  });
  const other = { queued: "pending", max_iterations_exceeded: "failed" }[result.status];
  return {
    status: other ?? shown(result.status, holds.length),
    started: pipeline.createdAt,
    finished: pipeline.lastExecuted,
    jobCount: pipeline.job_status_summary.total,
    nodes: new Map(nodes),
    result,
    jobs,
    waits,
    holds,
  };
}
