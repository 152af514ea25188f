// What a run waits for now. A prompt can be answered here, as in the inbox.

import { h, keyed } from "../dom.js";
import { isPrompt, promptForm } from "../forms/prompt.js";
import { facts, runLink, toast } from "../parts.js";
import { icon } from "../status.js";
import { countdown, moment } from "../time.js";

const AWAITED = {
  external_call: "a callback",
  event: "an event",
  timer: "its time",
  hold: "a retry",
  temporal_activity: "an activity",
};

export const deadlineOf = (wait) => wait.expiresAt ?? wait.scheduledAt;

const awaited = (wait) => (isPrompt(wait) ? "a person" : (AWAITED[wait.type] ?? "a workflow"));

export function waitInWords(wait) {
  if (wait.status === "pending") {
    const deadline = deadlineOf(wait);
    if (!deadline) return `Waits for ${awaited(wait)}`;
    return [wait.expiresAt ? "Expires " : "Due ", countdown(deadline)];
  }
  if (wait.status !== "resolved") return `Wait ${wait.status}`;
  const verb = wait.type === "hold" ? "Retried" : "Answered";
  return wait.resolvedBy ? `${verb} by ${wait.resolvedBy}` : `Waited for ${awaited(wait)}`;
}

export function waitsPart({ graph, may, refresh }) {
  const labels = new Map(graph.nodes.map((node) => [node.id, node.label || node.id]));
  const element = h("div", { class: "stack waits" });
  const showCards = keyed(element, waitCard, deadlineOf, (shown, wait) =>
    shown.lastChild.replaceWith(about(wait)),
  );

  function onAnswered(news) {
    toast(news);
    refresh();
  }

  function waitCard(wait) {
    const status = wait.type === "hold" ? "held" : "waiting";
    const title = `${labels.get(wait.nodeId)} waits for ${awaited(wait)}`;
    const body = isPrompt(wait)
      ? promptForm(wait, { may, onAnswered })
      : wait.message && h("p", { class: "question" }, wait.message);
    const attributes = { class: "card", "aria-label": title, "data-status": status, tabindex: -1 };
    return h("article", attributes, h("h2", {}, icon(status), title), body, about(wait));
  }

  const needsSomeone = (wait) => isPrompt(wait) || wait.type === "hold";
  const update = ({ waits }) => showCards(waits.toSorted((a, b) => needsSomeone(b) - needsSomeone(a)));
  return { element, update };
}

function about(wait) {
  const deadline = deadlineOf(wait);
  const when = deadline && [countdown(deadline), h("small", {}, moment(deadline))];
  return facts({
    [wait.expiresAt ? "Expires" : "Due"]: when,
    Key: wait.type === "event" && wait.context.key,
    Run: wait.targetPipelineId && runLink(wait.targetPipelineId),
  });
}
