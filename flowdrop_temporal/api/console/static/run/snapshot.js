// Reads a run as it stands, and joins its jobs, its waits and its nodes. No job's data is read here.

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
    version: data.version,
    labels: data.labels,
    holds: wait && isHold(wait) ? [wait] : [],
    mayBePaused: Boolean(wait),
  };
}

export const readTimeline = (id, wanted, signal) => readPart(path`pipeline/${id}/timeline`, wanted, signal);

export const readConversation = (id, wanted, signal) => readPart(path`pipeline/${id}/conversation`, wanted, signal);

/** `wanted` has the route's parameters. Those that are undefined are left out. */
async function readPart(address, wanted, signal) {
  const query = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value !== undefined));
  return (await get(`${address}?${query}`, { signal })).data;
}

export async function readRun(id, wanted, signal) {
  const read = async (address) => (await get(address, { signal })).data;
  // Read the result first: if it says that the run is over, the later reads are final too.
  const result = await read(path`pipeline/${id}/result`);
  const [{ started, finished, version, labels }, timeline, interrupts] = await Promise.all([
    readStatus(id, signal),
    readTimeline(id, wanted, signal),
    read(path`pipelines/${id}/interrupts`),
  ]);

  const waits = interrupts.filter((each) => each.status === "pending");
  const holds = waits.filter(isHold);
  const byJob = Map.groupBy(interrupts, (each) => each.jobId);

  function joined(row) {
    const hold = holds.find((each) => each.jobId === row.id);
    const isSuspended = result.status === "paused" && row.status === "pending";
    return { ...row, status: statusOf(row, hold), hold, isSuspended, waits: byJob.get(row.id) ?? [] };
  }
  const nodes = Object.entries(timeline.nodes).map(([node, { executions, last_job }]) => {
    const job = joined(last_job);
    return [node, { status: job.status, executions, job }];
  });
  const other = { queued: "pending", max_iterations_exceeded: "failed" }[result.status];
  return {
    status: other ?? statusOf(result, holds.length),
    started,
    finished,
    version,
    labels,
    jobCount: timeline.job_count,
    nodes: new Map(nodes),
    result,
    jobs: timeline.rows.map(joined),
    extent: { offset: timeline.offset, total: timeline.total },
    chosen: timeline.chosen && joined(timeline.chosen),
    interrupts,
    waits,
    holds,
    joined,
  };
}

/** The console's word for the status of a run or a job, which tells more than the API's. */
export function statusOf({ status, next_try, awaits_calls }, isHeld) {
  if (status === "interrupted") return isHeld ? "held" : "waiting";
  return next_try ? "retrying" : awaits_calls ? "calling" : status;
}

/** The job that a choice stands for, if it has been read. Of a node alone, that is its last job. */
export function jobOf(run, { nodeId, jobId }) {
  if (!jobId) return run.nodes.get(nodeId)?.job;
  return [run.chosen, ...run.jobs].find((job) => job?.id === jobId);
}
