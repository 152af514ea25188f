// Signs in through the company's provider or with a bearer token, for this tab alone.

import { get, session, token, whySignedOut } from "../api.js";
import { h } from "../dom.js";
import { forgetDrafts } from "../forms/drafts.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { button, heading } from "../parts.js";
import { continueTrip, leaveForProvider } from "../provider.js";

const REFUSALS = {
  401: "The server does not know this token.",
  403: "This token has no role that is meant for a person.",
};

const page = (title, ...content) => h("div", { class: "card sign-in" }, heading(title), content);

export async function signInPage(onSignedIn) {
  let news = whySignedOut.get();
  let ways = {};
  try {
    ways = (await get("sign-in", { bearer: null })).data;
    if (await continueTrip()) return void onSignedIn();
  } catch (error) {
    news = error.message;
  }
  return page("Sign in",
    news && h("p", { class: "alert", role: "status" }, news),
    ways.provider && form([], submit("Sign in with your company account"), leaveForProvider),
    ways.token && tokenForm(onSignedIn, ways.provider),
    !ways.provider && !ways.token && button("Try again", onSignedIn),
  );
}

function tokenForm(onSignedIn, isSecondWay) {
  const schema = { type: "string", description: "It is kept in this tab until you sign out." };
  const input = field("Token", schema, { type: "password", autocomplete: "current-password" });
  async function signIn() {
    const bearer = input.read()?.trim() ?? "";
    if (/[^ -~]/.test(bearer)) throw new Error("A token has plain ASCII characters only.");
    await get("me", { bearer }).catch((error) => {
      throw new Error(REFUSALS[error.status] ?? error.message);
    });
    token.set(bearer);
    onSignedIn();
  }
  const content = form(input.element, submit("Sign in", isSecondWay && { class: null }), signIn);
  return isSecondWay ? h("details", {}, h("summary", {}, "Use a token"), content) : content;
}

/** For someone whom the server knows, but who has no role. */
export function noRolePage(onSignedOut) {
  const cause = session.get() ? "none of your groups has a role here" : "your token has no role for a person";
  return page("No access",
    h("p", { role: "alert" }, `You are signed in, but ${cause}. Ask whoever runs this server for one.`),
    button("Sign out", () => signOut(onSignedOut)),
  );
}

/** Signs out at the provider too, or the next person at this browser could sign in with a click. */
export function signOut(onSignedOut) {
  const atProvider = session.get()?.sign_out_url;
  token.forget();
  forgetDrafts();
  if (atProvider) location.assign(atProvider);
  onSignedOut();
}
