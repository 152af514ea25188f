// Moments and durations in words. Those that depend on the present tick by themselves.

import { h } from "./dom.js";

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TICKING = {
  since: (at) => duration(Math.max(1000, Date.now() - at), 0),
  until: (at) => (at - Date.now() >= 1000 ? `in ${duration(at - Date.now(), 0)}` : "now"),
};

export function duration(milliseconds, digits = 1) {
  if (milliseconds < 1) return "<1 ms";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const seconds = milliseconds / 1000;
  if (seconds < 10) return `${seconds.toFixed(digits)} s`;
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [lesser, step] = []] = UNITS.slice(index);
  const rest = lesser && Math.floor((seconds % size) / step);
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${lesser}` : ""}`;
}

export const moment = (iso) => h("time", { datetime: iso, title: iso }, CLOCK.format(new Date(iso)));

/** From `start` to `end`, or to the present if there is no end yet. */
export const elapsed = (start, end) =>
  end ? duration(Date.parse(end) - Date.parse(start)) : ticking("since", start);

export const countdown = (iso) => ticking("until", iso);

function ticking(kind, iso) {
  const attributes = { datetime: iso, title: CLOCK.format(new Date(iso)), "data-ticks": kind };
  return h("time", attributes, TICKING[kind](Date.parse(iso)));
}

setInterval(() => {
  for (const each of document.querySelectorAll("[data-ticks]")) {
    const text = TICKING[each.dataset.ticks](Date.parse(each.dateTime));
    if (each.textContent !== text) each.textContent = text;
  }
}, 1000);
