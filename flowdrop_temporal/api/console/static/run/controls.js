// Pause, resume, cancel, retry and rerun. Each is offered only while it can be accepted.

import { path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { focusHeading } from "../focus.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { button, runHref, tell, toast } from "../parts.js";
import { isOver } from "../status.js";

const ACTIONS = {
  retry: { label: "Retry", when: (run) => run.holds.length > 0, done: "The held jobs run again." },
  resume: { label: "Resume", when: (run) => run.mayResume, done: "The run goes on." },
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

export function controlsPart({ id, may, refresh }) {
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" });
  const buttons = Object.entries(ACTIONS).map(([name, action]) => {
    const press = ({ target }) => (action.warning ? confirm(name, target) : sendAtOnce(name));
    const attributes = { hidden: true, class: !action.warning && "primary" };
    return [action, button(action.label, press, attributes)];
  });
  let latest;
  let asked; // a run says nothing of a pause or a cancel until its jobs in flight have finished
  const note = h("span", { class: "muted", role: "status" });

  async function send(name, reason) {
    const force = name === "cancel" || undefined; // a cancel replaces a pending pause
    const { data } = await post(path`pipelines/${id}/${name}`, { reason, force });
    dialog.close();
    if (name === "rerun") return location.assign(runHref(data.execution_id));
    toast(data.confirmed ? ACTIONS[name].done : "The request is stored until a worker sees it.");
    if (name !== "retry") asked = name;
    update(latest);
    refresh();
  }

  async function sendAtOnce(name) {
    try {
      await send(name);
    } catch (error) {
      toast(error.message);
      if (error.status === 409) asked = undefined; // somebody else was first
      refresh();
    }
  }

  function confirm(name, opener) {
    const { label, warning } = ACTIONS[name];
    const reason = name === "rerun" ? undefined : field("Reason", { type: "string" });
    const choices = [
      submit(`${label} ${name === "rerun" ? "it" : "the run"}`, { class: name === "cancel" ? "danger" : "primary" }),
      button("Go back", () => dialog.close()),
    ];
    const content = [h("p", { class: "muted" }, warning), reason?.element];
    const title = h("h2", { id: "dialog-title" }, `${label} this run?`);
    dialog.onclose = () => opener.hidden && focusHeading();
    fill(dialog, title, form(content, choices, () => send(name, reason?.read()))).showModal();
  }

  function update(run) {
    latest = run;
    if (isOver(run.status) || (asked === "pause" && run.status === "paused")) asked = undefined;
    tell(note, { pause: "Pausing…", cancel: "Cancelling…" }[asked]);
    const isPaused = asked === "pause" || run.status === "paused";
    const state = { ...run, isPaused, mayResume: isPaused || run.mayBePaused };
    for (const [action, element] of buttons) {
      const isOffered = may("operator") && asked !== "cancel" && action.when(state);
      if (!isOffered && element === document.activeElement) focusHeading();
      element.hidden = !isOffered;
    }
  }

  const element = h("div", { class: "actions" }, note, buttons.map(([, each]) => each), dialog);
  return { element, update };
}
