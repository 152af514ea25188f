// The prompts that wait for a person, oldest first.

import { get } from "../api.js";
import { h, keyed } from "../dom.js";
import { promptForm } from "../forms/prompt.js";
import { poll } from "../live.js";
import { alertBox, facts, pageHead, runLink, tell } from "../parts.js";
import { countdown, moment } from "../time.js";

const SECONDS = 3;

export function inboxPage({ may, signal }) {
  const [alert, count] = [alertBox(), h("p", { class: "muted", role: "status" })];
  const list = h("div", { class: "stack" });
  const showCards = keyed(list, promptCard, (prompt) => prompt.expiresAt);
  const answered = new Set(); // a list that was on its way may still have them
  let prompts = [];

  function show() {
    const open = prompts.filter((prompt) => !answered.has(prompt.id));
    showCards(open);
    tell(count, open.length ? `${open.length} waiting` : "Nothing waits for an answer.");
  }

  function promptCard(prompt) {
    const onAnswered = () => {
      answered.add(prompt.id);
      show();
    };
    const about = facts({
      Workflow: prompt.workflowId,
      Run: may("viewer", "operator") ? runLink(prompt.pipelineId) : prompt.pipelineId,
      Asked: moment(prompt.createdAt),
      Expires: prompt.expiresAt && countdown(prompt.expiresAt),
    });
    const attributes = { class: "card prompt", "aria-label": prompt.message };
    return h("article", attributes, h("div", {}, promptForm(prompt, { may, onAnswered })), about);
  }

  poll(async () => {
    try {
      prompts = (await get("interrupts", { signal })).data;
      show();
      tell(alert);
    } catch (error) {
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  return h("div", { class: "narrow" }, pageHead("Inbox", count), alert, list);
}
