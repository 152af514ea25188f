// Pause, resume, cancel, retry and rerun. Each is offered only while it can be accepted.

import { path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { button, focusHeading, runHref, toast } from "../parts.js";
import { isOver } from "../status.js";

const ACTIONS = {
  retry: { label: "Retry", when: (run) => run.holds.length > 0, done: "The held jobs run again." },
  resume: { label: "Resume", when: (run) => run.isPaused, done: "The run goes on." },
  pause: {
    label: "Pause",
    when: (run) => !isOver(run.status) && (run.isVague || !run.isPaused),
    warning: "Jobs in flight finish, and no other starts until it is resumed. Deadlines go on.",
    done: "The run pauses once its jobs in flight have finished.",
  },
  cancel: {
    label: "Cancel",
    when: (run) => !isOver(run.status),
    warning: "Jobs in flight finish, and no other starts. This cannot be undone.",
    done: "The run ends once its jobs in flight have finished.",
  },
  rerun: {
    label: "Rerun",
    when: (run) => isOver(run.status),
    warning: "A new run starts, with the same workflow and inputs. Every job runs again.",
  },
};

export function controlsPart({ id, may, refresh }) {
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" });
  const buttons = Object.entries(ACTIONS).map(([name, action]) => {
    const press = () => (action.warning ? confirm(name) : sendAtOnce(name));
    const attributes = { hidden: true, class: !action.warning && "primary" };
    return [action, button(action.label, press, attributes)];
  });
  let latest;
  let isPausing = false; // a run says nothing of a pause until its jobs in flight have finished

  async function send(name, reason) {
    const { data } = await post(path`pipelines/${id}/${name}`, { reason, force: true });
    dialog.close();
    if (name === "rerun") return location.assign(runHref(data.execution_id));
    toast(data.confirmed ? ACTIONS[name].done : "The request is stored until a worker sees it.");
    if (name !== "retry") isPausing = name === "pause";
    update(latest);
    refresh();
  }

  const sendAtOnce = (name) => send(name).catch((error) => toast(error.message));

  function confirm(name) {
    const { label, warning } = ACTIONS[name];
    const reason = name === "rerun" ? undefined : field("Reason", { type: "string" });
    const choices = [
      submit(label, { class: name === "cancel" ? "danger" : "primary" }),
      button("Go back", () => dialog.close()),
    ];
    const content = [h("p", { class: "muted" }, warning), reason?.element];
    const title = h("h2", { id: "dialog-title" }, `${label} this run?`);
    fill(dialog, title, form(content, choices, () => send(name, reason?.read()))).showModal();
  }

  function update(run) {
    latest = run;
    if (run.status === "paused" || isOver(run.status)) isPausing = false;
    const state = { ...run, isPaused: isPausing || run.status === "paused" };
    for (const [action, element] of buttons) {
      const isOffered = may("operator") && action.when(state);
      if (!isOffered && element === document.activeElement) focusHeading();
      element.hidden = !isOffered;
    }
  }

  const element = h("div", { class: "actions" }, buttons.map(([, each]) => each), dialog);
  return { element, update };
}
