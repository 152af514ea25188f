// One prompt: its question, its form while it is open, and what became of it.

import { get, path, post, serverTime } from "../api.js";
import { fill, h } from "../dom.js";
import { focusAround, hasFocus } from "../focus.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { formOf } from "../wait-kinds.js";
import { draftOf, keepDraft } from "./drafts.js";
import { form, submit } from "./form.js";
import { placed } from "./mistakes.js";
import { outcomeOf } from "./outcomes.js";

const SECONDS = 2;

/** The answers that no worker has judged yet, by their prompt's id. They outlast a reload. */
export const storedAnswers = () => draftOf("stored answers").get() ?? {};

function keepStored(id, answer) {
  const { [id]: old, ...others } = storedAnswers();
  if (answer || old) draftOf("stored answers").set({ ...others, [id]: answer });
}

/**
 * `onChange` is given the prompt and its outcome, which is undefined while it can be answered.
 * `update` takes the prompt as someone else has read it, and `watch` makes the part read it itself.
 */
export function promptPart(prompt, { may, signal, onChange }) {
  const { id } = prompt;
  const fields = formOf(prompt);
  const draft = draftOf(`prompt ${id}`);
  const [asking, news, more] = [ask(), h("p", { class: "closed", role: "status" }), h("div", { class: "said" })];
  let mine = storedAnswers()[id]; // `value` as JSON, and whether it `isCounted`, or else its `refusal`
  let outcome, shown, isWatched;

  function ask() {
    if (!may("approver")) {
      const why = h("small", {}, "Answering needs the role approver.");
      return h("fieldset", { disabled: true }, fields.element, why);
    }
    const element = form(fields.element, fields.buttons ?? submit("Send"), send);
    keepDraft(element, draft);
    return element;
  }

  async function send(pressed) {
    const value = fields.read(pressed);
    if (value === undefined) throw new Error("There is no answer to send yet.");
    const answer = { value: stringify(value) };
    try {
      const { data, status } = await post(path`interrupts/${id}`, { value });
      mine = { ...answer, isCounted: status === 200 };
      if (!mine.isCounted) keepStored(id, mine);
      update(data);
    } catch (error) {
      if (error.status !== 409) throw placed(error, fields);
      mine = { ...answer, refusal: error.code };
      update((await get(path`interrupts/${id}`)).data);
    }
    watch();
  }

  function update(latest) {
    if (prompt.status === "pending") prompt = latest; // a reply that was in flight may be older
    const isOverdue = Date.parse(prompt.expiresAt) < serverTime;
    const version = stringify([prompt, mine, isOverdue]);
    if (version === shown) return;
    [shown, outcome] = [version, outcomeOf(prompt, mine, isOverdue)];
    onChange(prompt, outcome);
    if (outcome && hasFocus(asking)) focusAround(asking);
    asking.hidden = Boolean(outcome);
    fill(news, outcome?.words).dataset.tone = outcome?.tone ?? "";
    fill(more, outcome?.more);
    if (prompt.status === "pending") return;
    draft.forget();
    keepStored(id, undefined);
  }

  function watch() {
    if (isWatched) return;
    isWatched = true;
    poll(async () => {
      if (prompt.status !== "pending") return;
      await get(path`interrupts/${id}`, { signal }).then(
        ({ data }) => update(data),
        (error) => error.status === 404 && update({ ...prompt, status: "cancelled" }),
      );
      return SECONDS;
    }, signal);
  }

  if (mine) watch();
  const question = h("p", { class: "question" }, prompt.message);
  return { element: h("div", { class: "asked" }, question, fields.details, asking, news, more), update, watch };
}
