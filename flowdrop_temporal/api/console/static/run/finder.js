// The timeline's means to reach any job of a long run: a round's number, a filter, and its pages.

import { h } from "../dom.js";
import { button, tell } from "../parts.js";
import { readTimeline } from "./snapshot.js";

const ROWS = 1000;

export function finder({ id, graph, view, changeView, select, signal }) {
  const news = h("span", { class: "muted", role: "status" });
  const round = h("input", { inputmode: "decimal", placeholder: "Number, Enter", size: 12 });
  round.onkeydown = ({ key }) => void (key === "Enter" && goToRound(round.value.trim()));
  const roundField = h("label", { hidden: !graph.loops.length }, "Go to round", round);
  const troubled = h("input", { type: "checkbox", checked: Boolean(view.troubled) });
  troubled.onchange = () => changeView({ troubled: troubled.checked || undefined, offset: undefined });
  const turn = (label, offset) =>
    button(label, ({ target }) => target.ariaDisabled !== "true" && changeView({ offset: offset() }));
  const earlier = turn("Earlier", () => Math.max(0, extent.offset - ROWS));
  const later = turn("Later", () => Math.min(extent.total - ROWS, extent.offset + ROWS));
  const pages = h("span", { class: "pages", hidden: true }, earlier, later);
  let [extent, nodeId] = [];

  /** Chooses that round's job of the chosen node, or else its first in the chosen node's loop. */
  async function goToRound(number) {
    if (!/^\d{1,9}(\.\d{1,9})*$/.test(number)) return tell(news, "Type a number, such as 217, or 3.12 in a nested loop.");
    try {
      const { rows } = await readTimeline(id, { round: number, offset: 0 }, signal);
      const loop = graph.loops.find(({ body }) => body.includes(nodeId));
      const inLoop = loop ? rows.filter((job) => job.loops[0] === loop.head) : rows;
      const inBody = inLoop.filter((job) => !job.loops.includes(job.node_id));
      const job = inLoop.find((each) => each.node_id === nodeId) ?? inBody[0] ?? inLoop[0] ?? rows[0];
      tell(news, job ? "" : `There is no round ${number}.`);
      if (!job) return;
      troubled.checked = false;
      changeView({ troubled: undefined, offset: undefined });
      select(job.node_id, job.id);
    } catch (error) {
      tell(news, error.message);
    }
  }

  function update(run) {
    ({ extent } = run);
    pages.hidden = run.jobs.length === extent.total;
    earlier.ariaDisabled = !extent.offset;
    later.ariaDisabled = extent.offset + run.jobs.length >= extent.total;
  }

  const filter = h("label", {}, troubled, "Only failed or retried");
  const element = h("div", { class: "finder" }, roundField, filter, news, pages);
  return { element, update, select: (choice) => ({ nodeId } = choice) };
}
