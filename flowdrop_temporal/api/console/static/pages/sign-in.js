// Asks for a bearer token, and keeps it for this tab once the server has accepted it.

import { get, token } from "../api.js";
import { h } from "../dom.js";
import { field } from "../forms/fields.js";
import { form, submit } from "../forms/form.js";
import { heading } from "../parts.js";

const REFUSALS = {
  401: "The server does not know this token.",
  403: "This token has no role that is meant for a person.",
};

export function signInPage(onSignedIn) {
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
  const content = form(input.element, submit("Sign in"), signIn);
  return h("div", { class: "card sign-in" }, heading("Sign in"), content);
}
