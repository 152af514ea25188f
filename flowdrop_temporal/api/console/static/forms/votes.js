// Whom a prompt asks, and how they have voted so far.

import { caller } from "../api.js";
import { h } from "../dom.js";
import { moment } from "../time.js";
import { kindOf } from "../wait-kinds.js";

const [ALL_OF, ANY_OF] = ["conjunction", "disjunction"].map((type) => new Intl.ListFormat("en-GB", { type }));

/** Whether the prompt names its approvers or counts votes. Otherwise the first answer wins. */
export const hasPanel = (prompt) => Array.isArray(prompt.context?.approvers);

export const votesOn = (prompt) => prompt.context?.decisions ?? [];

/** Two people may share a name. A record has `identity` only where that is not the name. */
const identityOf = (person) => person.identity ?? person.by ?? person.name ?? null;

export const ownVote = (prompt) => votesOn(prompt).find((vote) => identityOf(vote) === identityOf(caller));

/** The votes that have decided: the one no, or else all that were needed. */
export function decidingVotes(prompt) {
  const votes = votesOn(prompt);
  const no = votes.filter((vote) => vote.approved === false);
  return no.length || votes.length < prompt.context.required ? no : votes;
}

const nameOf = (vote) => vote.by ?? "Someone";

export const namesOf = (votes) => ALL_OF.format(votes.map(nameOf));

export function votesView(prompt) {
  const votes = votesOn(prompt);
  const { required = 1 } = prompt.context ?? {};
  const yeses = votes.filter((vote) => vote.approved).length;
  return [
    (required > 1 || votes.length > 0) && h("h3", {}, required > 1 ? `${yeses} of ${required} approvals` : "On record"),
    votes.length > 0 && h("ol", { "aria-label": "Votes" }, votes.map((vote) => voteRow(prompt, vote))),
    hasPanel(prompt) && prompt.status === "pending" && h("p", { class: "muted" }, whoIsAsked(prompt)),
  ];
}

function voteRow(prompt, vote) {
  const said = vote.approved === null ? "Answered" : kindOf(prompt).said({ ...prompt, responseData: vote.approved });
  // Only the API checks who a person is. Elsewhere the name is as its sender gave it.
  const way = vote.via !== "api" && `, via ${vote.via}`;
  return h("li", { "data-approved": String(vote.approved) },
    h("p", {}, h("bdi", { title: vote.identity }, nameOf(vote)), ": ", h("strong", {}, said)),
    vote.comment && h("blockquote", {}, vote.comment),
    h("small", {}, moment(vote.time), way),
  );
}

function whoIsAsked({ createdAt, context: { approvers, escalate_to, escalate_after } }) {
  if (!approvers.length) return "It asks any approver.";
  const listed = (names) => ANY_OF.format(names.map((name) => name.replace(/^group:/, "the group ")));
  const escalation = escalate_after && escalate_to.length > 0 && new Date(Date.parse(createdAt) + escalate_after * 1000);
  return [
    `It asks ${listed(approvers)}.`,
    escalation && [" From ", moment(escalation.toISOString()), `, ${listed(escalate_to)} may answer too.`],
  ];
}
