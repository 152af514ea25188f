// The HTTP API, found from this file's own address, and the token that goes with each request.

import { parse, stringify } from "./json.js";

const BASE = new URL("../api/flowdrop/", import.meta.url);
const RENEW_AFTER = 0.8; // of a session's life
const RENEW_AGAIN_MILLISECONDS = 15_000;

export class Refusal extends Error {
  constructor(message, status, details = [], code = undefined) {
    const problems = details.map((each) => each.message).filter((each) => !message.includes(each));
    super([message, ...problems].join("\n"));
    Object.assign(this, { status, details, code });
  }
}

/** Several servers may share an origin, under different prefixes. */
export const storageKey = (name) => `${name} ${BASE.pathname}`;

/** A value that lasts as long as this tab. */
export const keptInTab = (name) => ({
  get: () => JSON.parse(sessionStorage.getItem(storageKey(name))),
  set: (value) => sessionStorage.setItem(storageKey(name), JSON.stringify(value)),
  forget: () => sessionStorage.removeItem(storageKey(name)),
});

/** What the provider's sign-in gave besides the token. */
export const session = keptInTab("session");
export const whySignedOut = keptInTab("signed out");

export const token = {
  get: () => sessionStorage.getItem(storageKey("token")),
  set(value) {
    sessionStorage.setItem(storageKey("token"), value);
    whySignedOut.forget();
  },
  forget() {
    sessionStorage.removeItem(storageKey("token"));
    session.forget();
  },
};

export function keepSession({ token: bearer, expires_in, ...rest }) {
  token.set(bearer);
  session.set({ ...rest, renewAt: Date.now() + expires_in * 1000 * RENEW_AFTER });
}

/** The headers that say who is calling. Ask for each request, as a session is renewed here. */
export async function credentials() {
  if (Date.now() > session.get()?.renewAt) await renew().catch(() => {}); // the old one may still do
  return authorization(token.get());
}

const authorization = (bearer) => (bearer ? { Authorization: `Bearer ${bearer}` } : {});

let renewal;

/** Resolves to whether there is a new token. Throws if the provider cannot be asked. */
function renew() {
  const [old, bearer] = [session.get(), token.get()];
  if (!old?.refresh_token) return Promise.resolve(false);
  session.set({ ...old, renewAt: Date.now() + RENEW_AGAIN_MILLISECONDS });
  renewal ??= post("sign-in/renew", { refresh_token: old.refresh_token }, { bearer: null })
    .then(
      ({ data }) => {
        if (token.get() !== bearer) return false; // signed out meanwhile
        keepSession({ ...data, sign_out_url: old.sign_out_url });
        return true;
      },
      (error) => (error.status === 401 ? false : Promise.reject(error)),
    )
    .finally(() => (renewal = undefined));
  return renewal;
}

/** A tag for paths and links, which escapes each value: path`pipeline/${id}/graph`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Throws a `Refusal` unless the status is 2xx. A `bearer` replaces the tab's own token. */
export async function request(address, { headers, bearer, ...options } = {}) {
  const send = (who) =>
    fetch(new URL(address, BASE), { ...options, headers: { ...headers, ...who } }).catch(() => {
      throw new Refusal("The server cannot be reached.");
    });
  const who = bearer === undefined ? await credentials() : authorization(bearer);
  let response = await send(who);
  const isTabRefused = () => response.status === 401 && bearer === undefined && token.get();
  const isRenewedMeanwhile = who.Authorization !== authorization(token.get()).Authorization;
  if (isTabRefused() && (isRenewedMeanwhile || (await renew()))) {
    response = await send(authorization(token.get()));
  }
  if (response.ok) return response;
  if (isTabRefused()) endSignIn();
  const { error, details, error_code } = await response.json().catch(() => ({}));
  throw new Refusal(error ?? `The server replied ${response.status}.`, response.status, details, error_code);
}

function endSignIn() {
  const cause = session.get()
    ? "your sign-in has expired, or was ended"
    : "the server no longer accepts your token. It may have been removed or replaced";
  whySignedOut.set(`You were signed out, as ${cause}.`);
  token.forget();
  dispatchEvent(new Event("signedout"));
}

/** When the server last replied, by its own clock, which is the one that deadlines go by. */
export let serverTime;

/** The reply's envelope, with its HTTP status. */
export async function get(address, options) {
  const response = await request(address, options);
  serverTime = Date.parse(response.headers.get("Date"));
  return { ...parse(await response.text()), status: response.status };
}

export function post(address, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return get(address, { method: "POST", headers, body: stringify(body), ...options });
}

/** Who is signed in, as `readCaller` last found. */
export let caller = {};

export async function readCaller(signal) {
  const reply = await get("me", { signal });
  caller = reply.data;
  return reply;
}
