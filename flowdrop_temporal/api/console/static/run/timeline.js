// A row for each job and each pause. A bar's place is CSS arithmetic on `--from`, `--to` and
// `--span`, in milliseconds from the run's start, so time passes without a row being drawn again.

import { fill, h, keyed, makeTabStop, style } from "../dom.js";
import { stringify } from "../json.js";
import { tell } from "../parts.js";
import { icon, wordFor } from "../status.js";
import { duration, elapsed } from "../time.js";
import { deadlineOf, waitInWords } from "./waits.js";

const NO_JOBS = {
  queued: "No worker has taken this run yet. If that lasts, check that one serves its task queue.",
  other: "It has no jobs.",
};
const MOVES = {
  ArrowUp: (row) => row.previousSibling,
  ArrowDown: (row) => row.nextSibling,
  Home: (row) => row.parentNode.firstChild,
  End: (row) => row.parentNode.lastChild,
};

export function timelinePart({ pauses, select, signal }) {
  const rows = h("div", { class: "rows", onkeydown });
  const [axis, count] = [h("span", { class: "axis" }), h("small")];
  const head = h("div", { class: "timeline-head" }, h("h2", {}, "Timeline"), axis, count);
  const none = h("p", { class: "none muted" }, "Its jobs have not been read yet.");
  const attributes = { class: "card flush timeline", "aria-label": "Timeline" };
  const element = h("section", attributes, head, none, rows);
  const version = (job) => stringify([job.status, job.started, job.completed, job.waits.map(times)]);
  const showRows = keyed(rows, row, version);
  let run;
  let chosen = {};

  const offset = (iso) => Date.parse(iso) - Date.parse(run.started);
  const bar = (kind, from, to) =>
    h("i", { class: kind, style: { "--from": offset(from), "--to": to ? offset(to) : "var(--span)" } });

  function waitBars(wait, job) {
    const isOpen = wait.status === "pending";
    const end = wait.resolvedAt ?? (wait.status === "expired" ? wait.expiresAt : job.completed);
    const deadline = deadlineOf(wait);
    return [bar("wait", wait.createdAt, end), isOpen && deadline && h("i", { class: "deadline" })];
  }

  function row(job) {
    const [wait, { started }] = [job.waits.at(-1), job];
    const note = wait ? waitInWords(wait) : (job.reason ?? wordFor(job.status));
    const attributes = {
      type: "button",
      tabindex: -1,
      "data-status": job.status,
      "data-job": job.id,
      onclick: () => job.node_id && select(job.node_id, job.id),
      onfocus: ({ target }) => makeTabStop(rows, target),
    };
    const bars = started && [
      bar("work", started, job.completed),
      job.waits.map((each) => waitBars(each, job)),
    ];
    return h("button", attributes,
      icon(job.status),
      h("b", {}, job.label || job.node_id),
      h("span", { class: "track" }, bars),
      h("span", { class: "length" }, started && elapsed(started, job.completed)),
      h("span", { class: "note" }, note),
    );
  }

  function onkeydown(event) {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    const next = MOVES[event.key](event.target);
    next?.focus();
    next?.click();
  }

  function tick() {
    if (!run) return;
    const span = Math.max(1, offset(run.finished ?? new Date().toISOString()));
    style(rows, { "--span": span });
    fill(axis, h("span", {}, "0"), h("span", {}, duration(span)));
  }

  function update(latest) {
    run = latest;
    const began = (job) => (job.started ? offset(job.started) : Number.MAX_SAFE_INTEGER);
    showRows([...run.jobs, ...pauses.map(asJob)].sort((a, b) => began(a) - began(b)));
    if (!rows.querySelector('[tabindex="0"]')) makeTabStop(rows, rows.firstChild);
    const cut = run.jobs.length < run.jobCount ? `The last ${run.jobs.length} of ` : "";
    tell(count, `${cut}${run.jobCount} ${run.jobCount === 1 ? "job" : "jobs"}`);
    tell(none, run.jobCount ? "" : NO_JOBS[run.status === "pending" ? "queued" : "other"]);
    mark();
    tick();
  }

  /** Marks the row of the job that the page shows, and returns it. */
  function mark() {
    const own = run?.jobs.filter((job) => job.node_id === chosen.nodeId) ?? [];
    const id = (own.find((job) => job.id === chosen.jobId) ?? own.at(-1))?.id;
    rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const found = [...rows.children].find((each) => each.dataset.job === id);
    found?.setAttribute("aria-current", true);
    return found;
  }

  /** Scrolls the rows, where `scrollIntoView` would scroll the page too. */
  function reveal(nodeId, jobId) {
    chosen = { nodeId, jobId };
    const found = mark();
    if (!found) return;
    makeTabStop(rows, found);
    const lowest = found.offsetTop + found.offsetHeight - rows.clientHeight;
    rows.scrollTop = Math.min(found.offsetTop, Math.max(rows.scrollTop, lowest));
  }

  const timer = setInterval(() => run?.finished || tick(), 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { element, update, select: reveal };
}

const times = (wait) => [wait.status, deadlineOf(wait)];

const asJob = ({ seq, from, to, reason }) => ({
  id: `pause-${seq}`,
  label: "Run paused",
  status: "paused",
  started: from,
  completed: to,
  waits: [],
  reason,
});
