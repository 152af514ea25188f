// Finds out who is signed in, and shows the list of workflows, or the one that `?workflow=` names.

import { get, readCaller, token } from "../console/api.js";
import { fill, h } from "../console/dom.js";
import { noRolePage, signInPage, signOut } from "../console/pages/sign-in.js";
import { button, heading } from "../console/parts.js";
import { listPage } from "./list.js";
import { loadEditor } from "./loading.js";
import { workbench } from "./workbench.js";

const READERS = ["viewer", "operator", "author"];

const [main, account] = ["main", "#account"].map((each) => document.querySelector(each));
const reload = () => location.reload(); // the editor keeps its state in globals

async function show() {
  const content = await page().catch((error) => (error.status === 401 ? signInPage(show) : problem(error)));
  if (content) fill(main, content);
  main.querySelector(".sign-in [type=password]")?.focus();
}

async function page() {
  const me = await readCaller().catch((error) => {
    if (error.status !== 403 || !token.get()) throw error;
  });
  if (!me) return noRolePage(reload);
  const may = (...roles) => roles.some((role) => me.data.roles.includes(role));
  fill(account, me.data.name && [h("span", {}, me.data.name), button("Sign out", () => signOut(reload))]);
  document.getElementById("console").hidden = !may("viewer", "operator", "approver");
  if (!may(...READERS)) throw new Error(`It needs the role ${READERS.join(" or ")}.`);

  const isReadOnly = !(await get("system/config")).data.features.storage;
  const id = new URLSearchParams(location.search).get("workflow");
  if (!id) return listPage(may, isReadOnly);
  await loadEditor(main);
  await workbench(main, id, may, isReadOnly);
}

const problem = (error) =>
  h("div", { class: "card notice" },
    heading("This page cannot be shown"),
    h("p", { class: "muted", role: "alert" }, error.message),
    button("Try again", reload),
  );

/** Over an open workflow the sign-in is a dialog, so that what is not saved stays. */
async function signInAgain() {
  if (!main.querySelector(".workbench")) return show();
  const dialog = h("dialog", { "aria-label": "Sign in", oncancel: (event) => event.preventDefault() });
  document.body.append(fill(dialog, await signInPage(() => dialog.remove())));
  dialog.showModal();
}

addEventListener("signedout", signInAgain);
show();
