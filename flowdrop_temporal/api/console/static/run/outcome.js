// What a run has to say for itself: why it rests or ended, its outputs and its replies.

import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { card, data } from "../parts.js";

export function outcomePart() {
  const element = h("div", { class: "stack" });
  const showCards = keyed(element, outcomeCard, stringify);

  function update({ result: { outputs, replies, metadata } }) {
    const { error, reason, warnings, max_iterations: most, omitted } = metadata;
    const parts = Object.entries({
      Error: error?.message ?? (most && `A loop went past its limit of ${most} rounds.`),
      Reason: reason,
      Outputs: Object.keys(outputs).length && outputs,
      Replies: replies.length === 1 ? replies[0] : replies.length && replies,
      Warnings: warnings?.join("\n"),
      "Too large to show": omitted?.filter((name) => !name.startsWith("results")).join(", "),
    }).filter(([, value]) => value);
    showCards(parts.length ? [{ id: "outcome", parts }] : []);
  }
  return { element, update };
}

function outcomeCard({ parts }) {
  const part = ([name, value]) => h("div", { class: name === "Error" && "error" }, data(name, value));
  return card("Result", parts.map(part));
}
