// A run's labels and its version, as links to the runs that share them, and as a launch's field.

import { path } from "./api.js";
import { h } from "./dom.js";
import { field } from "./forms/fields.js";
import { mistake } from "./forms/mistakes.js";

export function labelLinks(labels) {
  const link = ([name, value]) =>
    h("a", { class: "label", href: path`#/runs?label=${`${name}:${value}`}` },
      h("bdi", { class: "muted" }, name), ":", h("bdi", {}, value),
    );
  const links = Object.entries(labels).map(link);
  return links.length > 0 && h("span", { class: "labels" }, links);
}

export const versionLink = (version) =>
  version && h("a", { class: "id", href: path`#/runs?version=${version}` }, version);

export function labelsField() {
  const description = "Optional. To find the run by, one on each line, such as order:42. No secrets.";
  const typed = field("Labels", { type: "string", format: "multiline", description }, { rows: 2 });

  function read() {
    const lines = (typed.read() ?? "").split("\n").filter((line) => line.trim());
    const pairs = lines.map(labelPair);
    if (pairs.includes(undefined)) throw mistake(typed.at().spot, "must each read like order:42");
    if (new Map(pairs).size < pairs.length) throw mistake(typed.at().spot, "must not have a name twice");
    return pairs.length ? Object.fromEntries(pairs) : undefined;
  }
  return { element: typed.element, read };
}

/** The name and the value in `order:42`, `order: 42` or `order=42`. */
export const labelPair = (text) => /^\s*([^:=\s][^:=]*)[:=](.*)$/s.exec(text)?.slice(1).map((part) => part.trim());
