// Starts a run once, however often its button is pressed after a reply that was lost.

import { post } from "./api.js";
import { stringify } from "./json.js";
import { runHref } from "./parts.js";

/**
 * Posts a launch and opens its run. The page names the run, and keeps that id until a reply comes,
 * also over a reload. The server starts nothing for a launch that it has seen with the same id.
 */
export async function launch(address, body, workflowId) {
  const key = keyOf(address, body);
  const id = body.id ?? sessionStorage.getItem(key) ?? newId(workflowId);
  sessionStorage.setItem(key, id);
  const { data } = await post(address, { ...body, id }).catch((error) => {
    if (error.status < 500) throw error;
    error.message += " The run may have started. Sending this again is safe: it starts no second one.";
    throw error;
  });
  sessionStorage.removeItem(key);
  location.hash = runHref(data.execution_id);
}

/** Whether this tab has sent the launch before, and has not yet been told of its run. */
export const wasSent = (address, body) => sessionStorage.getItem(keyOf(address, body)) !== null;

const keyOf = (address, body) => `launch ${address} ${checksum(stringify(body))}`;

function newId(workflowId) {
  const bytes = [...crypto.getRandomValues(new Uint8Array(8))];
  const stem = workflowId.slice(0, 100).replaceAll(/[^\p{L}\p{N}_.-]/gu, "-");
  return `${stem}-${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** Tells one launch from another, without keeping its inputs in the browser's storage. */
function checksum(text) {
  let sum = 0;
  for (const character of text) sum = (Math.imul(sum, 16777619) + character.codePointAt(0)) | 0;
  return sum;
}
