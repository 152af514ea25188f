// What a run waits for now. A prompt can be answered here, as in the inbox.

import { path, post } from "../api.js";
import { fill, h, keyed } from "../dom.js";
import { form, submit } from "../forms/form.js";
import { promptPart } from "../forms/prompt.js";
import { stringify } from "../json.js";
import { button, facts, runLink, toast } from "../parts.js";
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

export function waitsPart({ graph, may, signal, refresh }) {
  const labels = new Map(graph.nodes.map((node) => [node.id, node.label || node.id]));
  const element = h("div", { class: "stack waits" });
  const prompts = new WeakMap(); // by their card
  const showCards = keyed(element, waitCard, (wait) => stringify(wait), updateCard);

  /** The card goes when its prompt closes, so a toast says what became of it. */
  function onChange(prompt, outcome) {
    if (!outcome || prompt.status === "pending") return;
    toast(outcome.words);
    refresh();
  }

  function updateCard(card, wait) {
    prompts.get(card)?.update(wait);
    card.lastChild.replaceWith(about(wait));
  }

  /** A prompt has its own form. A run cannot go on without its wait, so this cancels the run. */
  function canceller(wait) {
    if (!kindOf(wait).isCancellable || !may("operator")) return undefined;
    const dialog = h("dialog", { "aria-label": "Cancel this wait?" });
    async function send() {
      toast((await post(path`interrupts/${wait.id}/cancel`, {})).message);
      dialog.close();
      refresh();
    }
    const warning = h("p", { class: "muted" }, "The run is cancelled with it, and so are its other waits.");
    const choices = () => [submit("Cancel the run", { class: "danger" }), button("Go back", () => dialog.close())];
    const ask = () => fill(dialog, h("h2", {}, "Cancel this wait?"), form([warning], choices(), send)).showModal();
    return h("div", { class: "actions" }, button("Cancel this wait", ask), dialog);
  }

  function waitCard(wait) {
    const { awaited, status } = kindOf(wait);
    const title = `${labels.get(wait.nodeId)} waits for ${awaited}`;
    const prompt = isPrompt(wait) ? promptPart(wait, { may, signal, onChange }) : undefined;
    const body = prompt?.element ?? (wait.message && h("p", { class: "question" }, wait.message));
    const attributes = { class: "card", "aria-label": title, "data-status": status, tabindex: -1 };
    const card = h("article", attributes, h("h2", {}, icon(status), title), body, canceller(wait), about(wait));
    prompts.set(card, prompt);
    prompt?.update(wait);
    return card;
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
