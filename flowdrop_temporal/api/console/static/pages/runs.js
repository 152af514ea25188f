// The runs, a page at a time. The filters are in the address, so a view can be shared.

import { get, path } from "../api.js";
import { fill, h, keyed } from "../dom.js";
import { stringify } from "../json.js";
import { labelLinks, labelPair } from "../labels.js";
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
/** The filters that show as chips, each with the words before its value. */
const CHIPS = { label: "", version: "Version ", started_after: "Started after ", started_before: "Started before " };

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
      query.delete(key);
      for (const each of [value].flat()) if (each) query.append(key, each);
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
      if (error.status === 400) showRows([]); // or the last rows would pass for the answer
      tell(alert, error.message);
    }
    return SECONDS;
  }, signal);

  const head = h("tr", {}, COLUMNS.map((name) => h("th", { scope: "col" }, name)));
  const start = h("a", { class: "button primary", href: "#/start" }, "Start a workflow");
  return [
    pageHead(map ? "Items of a map" : "Runs", may("operator") && start),
    parent && startedBy(map ? map.parent : parent, map),
    map && h("p", { class: "muted" }, "Pure items that were done in a batch have no run. The map's output has their results."),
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

  const search = h("input", { id: "search", type: "search", placeholder: "Part of an id or a label", value: query.get("search") });
  search.onchange = () => change({ search: search.value.trim() });
  search.oninput = () => search.value || search.onchange(); // as by its own button for clearing

  const inForce = h("div", { class: "labels in-force" });
  const label = h("input", { id: "label", placeholder: "order:42, then Enter" });
  label.oninput = () => label.setCustomValidity("");
  label.onchange = () => {
    const pair = labelPair(label.value);
    if (!pair && label.value) label.setCustomValidity("Give a name and a value, such as order:42.");
    if (!label.reportValidity() || !pair) return;
    label.value = "";
    changeChips({ label: [...new Set([...query.getAll("label"), pair.join(":")])] });
  };

  function changeChips(changes) {
    change(changes);
    showChips();
  }

  function showChips() {
    const chip = ([key, value]) => {
      const text = CHIPS[key] + value;
      const remove = () => {
        changeChips({ [key]: query.getAll(key).filter((each) => each !== value) });
        label.focus();
      };
      return button([h("bdi", {}, text), " ×"], remove, { class: "label", "aria-label": `Remove ${text}` });
    };
    fill(inForce, [...query].filter(([key]) => Object.hasOwn(CHIPS, key)).map(chip));
  }
  showChips();

  const run = h("input", { id: "run", placeholder: "Its id, then Enter" });
  run.onkeydown = ({ key }) => {
    if (key === "Enter" && run.value) location.hash = runHref(run.value.trim());
  };
  const labelled = (label, control) =>
    h("div", { class: "field" }, h("label", { for: control.id }, label), control);
  return h("search", {},
    h("div", { class: "filters" },
      labelled("Search", search), labelled("Label", label), labelled("Status", status),
      labelled("Workflow", workflow), known, labelled("Go to run", run),
    ),
    inForce,
  );
}

function runRow(run, item) {
  const status = runStatus(run);
  const notes = [
    run.awaits_place && "Waits for a place",
    run.is_held && status !== "held" && "A job is held",
    status !== "paused" && { pause: "Pausing…", cancel: "Cancelling…" }[run.pending_signal],
  ];
  const cells = [
    [runLink(run.id), item && h("small", {}, `Item ${item}`), labelLinks(run.labels)],
    [run.workflow_id, run.version && h("small", { class: "id", title: "Version" }, run.version)],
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
