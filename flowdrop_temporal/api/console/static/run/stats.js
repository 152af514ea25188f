// The figures of the workflow's latest runs, which the graph shows in place of this run's statuses.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { button, tell } from "../parts.js";
import { duration } from "../time.js";
import { counted } from "./erase.js";

const inWords = (seconds) => duration(seconds * 1000);

/** `show` is given a function from a node's id to its look, or nothing to show the run again. */
export function statsSwitch(workflowId, signal, show) {
  const note = h("span", { class: "muted", role: "status" });
  const toggle = button("Statistics", press, { "aria-pressed": "false" });
  const isOn = () => toggle.ariaPressed === "true";

  async function press() {
    toggle.ariaPressed = !isOn();
    tell(note, isOn() ? "Reading…" : "");
    if (!isOn()) return show();
    try {
      const { data } = await get(path`workflows/${workflowId}/stats`, { signal });
      if (!isOn()) return;
      const cut = data.truncated ? " Others were left unread." : "";
      tell(note, `Median and 95th percentile over ${counted(data.runs, "ended run")}.${cut}`);
      show(looks(new Map(Object.entries(data.nodes))));
    } catch (error) {
      toggle.ariaPressed = false;
      tell(note, error.message);
    }
  }

  return h("div", { class: "stats" }, note, toggle);
}

function looks(nodes) {
  const slowest = Math.max(0.001, ...[...nodes.values()].map((each) => each.p95_seconds));
  return (id) => {
    if (!nodes.has(id)) return { kind: "none", heat: 0, lines: ["No jobs"] };
    const { jobs, failures, median_seconds, p95_seconds } = nodes.get(id);
    const lines = [
      `${inWords(median_seconds)} · ${inWords(p95_seconds)}`,
      failures ? `${failures.toLocaleString()} of ${counted(jobs, "job")} failed` : counted(jobs, "job"),
    ];
    return { kind: failures ? "failing" : "timed", heat: p95_seconds / slowest, lines };
  };
}
