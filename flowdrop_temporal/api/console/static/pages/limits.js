// Who holds the places of each concurrency key, and how many runs wait for one.

import { get, path } from "../api.js";
import { h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { alertBox, pageHead, tell } from "../parts.js";
import { keyInWords, someRuns } from "../run/place.js";

const SECONDS = 5;
const MOST_KEYS = 100;
const COLUMNS = ["Workflow", "Key", "Places taken", "Held by", "Runs", "Next"];

export async function limitsPage({ signal }) {
  const [alert, rows, count] = [alertBox(), h("tbody"), h("span", { role: "status" }, "Reading…")];
  const showRows = keyed(rows, row, stringify);

  poll(async () => {
    try {
      const { data } = await get("limits", { signal });
      showRows(data.map((each) => ({ ...each, id: stringify([each.workflow_id, each.task_queue, each.value]) })));
      tell(count, extent(data.length));
      tell(alert);
    } catch (error) {
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  const head = h("tr", {}, COLUMNS.map((name) => h("th", { scope: "col" }, name)));
  return [
    pageHead("Limits"),
    alert,
    h("div", { class: "card flush" },
      h("table", {}, h("thead", {}, head), rows),
      h("div", { class: "pager" }, count),
    ),
  ];
}

function row(limit) {
  const cells = [
    h("a", { href: path`#/runs?workflow_id=${limit.workflow_id}` }, limit.workflow_id),
    keyInWords(limit),
    `${limit.holders.length} of ${limit.limit}`,
    someRuns(limit.holders),
    `${limit.waiting.toLocaleString()} waiting`,
    someRuns(limit.next.slice(0, 1)),
  ];
  return h("tr", {}, cells.map((cell) => h("td", {}, cell)));
}

function extent(keys) {
  if (!keys) return "No run holds a place or waits for one";
  return keys === MOST_KEYS ? `The ${keys} keys for which the most runs wait` : `${keys} ${keys > 1 ? "keys" : "key"}`;
}
