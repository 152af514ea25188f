// The runs, a page at a time. The filters are in the address, so a view can be shared.

import { get, path } from "../api.js";
import { fill, h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { poll } from "../live.js";
import { alertBox, button, pageHead, runHref, runLink, tell } from "../parts.js";
import { badge, runStatus } from "../status.js";
import { elapsed, moment } from "../time.js";
import { allWorkflows } from "./start.js";

const PAGE = 50;
const SECONDS = 3;
const COLUMNS = ["Run", "Workflow", "Status", "Started", "Duration"];
const FILTERS = {
  "": "Any",
  pending: "Queued",
  running: "Running",
  paused: "Waiting, paused or held",
  held: "Held",
  completed: "Completed",
  failed: "Failed",
  cancelled: "Cancelled",
};

export async function runsPage({ query, may, signal }) {
  const parent = query.get("parent");
  const map = parent && (await get(path`maps/${parent}`, { signal }).catch(unlessMissing))?.data;
  const row = (run) => runRow(run, map && run.id.slice(`${map.id}-`.length));
  const [alert, rows, count] = [alertBox(), h("tbody"), h("span", { role: "status" }, "Reading…")];
  const showRows = keyed(rows, row, stringify);
  const offset = () => Number(query.get("offset"));
  const turn = (label, by) =>
    button(label, ({ target }) => target.ariaDisabled !== "true" && go({ offset: offset() + by }));
  const [newer, older] = [turn("Newer", -PAGE), turn("Older", PAGE)];
  newer.hidden = older.hidden = true;

  function go(changes) {
    for (const [key, value] of Object.entries(changes)) {
      if (value) query.set(key, value);
      else query.delete(key);
    }
    history.replaceState(null, "", `#/runs${query.size ? "?" : ""}${query}`);
    refresh();
  }

  const refresh = poll(async () => {
    try {
      const reply = await get(`executions?${asked(query)}&limit=${PAGE}`, { signal });
      showRows(reply.data);
      tell(count, extent(reply, query.size > 0));
      newer.hidden = older.hidden = !reply.pagination.offset && !reply.pagination.has_more;
      newer.ariaDisabled = !reply.pagination.offset;
      older.ariaDisabled = !reply.pagination.has_more;
      tell(alert);
    } catch (error) {
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  const head = h("tr", {}, COLUMNS.map((name) => h("th", { scope: "col" }, name)));
  const start = h("a", { class: "button primary", href: "#/start" }, "Start a workflow");
  return [
    pageHead(map ? "Items of a map" : "Runs", may("operator") && start),
    parent && startedBy(map ? map.parent : parent, map),
    filters(query, (changes) => go({ ...changes, offset: 0 }), signal),
    alert,
    h("div", { class: "card flush" },
      h("table", {}, h("thead", {}, head), rows),
      h("div", { class: "pager" }, count, newer, older),
    ),
  ];
}

function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

/** To the API, being held is no status: such a run may be running or paused as well. */
function asked(query) {
  const copy = new URLSearchParams(query);
  if (copy.has("status", "held")) copy.set("held", true);
  copy.delete("status", "held");
  return copy;
}

function startedBy(run, map) {
  const href = runHref(run) + (map ? path`?child=${map.id}` : "");
  return h("p", { class: "started-by muted" }, "Started by ", h("a", { class: "id", href }, run));
}

function filters(query, change, signal) {
  const option = ([value, label]) =>
    h("option", { value, selected: value === query.get("status") }, label);
  const status = h("select", { id: "status" }, Object.entries(FILTERS).map(option));
  status.onchange = () => change({ status: status.value });

  // Free text, since runs outlive their workflows and may be started from elsewhere.
  const known = h("datalist", { id: "workflows" });
  const value = query.get("workflow_id");
  const workflow = h("input", { id: "workflow", list: known.id, placeholder: "Any", value });
  workflow.onchange = () => change({ workflow_id: workflow.value.trim() });
  workflow.addEventListener("focus", suggest, { once: true });
  async function suggest() {
    const workflows = await allWorkflows(signal).catch(() => []);
    fill(known, workflows.map(({ id, name }) => h("option", { value: id }, name)));
  }

  const run = h("input", { id: "run", placeholder: "Its id, then Enter" });
  run.onkeydown = ({ key }) => {
    if (key === "Enter" && run.value) location.hash = runHref(run.value.trim());
  };
  const labelled = (label, control) =>
    h("div", { class: "field" }, h("label", { for: control.id }, label), control);
  return h("search", { class: "filters" },
    labelled("Status", status), labelled("Workflow", workflow), known, labelled("Go to run", run),
  );
}

function runRow(run, item) {
  const status = runStatus(run);
  const notes = [
    run.is_held && status !== "held" && "A job is held",
    status !== "paused" && { pause: "Pausing…", cancel: "Cancelling…" }[run.pending_signal],
  ];
  const cells = [
    [runLink(run.id), item && h("small", {}, `Item ${item}`)],
    run.workflow_id,
    [badge(status), notes.map((note) => note && h("small", {}, note))],
    moment(run.created),
    elapsed(run.created, run.finished),
  ];
  return h("tr", {}, cells.map((cell) => h("td", {}, cell)));
}

function extent({ data, pagination: { offset, total }, truncated }, isFiltered) {
  const none = isFiltered ? "No run matches" : "No runs yet";
  const shown = data.length ? `${offset + 1}–${offset + data.length} of ${total}` : none;
  return truncated ? `${shown}. Older runs were not searched.` : shown;
}
