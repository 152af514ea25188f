// The address at which a vendor's webhook starts a workflow.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { card, facts } from "./parts.js";

const VENDORS = { github: "GitHub", standard: "Standard Webhooks", stripe: "Stripe", slack: "Slack", token: "A token" };

/** Nothing, if the workflow has no trigger. */
export async function hooksCard(id, signal) {
  const { data: hooks } = await get(path`workflows/${id}/hooks`, { signal });
  if (!hooks.length) return undefined;
  const code = (text) => h("span", { class: "id" }, text);
  const sender = ({ webhook, secrets, fault }) => [
    facts({ Sender: VENDORS[webhook], Secret: code(secrets.join(", ")) }),
    fault && h("p", { class: "alert" }, `Its deliveries are refused: ${fault}`),
  ];
  return card("A webhook starts it too", facts({ Address: code(hooks[0].url) }), hooks.map(sender));
}
