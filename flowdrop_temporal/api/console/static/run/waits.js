// What a run waits for now. A prompt can be answered here, as in the inbox.

import { h, keyed } from "../dom.js";
import { promptForm } from "../forms/prompt.js";
import { facts, runLink, toast } from "../parts.js";
import { icon } from "../status.js";
import { countdown, moment } from "../time.js";
import { isHold, isPrompt, kindOf } from "../wait-kinds.js";

export const deadlineOf = (wait) => wait.expiresAt ?? wait.scheduledAt;

export function waitInWords(wait) {
  const { awaited, verb } = kindOf(wait);
  if (wait.status === "pending") {
    const deadline = deadlineOf(wait);
    if (!deadline) return `Waits for ${awaited}`;
    return [wait.expiresAt ? "Expires " : "Due ", countdown(deadline)];
  }
  if (wait.status !== "resolved") return `Wait ${wait.status}`;
  return wait.resolvedBy ? `${verb} by ${wait.resolvedBy}` : `Waited for ${awaited}`;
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
    const { awaited, status } = kindOf(wait);
    const title = `${labels.get(wait.nodeId)} waits for ${awaited}`;
    const body = isPrompt(wait)
      ? promptForm(wait, { may, onAnswered })
      : wait.message && h("p", { class: "question" }, wait.message);
    const attributes = { class: "card", "aria-label": title, "data-status": status, tabindex: -1 };
    return h("article", attributes, h("h2", {}, icon(status), title), body, about(wait));
  }

  const needsSomeone = (wait) => isPrompt(wait) || isHold(wait);
  const update = ({ waits }) => showCards(waits.toSorted((a, b) => needsSomeone(b) - needsSomeone(a)));
  return { element, update };
}

function about(wait) {
  const deadline = deadlineOf(wait);
  const when = deadline && [countdown(deadline), h("small", {}, moment(deadline))];
  return facts({
    [wait.expiresAt ? "Expires" : "Due"]: when,
    ...kindOf(wait).facts(wait),
    Run: wait.targetPipelineId && runLink(wait.targetPipelineId),
  });
}
