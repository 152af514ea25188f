// The prompts that wait for a person, oldest first. One that closes keeps its place until it is
// cleared away, so that no other prompt's button slides under the pointer.

import { get, path } from "../api.js";
import { h, style } from "../dom.js";
import { focusHeading } from "../focus.js";
import { promptPart, storedAnswers } from "../forms/prompt.js";
import { hasPanel } from "../forms/votes.js";
import { poll } from "../live.js";
import { alertBox, button, facts, notice, pageHead, runLink, tell } from "../parts.js";
import { countdown, moment } from "../time.js";
import { isPrompt } from "../wait-kinds.js";

const SECONDS = 3;
const PAGE = 100;
const NOT_YOURS = { error: "It waits for other people." };

export function inboxPage({ query, may, signal }) {
  const seesRuns = may("viewer", "operator");
  const isAll = seesRuns && query.has("all");
  const [alert, count] = [alertBox(), h("span", { class: "muted", role: "status" })];
  const list = h("div", { class: "stack" });
  const none = notice("Nothing waits for an answer", "Prompts appear here as runs reach them.");
  const clear = button("Clear closed", clearClosed, { hidden: true });
  const cards = new Map();
  const cleared = new Set(); // a reply that was already in flight may still list these
  const more = button("Show more", showMore, { hidden: true });
  let [wanted, unlisted] = [PAGE, 0];
  none.hidden = true;

  function showMore() {
    wanted += PAGE;
    refresh();
  }

  /** The oldest `wanted` prompts, and how many there are in all. */
  async function oldest(filter) {
    const data = [];
    for (;;) {
      const reply = await get(`interrupts?${filter}limit=${PAGE}&offset=${data.length}`, { signal });
      data.push(...reply.data);
      if (!reply.pagination.has_more || data.length >= wanted) return { data, total: reply.pagination.total };
    }
  }

  function tally() {
    const open = [...cards.values()].filter((card) => !card.isClosed()).length;
    tell(count, cards.size ? `${open + unlisted} waiting` : "");
    more.hidden = !unlisted;
    [none.hidden, clear.hidden] = [cards.size > 0, open === cards.size];
  }

  function clearClosed() {
    for (const [id, card] of cards) {
      if (!card.isClosed()) continue;
      card.remove();
      cards.delete(id);
      cleared.add(id);
    }
    focusHeading();
    tally();
  }

  function show(prompt, refusal) {
    if (cleared.has(prompt.id)) return;
    if (!cards.has(prompt.id)) {
      cards.set(prompt.id, promptCard(prompt, { may, signal, onClosed: tally, isListed: true }));
      list.append(cards.get(prompt.id).element);
    }
    cards.get(prompt.id).update(prompt, refusal);
  }

  // An answer that was stored on an earlier visit gets its verdict, though its prompt has closed.
  for (const id of Object.keys(storedAnswers())) {
    get(path`interrupts/${id}`, { signal }).then(({ data }) => show(data), () => {});
  }

  const refresh = poll(async () => {
    try {
      // In this order, so that a prompt that opens between the two is not taken for someone else's.
      const all = isAll && (await oldest("all=true&"));
      const mine = await oldest("");
      const [own, { data, total }] = [new Set(mine.data.map((prompt) => prompt.id)), all || mine];
      for (const prompt of data) show(prompt, hasPanel(prompt) && !own.has(prompt.id) ? NOT_YOURS : null);
      const listed = new Set(data.map((prompt) => prompt.id));
      unlisted = total - data.length;
      for (const [id, card] of cards) if (!listed.has(id)) card.watch();
      tally();
      tell(alert);
    } catch (error) {
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  const other = h("a", { class: "button", href: isAll ? "#/inbox" : "#/inbox?all" }, isAll ? "Show mine" : "Show everyone's");
  const tools = h("div", { class: "actions" }, count, clear, seesRuns && other);
  return h("div", { class: "narrow" }, pageHead("Inbox", tools), alert, none, list, h("div", { class: "pager" }, more));
}

/** One prompt, open or closed. A notice links to this page. */
export async function promptPage({ id, may, signal }) {
  const { data: prompt, refusal } = await get(path`interrupts/${id}`, { signal }).catch((error) => {
    throw error.status === 404 ? new Error("There is no such prompt. It may have closed long ago.") : error;
  });
  if (!isPrompt(prompt)) throw new Error("This does not wait for a person.");
  const card = promptCard(prompt, { may, signal, keepsHeight: false });
  card.update(prompt, refusal);
  card.watch();
  return h("div", { class: "narrow" }, pageHead("Prompt", h("a", { href: "#/inbox" }, "All prompts")), card.element);
}

function promptCard(first, { may, signal, onClosed, isListed, keepsHeight = true }) {
  const shown = new AbortController();
  const part = promptPart(first, { may, signal: AbortSignal.any([signal, shown.signal]), onChange, isListed });
  const element = h("article", { class: "card prompt", "aria-label": first.message, tabindex: -1 }, part.element, h("dl"));
  let isClosed = false;

  function onChange(prompt, outcome) {
    // What only waits for other people has not closed, and can open to this person by escalation.
    const isDone = Boolean(outcome) && !outcome.isRefusal;
    const isClosing = outcome && !isClosed && element.lastChild.hasChildNodes();
    if (isClosing && keepsHeight) style(element, { "min-height": `${element.getBoundingClientRect().height}px` });
    isClosed = isDone;
    const isOpen = prompt.status === "pending";
    const about = facts({
      Workflow: prompt.workflowId,
      Run: may("viewer", "operator") ? runLink(prompt.pipelineId) : prompt.pipelineId,
      Asked: moment(prompt.createdAt),
      [isOpen ? "Expires" : "Deadline"]: prompt.expiresAt && (isOpen ? countdown : moment)(prompt.expiresAt),
    });
    element.lastChild.replaceWith(about);
    if (isClosed) onClosed?.();
  }

  function remove() {
    shown.abort();
    element.remove();
  }
  return { ...part, element, remove, isClosed: () => isClosed };
}
