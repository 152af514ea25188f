// One prompt: its question, its form while it is open, and what became of it.

import { get, path, post, serverTime } from "../api.js";
import { fill, h } from "../dom.js";
import { focusAround, hasFocus } from "../focus.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { formOf } from "../wait-kinds.js";
import { draftOf, keepDraft } from "./drafts.js";
import { field } from "./fields.js";
import { form, submit } from "./form.js";
import { placed } from "./mistakes.js";
import { outcomeOf } from "./outcomes.js";
import { decidingVotes, hasPanel, ownVote, votesOn, votesView } from "./votes.js";

const SECONDS = 2;
const NOT_ASKED = ["NOT_ASSIGNED", "SELF_APPROVAL"];
const COMMENT = { type: "string", format: "multiline", maxLength: 2000 }; // so Enter casts no vote

/** The answers that no worker has judged yet, by their prompt's id. They outlast a reload. */
export const storedAnswers = () => draftOf("stored answers").get() ?? {};

function keepStored(id, answer) {
  const { [id]: old, ...others } = storedAnswers();
  if (answer || old) draftOf("stored answers").set({ ...others, [id]: answer });
}

/**
 * `onChange` is given the prompt and its outcome, which is undefined while it can be answered.
 * `update` takes the prompt as someone else has read it, and `watch` makes the part read it itself.
 * With `isListed`, the caller's inbox says whether they may answer, so the part need not ask.
 */
export function promptPart(prompt, { may, signal, onChange, isListed }) {
  const { id } = prompt;
  const fields = formOf(prompt);
  const comment = hasPanel(prompt) ? field("Comment", COMMENT) : undefined;
  const votes = h("div", { class: "votes" });
  const draft = draftOf(`prompt ${id}`);
  const [asking, news, more] = [ask(), h("p", { class: "closed", role: "status" }), h("div", { class: "said" })];
  let mine = storedAnswers()[id]; // `value` as JSON, and whether it `isCounted`, or else its `refusal`
  let refusal, outcome, shown, isWatched;

  function ask() {
    if (!may("approver")) {
      const why = h("small", {}, "Answering needs the role approver.");
      return h("fieldset", { disabled: true }, fields.element, why);
    }
    const element = form([fields.element, comment?.element], fields.buttons ?? submit("Send"), send);
    keepDraft(element, draft);
    return element;
  }

  async function send(pressed) {
    const value = fields.read(pressed);
    if (value === undefined) throw new Error("There is no answer to send yet.");
    const answer = { value: stringify(value) };
    try {
      const { data, status } = await post(path`interrupts/${id}`, { value, comment: comment?.read() });
      mine = { ...answer, isCounted: status === 200 };
      if (!mine.isCounted) keepStored(id, mine);
      update(data);
    } catch (error) {
      if (error.status !== 409 && !NOT_ASKED.includes(error.code)) throw placed(error, fields);
      if (error.status === 409) mine = { ...answer, refusal: error.code };
      await read();
    }
    watch();
  }

  async function read() {
    const reply = await get(path`interrupts/${id}`, { signal });
    update(reply.data, reply.refusal ?? null);
  }

  /** `why` is the reason that the caller cannot answer, null if they can, and left out if unknown. */
  function update(latest, why = refusal) {
    // A reply that was in flight may be older than what is shown.
    const isOlder = latest.status === "pending" && votesOn(latest).length < votesOn(prompt).length;
    if (prompt.status === "pending" && !isOlder) [prompt, refusal] = [latest, may("approver") ? why : null];
    const isOverdue = Date.parse(prompt.expiresAt) < serverTime;
    const version = stringify([prompt, mine, refusal, isOverdue]);
    if (version === shown) return;
    [shown, outcome] = [version, outcomeOf(prompt, mine, refusal, isOverdue)];
    onChange(prompt, outcome);
    if (outcome && hasFocus(asking)) focusAround(asking);
    asking.hidden = Boolean(outcome);
    fill(news, outcome?.words).dataset.tone = outcome?.tone ?? "";
    fill(more, outcome?.more);
    fill(votes, votesView(prompt));
    const waitsForOthers = hasPanel(prompt) && ownVote(prompt) && !decidingVotes(prompt).length;
    if (prompt.status === "pending" && !waitsForOthers) return;
    draft.forget();
    keepStored(id, undefined);
  }

  function watch() {
    if (isWatched) return;
    isWatched = true;
    poll(async () => {
      if (prompt.status !== "pending") return;
      await read().catch((error) => error.status === 404 && update({ ...prompt, status: "cancelled" }));
      return SECONDS;
    }, signal);
  }

  if (mine || (hasPanel(prompt) && !isListed)) watch();
  const question = h("p", { class: "question" }, prompt.message);
  return { element: h("div", { class: "asked" }, question, fields.details, votes, asking, news, more), update, watch };
}
