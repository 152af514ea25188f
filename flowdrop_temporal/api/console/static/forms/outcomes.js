// Says what became of a prompt, and of the answer that was given to it in this browser.

import { caller } from "../api.js";
import { stringify } from "../json.js";
import { data } from "../parts.js";
import { moment } from "../time.js";
import { kindOf } from "../wait-kinds.js";
import { decidingVotes, hasPanel, namesOf, ownVote, votesOn } from "./votes.js";

const MOST_IN_A_LINE = 80;
const UNUSED = "Your answer was not used. ";
const STORED = "Stored. The verdict comes when a worker is back.";

const good = (...words) => ({ tone: "good", words });
const plain = (...words) => ({ tone: "plain", words });
const bad = (...words) => ({ tone: "bad", words });

/**
 * `words` and their `tone`, and maybe `more` to show. Undefined while the caller can answer.
 * `refusal` is the server's reason why they cannot. If it is for others to answer, that `isRefusal`.
 */
export function outcomeOf(prompt, mine, refusal, isOverdue) {
  const isStored = mine && !mine.isCounted && !mine.refusal;
  const hasVoted = hasPanel(prompt) && !mine?.refusal && ownVote(prompt);
  const tell = mine && !hasVoted ? (...words) => bad(UNUSED, words) : plain;
  if (prompt.status === "cancelled") return tell("It was withdrawn, as its run was cancelled or has ended.");

  const deciding = hasPanel(prompt) ? decidingVotes(prompt) : [];
  if (prompt.status === "resolved") {
    const isApproval = kindOf(prompt).isVotedOn && deciding.length;
    return isApproval ? decided(prompt, deciding, hasVoted, tell) : answered(prompt, mine, isStored);
  }
  if (prompt.status === "pending") {
    if (deciding.length) return hasVoted ? plain(STORED) : tell(`${namesOf(deciding)} decided first.`);
    if (isStored && !hasPanel(prompt)) return plain(STORED);
  }
  if (prompt.status === "expired" || isOverdue || mine?.refusal === "INTERRUPT_EXPIRED") {
    return tell("It expired on ", moment(prompt.expiresAt), ".");
  }
  // The server counts a stored vote as a worker would, so one that is listed needs no verdict.
  if (hasVoted) return good(`Your vote is recorded. It needs ${prompt.context.required - votesOn(prompt).length} more.`);
  return refusal ? { ...tell(refusal.error), isRefusal: refusal.error_code !== "ALREADY_ANSWERED" } : undefined;
}

function decided(prompt, deciding, hasVoted, tell) {
  const words = `${kindOf(prompt).said(prompt)} by ${namesOf(deciding)}.`;
  return hasVoted && prompt.responseData ? good(words) : tell(words);
}

function answered(prompt, mine, isStored) {
  const { resolvedBy, resolvedAt, responseData } = prompt;
  const said = kindOf(prompt).said(prompt);
  const isShort = said && said.length <= MOST_IN_A_LINE && !said.includes("\n");
  const [end, more] = isShort ? [`: ${said}`] : [".", data("The answer", said ?? responseData)];
  const isAsStored = isStored && resolvedBy === caller.name && stringify(responseData) === mine.value;
  if (mine?.isCounted || isAsStored) return { ...good(`Answered${end}`), more };
  const first = [`${resolvedBy ?? "Someone"} answered first, on `, moment(resolvedAt), end];
  return { ...(mine ? bad(UNUSED, first) : plain(first)), more };
}
