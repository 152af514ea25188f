// Pause, resume, cancel, retry and rerun. Each is offered only while it can be accepted.

import { get, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { focusHeading } from "../focus.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { launch } from "../launch.js";
import { poll } from "../live.js";
import { button, tell, toast } from "../parts.js";
import { isOver } from "../status.js";
import { carryOnButton, todaysFile } from "./carry-on.js";
import { migrationPart } from "./migration.js";

const SECONDS = 2; // a run announces a pause or a cancel only once its jobs in flight have finished
const ACTIONS = {
  retry: {
    label: "Retry",
    when: (run) => run.holds.length > 0,
    done: (run) => `The held jobs run again${run.isPaused ? " after Resume" : ""}.`,
  },
  resume: { label: "Resume", when: (run) => run.isPaused, done: () => "The run is resumed." },
  pause: {
    label: "Pause",
    when: (run) => !isOver(run.status) && !run.isPaused,
    warning: "Jobs in flight finish, and no other starts until it is resumed. Deadlines go on.",
  },
  cancel: {
    label: "Cancel",
    when: (run) => !isOver(run.status),
    warning: "Jobs in flight finish, and no other starts. This cannot be undone.",
  },
  rerun: {
    label: "Rerun",
    when: (run) => isOver(run.status),
    warning: "A new run starts, with the same workflow and inputs. Every job runs again.",
  },
};

/** `showStatus` is given the run's status, as far as the signal in force tells more about it. */
export function controlsPart({ id, graph, may, refresh, signal }, showStatus) {
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" });
  const buttons = Object.entries(ACTIONS).map(([name, action]) => {
    const press = ({ target }) => (action.warning ? confirm(name, target) : sendAtOnce(name));
    const attributes = { hidden: true, class: !action.warning && "primary" };
    return [action, button(action.label, press, attributes)];
  });
  const carryOn = carryOnButton({ id, graph }, "Carry on");
  buttons.splice(-1, 0, [{ when: (run) => isOver(run.status) && run.status !== "completed" }, carryOn.opener]);
  const migration = migrationPart({ id, graph, may });
  const note = h("span", { class: "muted", role: "status" });
  let latest;
  let inForce; // the pause or the cancel, whoever sent it
  let sent = 0;

  const readSignal = poll(async () => {
    const before = sent;
    const reply = await get(path`pipeline/${id}/signal`, { signal }).catch(() => {});
    if (reply && before === sent) inForce = reply.data; // the page's alert tells of any fault
    if (latest) draw();
    return reply && isOver(latest?.status) ? undefined : SECONDS;
  }, signal);

  async function send(name, reason) {
    const force = name === "cancel" || undefined; // a cancel replaces a pending pause
    const { data } = await post(path`pipelines/${id}/${name}`, { reason, force });
    sent += 1;
    if (name !== "retry") inForce = name === "resume" ? null : { action: name, confirmed: data.confirmed };
    dialog.close();
    toast(data.confirmed ? ACTIONS[name].done?.(state()) : "The request is stored until a worker sees it.");
    draw();
    readSignal();
    refresh();
  }

  async function sendAtOnce(name) {
    try {
      await send(name);
    } catch (error) {
      toast(error.message);
      readSignal();
      refresh();
    }
  }

  function confirm(name, opener) {
    const { label, warning } = ACTIONS[name];
    const asked = name === "rerun" ? todaysFile() : field("Reason", { type: "string" });
    const act = () =>
      name === "rerun" ? launch(path`pipelines/${id}/rerun`, asked.read(), graph.workflow_id) : send(name, asked.read());
    const choices = [
      submit(`${label} ${name === "rerun" ? "it" : "the run"}`, { class: name === "cancel" ? "danger" : "primary" }),
      button("Go back", () => dialog.close()),
    ];
    const content = [h("p", { class: "muted" }, warning), asked.element];
    const title = h("h2", { id: "dialog-title" }, `${label} this run?`);
    dialog.onclose = () => opener.hidden && focusHeading();
    fill(dialog, title, form(content, choices, act)).showModal();
  }

  function state() {
    const isPausing = inForce?.action === "pause" && !isOver(latest.status);
    const status = latest.mayBePaused && isPausing && inForce.confirmed ? "paused" : latest.status;
    return { ...latest, status, isPaused: isPausing || status === "paused" };
  }

  function draw() {
    const run = state();
    const isCancelling = inForce?.action === "cancel" && !isOver(run.status);
    showStatus(run.status);
    migration.update(run);
    tell(note, inForce ? inWords(inForce, run.status) : "");
    for (const [action, element] of buttons) {
      const isOffered = may("operator") && !isCancelling && action.when(run);
      if (!isOffered && element === document.activeElement) focusHeading();
      element.hidden = !isOffered;
    }
  }

  function update(run) {
    if (latest && latest.status !== run.status) readSignal();
    if (latest?.status === "paused" && run.status !== "paused" && !run.mayBePaused) inForce = null;
    latest = run;
    draw();
  }

  const element = h("div", { class: "actions" }, note, migration.elements, buttons.map(([, each]) => each), dialog, carryOn.dialog);
  return { element, update };
}

function inWords({ action, by, confirmed }, status) {
  const [under, done] = action === "pause" ? ["Pausing…", "Paused"] : ["Cancelling…", "Cancelled"];
  if (status === done.toLowerCase()) return by ? `${done} by ${by}` : "";
  if (isOver(status)) return "";
  return `${under}${by ? ` Asked for by ${by}.` : ""}${confirmed ? "" : " No worker has seen it yet."}`;
}
