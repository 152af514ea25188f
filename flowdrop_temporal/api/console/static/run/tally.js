// How many nodes have each status. Pressing a count goes to the next such node.

import { h, keyed } from "../dom.js";
import { button } from "../parts.js";
import { BY_URGENCY, icon, wordFor } from "../status.js";

export function tally(nodes, select) {
  const element = h("div", { class: "tally", role: "group", "aria-label": "Nodes by status" });
  const having = (status) => nodes.filter((node) => node.status === status);
  const words = ({ id, count }) => `${count} ${wordFor(id).toLowerCase()}`;

  function goToNext(status) {
    const found = having(status);
    const current = found.findIndex((node) => node.button.ariaCurrent);
    select(found[(current + 1) % found.length].id);
  }

  const draw = (each) => button([icon(each.id), words(each)], () => goToNext(each.id));
  const recount = (shown, each) => shown.lastChild.replaceWith(words(each));
  const show = keyed(element, draw, words, recount);
  const counted = () => BY_URGENCY.map((id) => ({ id, count: having(id).length }));
  return { element, update: () => show(counted().filter((each) => each.count)) };
}
