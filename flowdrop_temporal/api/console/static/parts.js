// The small pieces that pages share.

import { path } from "./api.js";
import { fill, h } from "./dom.js";
import { stringify } from "./json.js";

const SHOWN_AT_FIRST = 20_000;
const TOAST_MILLISECONDS = 6000;

export function heading(text) {
  document.title = `${text} · FlowDrop`;
  return h("h1", { tabindex: -1 }, text);
}

export const pageHead = (title, ...more) => h("div", { class: "page-head" }, heading(title), more);

export const card = (title, ...content) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), content);

/** A card that stands in for content, and says what is the matter and what to do about it. */
export const notice = (title, ...advice) =>
  h("div", { class: "card notice" }, h("h2", {}, title), h("p", { class: "muted" }, advice));

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const runHref = (id) => path`#/runs/${id}`;

export const runLink = (id) => h("a", { class: "id", href: runHref(id) }, id);

/** Takes no room until `tell` gives it something to say. */
export const alertBox = () => h("p", { class: "alert", role: "alert" });

export function tell(element, text = "") {
  if (element.textContent !== text) element.textContent = text;
}

let toastTimer;

export function toast(text = "") {
  const element = document.getElementById("toast");
  fill(element, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MILLISECONDS);
}

/** Names with their values. One with no value is left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "facts" }, given.map(fact));
}

/** Any JSON value, under a title. */
export function data(title, value) {
  const text = typeof value === "string" ? value : stringify(value, 2);
  const attributes = { role: "group", "aria-label": title, tabindex: 0 };
  const box = h("pre", attributes, text.slice(0, SHOWN_AT_FIRST));
  const showAll = ({ target }) => {
    fill(box, text).focus();
    target.remove();
  };
  const more = `Show all ${text.length.toLocaleString()} characters`;
  return [h("h3", {}, title), box, text.length > SHOWN_AT_FIRST && button(more, showAll)];
}
