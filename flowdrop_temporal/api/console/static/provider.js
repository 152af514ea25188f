// The trip to the company's sign-in provider and back. The page to return to never leaves this
// tab, so no link can choose it.

import { keepSession, keptInTab, post } from "./api.js";

const attempt = keptInTab("sign-in");
const MOVED = "sign-in"; // in the query: the person has asked to sign in at another of our addresses

// Read once, and taken out of the address and so out of the browser's history.
let query = new URLSearchParams(location.search);
if (["code", "error", MOVED].some((name) => query.has(name))) {
  history.replaceState(null, "", location.pathname + location.hash);
}

export async function leaveForProvider() {
  const { url, redirect_uri, state, verifier } = (await post("sign-in/begin")).data;
  // What this tab keeps cannot be read at another origin, so the trip has to begin at that one.
  if (new URL(redirect_uri).origin !== location.origin) {
    if (query.has(MOVED)) throw new Error(`FLOWDROP_PUBLIC_URL must be ${location.origin}, where it leads.`);
    return location.assign(`${redirect_uri}?${MOVED}${location.hash}`);
  }
  attempt.set({ state, verifier, page: location.href });
  location.assign(url);
}

/** Goes on with a trip, if this page was opened by one. Resolves to true once it has signed in. */
export async function continueTrip() {
  if (query.has(MOVED)) await leaveForProvider();
  const [reply, begun] = [query, attempt.get()];
  query = new URLSearchParams();
  if (!reply.has("code") && !reply.has("error")) return false;
  if (!begun || (reply.has("code") && reply.get("state") !== begun.state)) {
    throw new Error("That sign-in was used already, or did not begin in this tab.");
  }
  attempt.forget();
  const isThisPage = new URL(begun.page).pathname === location.pathname;
  if (isThisPage) history.replaceState(null, "", begun.page);
  if (!reply.has("code")) {
    throw new Error(`The provider did not sign you in: ${reply.get("error_description") ?? reply.get("error")}`);
  }
  keepSession((await post("sign-in/finish", { code: reply.get("code"), verifier: begun.verifier })).data);
  if (!isThisPage) location.replace(begun.page);
  return isThisPage;
}
