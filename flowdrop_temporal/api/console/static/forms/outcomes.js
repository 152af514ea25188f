// Says what became of a prompt, and of the answer that was given to it in this browser.

import { caller } from "../api.js";
import { stringify } from "../json.js";
import { data } from "../parts.js";
import { moment } from "../time.js";
import { kindOf } from "../wait-kinds.js";

const MOST_IN_A_LINE = 80;

const good = (...words) => ({ tone: "good", words });
const plain = (...words) => ({ tone: "plain", words });
const bad = (...words) => ({ tone: "bad", words });

/** `words` and their `tone`, and maybe `more` to show. Undefined while the prompt can be answered. */
export function outcomeOf(prompt, mine, isOverdue) {
  const isStored = mine && !mine.isCounted && !mine.refusal;
  if (prompt.status === "resolved") return answered(prompt, mine, isStored);
  if (prompt.status === "pending" && isStored) return plain("Stored. The verdict comes when a worker is back.");
  const tell = mine ? (...words) => bad("Your answer was not used. ", words) : plain;
  if (prompt.status === "cancelled") return tell("It was withdrawn, as its run was cancelled or has ended.");
  if (prompt.status === "expired" || isOverdue || mine?.refusal === "INTERRUPT_EXPIRED") {
    return tell("It expired on ", moment(prompt.expiresAt), ".");
  }
}

function answered(prompt, mine, isStored) {
  const { resolvedBy, resolvedAt, responseData } = prompt;
  const said = kindOf(prompt).said(prompt);
  const isShort = said && said.length <= MOST_IN_A_LINE && !said.includes("\n");
  const [end, more] = isShort ? [`: ${said}`] : [".", data("The answer", said ?? responseData)];
  const isMine = mine?.isCounted || (isStored && resolvedBy === caller.name && stringify(responseData) === mine.value);
  if (isMine) return { ...good(`Answered${end}`), more };
  const first = [`${resolvedBy ?? "Someone"} answered first, on `, moment(resolvedAt), end];
  return { ...(mine ? bad("Your answer was not used. ", first) : plain(first)), more };
}
