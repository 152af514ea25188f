// What set a job back: its error with the details, the failed items of a map, and lost workers.

import { h } from "../dom.js";
import { stringify } from "../json.js";
import { data, facts, runHref } from "../parts.js";
import { duration, moment } from "../time.js";

const ITEM_CHARACTERS = 200;

export function failure(title, { message, details }) {
  return [h("div", { class: "error" }, data(title, message)), details != null && detailed(details)];
}

function detailed(details) {
  if (typeof details.url !== "string" || typeof details.method !== "string") return data("Details", details);
  const { method, url, redirected_to, status_code, body, ...rest } = details;
  const address = (text) => h("span", { class: "id" }, text); // not a link: opening it would call it
  return [
    facts({
      Request: address(`${method} ${url}`),
      "Sent on to": redirected_to && address(redirected_to),
      Reply: status_code && `Status ${status_code}`,
    }),
    body && data("Body of the reply", body),
    Object.keys(rest).length > 0 && data("Details", rest),
  ];
}

/** `items` is what the map was given, which names an item if it is a list. */
export function failedItems(errors, items) {
  const entry = ({ index, run_id, message }) =>
    h("li", {},
      h("a", { href: runHref(run_id) }, `Item ${index}`),
      Array.isArray(items) && h("span", { class: "id" }, stringify(items[index]).slice(0, ITEM_CHARACTERS)),
      h("p", {}, message),
    );
  const list = h("ul", { class: "items", "aria-label": "Failed items" }, errors.map(entry));
  return [h("h3", {}, "Failed items"), list];
}

export function restartInWords({ since, at, lost_workers }) {
  const lost = lost_workers > 1 ? `${lost_workers} workers were lost` : "Its worker was lost";
  const gap = duration(Date.parse(at) - Date.parse(since));
  return h("p", { class: "setback" }, `${lost}. It ran again on `, moment(at), `, after a gap of ${gap} from its first start.`);
}
