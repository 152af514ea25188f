// What a run waits for while its workflow's concurrency has no place for it.

import { get, path } from "../api.js";
import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { card, facts, runLink } from "../parts.js";

const SECONDS = 10;
const RUNS_SHOWN = 3;

export const keyInWords = ({ key, value }) => (key ? `${key} = ${value || "(none)"}` : "The whole workflow");

export const someRuns = (ids) =>
  ids.length > 0 &&
  h("span", { class: "links" },
    ids.slice(0, RUNS_SHOWN).map(runLink),
    ids.length > RUNS_SHOWN && `and ${(ids.length - RUNS_SHOWN).toLocaleString()} more`,
  );

export function placePart({ id, signal }) {
  const element = h("div", { class: "stack" });
  const show = keyed(element, waitCard, stringify);
  let isWaiting = false;

  const read = poll(async () => {
    if (!isWaiting) return;
    const reply = await get(path`pipeline/${id}/limit`, { signal }).catch(() => {});
    if (isWaiting && reply?.data) show([{ id, ...reply.data }]);
    return SECONDS;
  }, signal);

  function update(run) {
    const was = isWaiting;
    isWaiting = Boolean(run.result?.metadata.awaits_place);
    if (!isWaiting) show([]);
    if (isWaiting && !was) read();
  }

  return { element, update };
}

const waitCard = (limit) =>
  card("Waits for a place",
    facts({
      Key: keyInWords(limit),
      Taken: `${limit.holders.length} of ${limit.limit}`,
      "Held by": someRuns(limit.holders),
      Waiting: h("a", { href: "#/limits" }, limit.waiting.toLocaleString()),
    }),
  );
