// What a person has typed and not yet sent. It outlasts the tab, as a link from a notice opens a new
// one. It goes when they sign out, and after a week.

import { caller, storageKey } from "../api.js";

const PREFIX = storageKey("draft");
const KEPT_MILLISECONDS = 7 * 24 * 3600 * 1000;

const keys = () => Object.keys(localStorage).filter((key) => key.startsWith(`${PREFIX} `));
const stored = (key) => JSON.parse(localStorage.getItem(key));

export function draftOf(name) {
  const key = `${PREFIX} ${JSON.stringify([caller.identity ?? caller.name, name])}`;
  const forget = () => localStorage.removeItem(key);
  function set(value) {
    try {
      localStorage.setItem(key, JSON.stringify({ value, at: Date.now() }));
    } catch {
      forget(); // the storage is full, and an older draft would pass for the newest
    }
  }
  return { get: () => stored(key)?.value, set, forget };
}

export const forgetDrafts = () => keys().forEach((key) => localStorage.removeItem(key));

for (const key of keys()) if (Date.now() - stored(key).at > KEPT_MILLISECONDS) localStorage.removeItem(key);

const CONTROLS = "input, select, textarea";
const isBox = (control) => ["checkbox", "radio"].includes(control.type);

/** What the controls in `element` hold, in order. */
export const typedIn = (element) =>
  [...element.querySelectorAll(CONTROLS)].map((control) => (isBox(control) ? control.checked : control.value));

/** Fills `form` from `draft`, and keeps that up to date. `shape` tells whether a draft still fits. */
export function keepDraft(form, draft, shape = "") {
  const old = draft.get();
  // A control can add others after itself, and `form.elements` then has those too.
  const typed = old?.shape === shape ? [...old.typed] : [];
  for (const control of form.elements) {
    if (!control.matches(CONTROLS) || !typed.length) continue;
    const value = typed.shift();
    if (value === null) continue;
    control[isBox(control) ? "checked" : "value"] = value;
    control.dispatchEvent(new Event("input"));
  }
  form.addEventListener("input", () => {
    const controls = form.querySelectorAll(CONTROLS);
    const typed = typedIn(form).map((value, index) => (controls[index].type === "password" ? null : value));
    draft.set({ shape, typed });
  });
}
