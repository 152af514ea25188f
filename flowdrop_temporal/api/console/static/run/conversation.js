// An agent as its conversation: what its model was told, what it said, and the tools that it called.

import { h, keyed } from "../dom.js";
import { asText, stringify } from "../json.js";
import { poll } from "../live.js";
import { alertBox, button, data, tell } from "../parts.js";
import { icon } from "../status.js";
import { elapsed } from "../time.js";
import { jobOf, readConversation } from "./snapshot.js";
import { noteOn } from "./timeline.js";
import { counted, tokensInWords } from "./usage.js";

const PAGE = 25;
const SECONDS_AFTER_FAULT = 2;
const NEAR_THE_END = 40; // pixels
const SPEAKERS = { user: "User", system: "Instructions", assistant: "Model", tool: "Result of a tool" };

export function conversationPart({ id, graph, select, signal }) {
  if (!graph.nodes.some((node) => node.role === "model")) return { element: null, update() {} };
  const [about, alert, turns] = [h("small"), alertBox(), h("div", { class: "turns", tabindex: 0 })];
  const up = button("Back to its caller", () => select(shown.caller.node_id, shown.caller.id));
  const turn = (label, by) => button(label, () => turnTo(shown.offset + by));
  const [earlier, later] = [turn("Earlier calls", -PAGE), turn("Later calls", PAGE)];
  const head = h("div", { class: "conversation-head" }, h("h2", {}, "Conversation"), about, up, earlier, later);
  const attributes = { class: "card flush conversation", "aria-label": "Conversation", hidden: true };
  const element = h("section", attributes, head, alert, turns);
  const showTurns = keyed(turns, (each) => DRAW[each.kind](each, select), (each) => stringify(each));
  const written = new Map(); // the text so far, by the id of a model's job
  let [run, shown, asked, offset] = [];
  let choice = {};

  const refresh = poll(async () => {
    if (!run) return;
    const wanted = { job_id: jobOf(run, choice)?.id ?? choice.jobId, offset };
    // A conversation changes only with its jobs, and it is much more to read than they are.
    const latest = stringify([wanted, run.status, run.jobCount, run.jobs, [...run.nodes.values()]]);
    if (latest === asked) return;
    try {
      const found = await readConversation(id, wanted, signal);
      asked = latest;
      tell(alert);
      show(found);
    } catch (error) {
      tell(alert, error.message);
      element.hidden = false;
      return SECONDS_AFTER_FAULT;
    }
  }, signal);

  function turnTo(first) {
    offset = Math.max(0, first);
    refresh();
  }

  function show(found) {
    const isAnother = found?.id !== shown?.id || found?.offset !== shown?.offset;
    shown = found;
    element.hidden = !found;
    if (!found) return;
    const { calls, total, offset: first } = found;
    const node = graph.nodes.find((each) => each.id === found.node_id);
    const range = calls.length < total ? `${first + 1}–${first + calls.length} of ` : "";
    tell(about, `${node?.label || found.node_id} · ${range}${counted(total, "model call")}`);
    [up.hidden, earlier.hidden, later.hidden] = [!found.caller, !first, first + calls.length >= total];
    keepingToTheEnd(() => {
      const own = calls.flatMap((call, index) => turnsOf(call, first + index + 1, run.joined));
      showTurns(found.has_earlier_turns && !first ? [{ kind: "memory", id: "memory" }, ...own] : own);
      for (const job of written.keys()) showText(job);
    });
    if (isAnother) turns.scrollTop = run.finished ? 0 : turns.scrollHeight;
    const chosen = mark();
    if (isAnother) reveal(chosen);
  }

  /** Follows what is added, unless the reader has scrolled back. */
  function keepingToTheEnd(change) {
    const wasAtEnd = turns.scrollHeight - turns.scrollTop - turns.clientHeight < NEAR_THE_END;
    change();
    if (wasAtEnd) turns.scrollTop = turns.scrollHeight;
  }

  function showText(job) {
    const box = turns.querySelector(`[data-job="${CSS.escape(job)}"] .writing`);
    if (box) tell(box, written.get(job));
  }

  function mark() {
    turns.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const chosen = turns.querySelector(`[data-job="${CSS.escape(choice.jobId ?? "")}"]`);
    if (chosen) chosen.ariaCurrent = true;
    return chosen;
  }

  /** Scrolls the turns, where `scrollIntoView` would scroll the page too. */
  function reveal(turn) {
    const top = turn?.offsetTop - turns.scrollTop;
    if (top < 0 || top > turns.clientHeight - NEAR_THE_END) turns.scrollTop = turn.offsetTop;
  }

  up.hidden = earlier.hidden = later.hidden = true;
  return {
    element,
    update(latest) {
      run = latest;
      refresh();
    },
    select(latest) {
      [choice, offset] = [latest, undefined];
      reveal(mark());
      refresh();
    },
    write({ job_id, text, offset: place }) {
      written.set(job_id, place ? (written.get(job_id) ?? "") + text : text);
      keepingToTheEnd(() => showText(job_id));
    },
  };
}

