// A row for each job and each pause. A bar's place is CSS arithmetic on `--from`, `--to` and
// `--span`, in milliseconds from the run's start, so time passes without a row being drawn again.

import { fill, h, keyed, makeTabStop, style } from "../dom.js";
import { stringify } from "../json.js";
import { tell } from "../parts.js";
import { icon, wordFor } from "../status.js";
import { countdown, duration, elapsed } from "../time.js";
import { finder } from "./finder.js";
import { jobOf } from "./snapshot.js";
import { counted } from "./usage.js";
import { deadlineOf, waitInWords } from "./waits.js";

const NO_JOBS = {
  queued: "No worker has taken this run yet. If that lasts, check that one serves its task queue.",
  troubled: "No job has failed or been retried.",
  other: "It has no jobs.",
};
const MOVES = {
  ArrowUp: (row) => row.previousSibling,
  ArrowDown: (row) => row.nextSibling,
  Home: (row) => row.parentNode.firstChild,
  End: (row) => row.parentNode.lastChild,
};

export function timelinePart(context) {
  const { graph, pauses, view, select, signal } = context;
  const tools = finder(context);
  const rows = h("div", { class: "rows", onkeydown });
  const [axis, count] = [h("span", { class: "axis" }), h("small")];
  const head = h("div", { class: "timeline-head" }, h("h2", {}, "Timeline"), axis, count);
  const none = h("p", { class: "none muted" }, "Its jobs have not been read yet.");
  const attributes = { class: "card flush timeline", "aria-label": "Timeline" };
  const element = h("section", attributes, head, none, rows, tools.element);
  const version = (job) => stringify({ ...job, hold: undefined, waits: job.waits.map(times) });
  const showRows = keyed(rows, row, version);
  let run;
  let chosen = {};
  let isRevealed = true;

  const offset = (iso) => Date.parse(iso) - Date.parse(run.started);
  const bar = (kind, from, to) =>
    h("i", { class: kind, style: { "--from": offset(from), "--to": to ? offset(to) : "var(--span)" } });

  function waitBars(wait, job) {
    const isOpen = wait.status === "pending";
    const end = wait.resolvedAt ?? (wait.status === "expired" ? wait.expiresAt : job.completed);
    const deadline = deadlineOf(wait);
    return [bar("wait", wait.createdAt, end), isOpen && deadline && h("i", { class: "deadline" })];
  }

  /** A hidden part of a node, such as an agent's model, is named after that node. */
  function nameOf({ node_id, label, tool }) {
    const owner = Object.hasOwn(graph.owners, node_id) && graph.nodes.find(({ id }) => id === graph.owners[node_id]);
    return owner ? `${owner.label || owner.id}: ${node_id.slice(owner.id.length + 1)}` : (tool ?? (label || node_id));
  }

  function row(job) {
    const { started } = job;
    const attributes = {
      type: "button",
      tabindex: -1,
      "data-status": job.status,
      "data-job": job.id,
      "data-call": job.call_id,
      title: job.error,
      onclick: () => job.node_id && select(job.node_id, job.id),
      onfocus: ({ target }) => makeTabStop(rows, target),
    };
    const bars = started && [
      bar("work", started, job.completed),
      job.waits.map((each) => waitBars(each, job)),
      job.restarts.map(({ since, at }) => bar("gap", since, at)),
    ];
    return h("button", attributes,
      icon(job.status),
      h("span", { class: "name" },
        h("b", {}, nameOf(job)),
        job.rounds.length && h("small", {}, `Round ${job.rounds.join(".")}`),
      ),
      h("span", { class: "track" }, bars),
      h("span", { class: "length" }, started && elapsed(started, job.completed)),
      h("span", { class: "note" }, noteOn(job)),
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
    const [{ offset: first, total }, listed] = [run.extent, run.jobs.length];
    const shownPauses = view.troubled ? [] : pauses.filter((pause) => isAmong(run, pause));
    const inOrder = (a, b) => began(a) - began(b) || a.id - b.id;
    showRows([...run.jobs, ...shownPauses.map(asJob)].sort(inOrder));
    if (!rows.querySelector('[tabindex="0"]')) makeTabStop(rows, rows.firstChild);
    const range = `${(first + 1).toLocaleString()}–${(first + listed).toLocaleString()} of `;
    tell(count, (listed < total ? range : "") + counted(total, "job"));
    tell(none, total ? "" : NO_JOBS[run.jobCount ? "troubled" : run.status === "pending" && !run.result?.metadata.awaits_place ? "queued" : "other"]);
    tools.update(run);
    if (isRevealed) mark();
    else reveal(chosen);
    tick();
  }

  /** Marks the row of the job that the page shows, and returns it. */
  function mark() {
    const id = run && jobOf(run, chosen)?.id;
    rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const found = [...rows.children].find((each) => each.dataset.job === id);
    found?.setAttribute("aria-current", true);
    return found;
  }

  /** Scrolls the rows, where `scrollIntoView` would scroll the page too. */
  function reveal(choice) {
    tools.select((chosen = choice));
    const found = mark();
    isRevealed = Boolean(found); // or else its row comes with a later page
    if (!found) return;
    makeTabStop(rows, found);
    const lowest = found.offsetTop + found.offsetHeight - rows.clientHeight;
    const nearest = Math.min(found.offsetTop, Math.max(rows.scrollTop, lowest));
    const isFar = Math.abs(nearest - rows.scrollTop) > rows.clientHeight;
    rows.scrollTop = isFar ? (found.offsetTop + lowest) / 2 : nearest;
  }

  const timer = setInterval(() => run?.finished || tick(), 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { element, update, select: reveal };
}

export function noteOn(job) {
  const [wait, restart] = [job.waits.at(-1), job.restarts.at(-1)];
  if (job.kept) return job.status === "failed" ? `Kept: ${job.error}` : "Kept";
  if (job.isSuspended) return "Runs after Resume";
  if (job.next_try) return ["Next try ", countdown(job.next_try)];
  if (job.status === "failed") return job.error ?? wordFor(job.status);
  if (restart && wait?.status !== "pending") return "Worker lost, ran again";
  if (wait) return waitInWords(wait);
  const retries = job.status === "completed" && job.retry_count ? ` on try ${job.retry_count + 1}` : "";
  return job.reason ?? wordFor(job.status) + retries;
}

/** Whether a pause falls among the jobs that are listed, which may be one page of many. */
function isAmong({ jobs, extent }, { from }) {
  const isAfterFirst = !extent.offset || jobs[0]?.completed <= from;
  const isBeforeLast = extent.offset + jobs.length === extent.total || from <= jobs.at(-1)?.completed;
  return isAfterFirst && isBeforeLast;
}

const times = (wait) => [wait.status, deadlineOf(wait)];

const asJob = ({ seq, from, to, reason }) => ({
  id: `pause-${seq}`,
  label: "Run paused",
  status: "paused",
  started: from,
  completed: to,
  waits: [],
  rounds: [],
  restarts: [],
  reason,
});
