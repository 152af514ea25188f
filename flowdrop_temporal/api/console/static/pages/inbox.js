// The prompts that wait for a person, oldest first. One that closes keeps its place until it is
// cleared away, so that no other prompt's button slides under the pointer.

import { get } from "../api.js";
import { h, keyed } from "../dom.js";
import { focusAround, focusHeading, hasFocus } from "../focus.js";
import { promptForm } from "../forms/prompt.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { alertBox, button, facts, notice, pageHead, runLink, tell } from "../parts.js";
import { countdown, moment } from "../time.js";

const SECONDS = 3;
const GONE = "It was answered elsewhere, has expired, or its run has ended.";

export function inboxPage({ may, signal }) {
  const [alert, count] = [alertBox(), h("span", { class: "muted", role: "status" })];
  const list = h("div", { class: "stack" });
  const none = notice("Nothing waits for an answer", "Prompts appear here as runs reach them.");
  const clear = button("Clear closed", clearClosed, { hidden: true });
  const showCards = keyed(list, promptCard, (each) => stringify([each.expiresAt, each.closed]), updateCard);
  const answered = new Map(); // a reply that was already in flight may still list these
  const prompts = new Map();
  let listed = new Set();
  none.hidden = true;

  const whyClosed = ({ id }) => answered.get(id) ?? (listed.has(id) ? "" : GONE);

  function show() {
    const all = [...prompts.values()].map((prompt) => ({ ...prompt, closed: whyClosed(prompt) }));
    const open = all.filter((prompt) => !prompt.closed).length;
    showCards(all);
    tell(count, all.length ? `${open} waiting` : "");
    [none.hidden, clear.hidden] = [all.length > 0, open === all.length];
  }

  function clearClosed() {
    for (const prompt of prompts.values()) if (whyClosed(prompt)) prompts.delete(prompt.id);
    focusHeading();
    show();
  }

  const about = (prompt) =>
    facts({
      Workflow: prompt.workflowId,
      Run: may("viewer", "operator") ? runLink(prompt.pipelineId) : prompt.pipelineId,
      Asked: moment(prompt.createdAt),
      Expires: prompt.expiresAt && (prompt.closed ? moment : countdown)(prompt.expiresAt),
    });

  function promptCard(prompt) {
    const onAnswered = (news) => {
      answered.set(prompt.id, news);
      show();
    };
    return h("article", { class: "card prompt", "aria-label": prompt.message, tabindex: -1 },
      h("fieldset", {}, promptForm(prompt, { may, onAnswered })),
      h("p", { class: "closed", role: "status" }),
      about(prompt),
    );
  }

  function updateCard(element, prompt) {
    const [form, closedNote, details] = element.children;
    if (prompt.closed && hasFocus(form)) focusAround(form);
    form.disabled = Boolean(prompt.closed);
    tell(closedNote, prompt.closed);
    details.replaceWith(about(prompt));
  }

  poll(async () => {
    try {
      const { data } = await get("interrupts", { signal });
      listed = new Set(data.map((prompt) => prompt.id));
      for (const prompt of data) if (!answered.has(prompt.id)) prompts.set(prompt.id, prompt);
      show();
      tell(alert);
    } catch (error) {
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  const tools = h("div", { class: "actions" }, count, clear);
  return h("div", { class: "narrow" }, pageHead("Inbox", tools), alert, none, list);
}