/** Each turn is drawn by itself, so that a tool that ends disturbs no other that is being read. */
function turnsOf({ job, messages, text, error, tools }, number, joined) {
  // What comes before the last reply is the history that the call was given.
  const cut = messages.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1;
  const history = messages.slice(0, cut).filter(({ role }) => role !== "system");
  const told = (message, index) => ({ kind: "message", id: `${job.id} told ${index}`, message });
  const each = messages.map(told);
  return [
    ...each.slice(0, cut).filter(({ message }) => message.role === "system"),
    ...(history.length ? [{ kind: "history", id: `${job.id} history`, messages: history }] : []),
    ...each.slice(cut),
    { kind: "reply", id: job.id, job: joined(job), number, text, error },
    ...tools.map((use, index) => ({ ...use, kind: "tool", id: `${job.id} tool ${index}`, job: use.job && joined(use.job) })),
  ];
}

const DRAW = { message: ({ message }) => said(message), memory, history, reply, tool };

function memory() {
  return h("p", { class: "turn muted" }, "The model also knew this session's earlier turns. Each is in a run of its own.");
}

function said({ role, content, tool_calls = [] }) {
  const calls = tool_calls.map(({ name, args }) => `${name}(${asText(args)})`);
  const speaker = Object.hasOwn(SPEAKERS, role) ? SPEAKERS[role] : role;
  return h("div", { class: "turn said", "data-role": role }, data(speaker, [content, ...calls].filter(Boolean).join("\n")));
}

function history({ messages }) {
  const summary = h("summary", {}, counted(messages.length, "earlier message"));
  return h("details", { class: "turn" }, summary, messages.map(said));
}

function reply({ job, number, text, error }, select) {
  const used = job.usage && [job.usage.model, tokensInWords({ ...job.usage, model_calls: 0 })];
  const title = `Model call ${number}`;
  const setback = error ?? (job.next_try && job.error);
  return h("article", { class: "turn reply", "aria-label": title, "data-job": job.id },
    turnHead(title, job, select, used),
    job.completed ? text && h("p", { class: "text" }, text) : h("p", { class: "text writing" }),
    setback && h("p", { class: "text fault" }, setback),
  );
}

function tool({ name, arguments: given, result, job }, select) {
  const hasFailed = job ? job.status === "failed" : result?.startsWith("Error: ");
  const unmade = result === null ? "Not called" : hasFailed ? "Refused" : "Answered from an earlier call";
  return h("article", { class: "turn tool", "aria-label": `Call of ${name}`, "data-job": job?.id },
    job
      ? turnHead(name, job, select)
      : h("div", { class: "turn-head" }, icon(hasFailed ? "failed" : "skipped"), h("b", {}, name), h("small", {}, unmade)),
    h("div", { class: "exchange" },
      h("div", {}, data("Arguments", given)),
      result !== null && h("div", { class: hasFailed && "error" }, data("Result", result)),
    ),
  );
}

/** It leads to the job, which has all the data. */
function turnHead(title, job, select, used) {
  const isPlain = job.status === "completed" && !job.retry_count && !job.waits.length && !job.restarts.length;
  const note = job.status === "failed" ? "Failed" : !isPlain && noteOn(job);
  const notes = [note, ...(used || []), job.started && elapsed(job.started, job.completed)].filter(Boolean);
  const content = [icon(job.status), h("b", {}, title), notes.map((each) => h("small", {}, each))];
  return button(content, () => select(job.node_id, job.id), { class: "turn-head" });
}
