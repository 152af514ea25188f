// The HTTP API, found from this file's own address, and the token that goes with each request.

import { parse, stringify } from "./json.js";

const BASE = new URL("../api/flowdrop/", import.meta.url);
const TOKEN_KEY = `token ${BASE.pathname}`;

export class Refusal extends Error {
  constructor(message, status, details = []) {
    const problems = details.map((each) => each.message).filter((each) => !message.includes(each));
    super([message, ...problems].join("\n"));
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** A tag for paths and links, which escapes each value: path`pipeline/${id}/graph`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Throws a `Refusal` unless the status is 2xx. */
export async function request(address, { headers, bearer = token.get(), ...options } = {}) {
  if (bearer) headers = { ...headers, Authorization: `Bearer ${bearer}` };
  const response = await fetch(new URL(address, BASE), { ...options, headers }).catch(() => {
    throw new Refusal("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && bearer && bearer === token.get()) {
    token.forget();
    dispatchEvent(new Event("signedout"));
  }
  const { error, details } = await response.json().catch(() => ({}));
  throw new Refusal(error ?? `The server replied ${response.status}.`, response.status, details);
}

/** The reply's envelope, with its HTTP status. */
export async function get(address, options) {
  const response = await request(address, options);
  return { ...parse(await response.text()), status: response.status };
}

export function post(address, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return get(address, { method: "POST", headers, body: stringify(body) });
}
