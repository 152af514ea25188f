// A run's outcome: why it is paused or has ended, its outputs and its replies.

import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { card, data } from "../parts.js";
import { isOver } from "../status.js";

export function outcomePart({ graph }) {
  const element = h("div", { class: "stack" });
  const showCards = keyed(element, outcomeCard, stringify);

  function update({ status, result: { outputs, replies, metadata } }) {
    const { error, reason, warnings, max_iterations: most, omitted } = metadata;
    const culprit = graph.nodes.find((node) => node.id === error?.node_id);
    const where = culprit ? ` in ${culprit.label || culprit.id}` : "";
    const parts = Object.entries({
      [`Error${where}`]: error?.message ?? (most && `A loop went past its limit of ${most} rounds.`),
      [status === "paused" ? "Reason for the pause" : "Reason"]: reason,
      Outputs: Object.keys(outputs).length && outputs,
      Replies: replies.length === 1 ? replies[0] : replies.length && replies,
      Warnings: warnings?.join("\n"),
      "Too large to show": omitted?.filter((name) => !name.startsWith("results")).join(", "),
    }).filter(([, value]) => value);
    const title = isOver(status) ? "Result" : "So far";
    showCards(parts.length ? [{ id: "outcome", title, parts }] : []);
  }
  return { element, update };
}

function outcomeCard({ title, parts }) {
  const part = ([name, value]) =>
    h("div", { class: name.startsWith("Error") && "error" }, data(name, value));
  return card(title, parts.map(part));
}
