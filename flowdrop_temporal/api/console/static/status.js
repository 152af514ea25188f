// Each status of a run or a job has a word and a shape, as well as a colour.

import { h, svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const STATUSES = {
  unknown: ["Not known yet", "M3.5 8h0M8 8h0M12.5 8h0"],
  idle: ["Not started", RING],
  pending: ["Queued", `${RING}M5.5 8h0M8 8h0M10.5 8h0`],
  running: ["Running", "M8 1.75a6.25 6.25 0 1 1-6.25 6.25"],
  calling: ["Making calls", "M2.5 5.5h10l-2.5-2.5M13.5 10.5h-10l2.5 2.5"],
  retrying: ["Waits to retry", "M13.5 8a5.5 5.5 0 1 1-1.9-4.15M12.25 1.5v3h-3"],
  waiting: ["Waiting", `${RING}M8 4.75V8l2.25 1.5`],
  paused: ["Paused", `${RING}M6.5 5.75v4.5M9.5 5.75v4.5`],
  held: ["Held", "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h0"],
  completed: ["Completed", `${RING}M5.25 8.25l2 2l3.5-4`],
  failed: ["Failed", `${RING}M5.75 5.75l4.5 4.5M10.25 5.75l-4.5 4.5`],
  cancelled: ["Cancelled", `${RING}M3.6 12.4l8.8-8.8`],
  skipped: ["Skipped", "M3.5 4l4 4l-4 4M8.5 4l4 4l-4 4"],
};

/** What needs a look while a run goes on, and then the other statuses that a node can have. */
export const URGENT = ["held", "failed", "retrying", "waiting", "running", "calling"];
const CALM = ["pending", "completed", "cancelled", "skipped", "idle", "unknown"];
export const BY_URGENCY = [...URGENT, ...CALM];

export const wordFor = (status) => STATUSES[status][0];

export const icon = (status) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true, "data-status": status },
    svg("path", { d: STATUSES[status][1] }),
  );

export const badge = (status) =>
  h("span", { class: "badge", "data-status": status }, icon(status), wordFor(status));

/** The API says `paused` of any run that is not moving, and `paused_by` says why. */
export const runStatus = ({ status, paused_by }) =>
  ({ interrupt: "waiting", hold: "held" })[paused_by] ?? status;

export const isOver = (status) => ["completed", "failed", "cancelled"].includes(status);
