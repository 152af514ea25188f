// Finds out who is signed in, and shows the page that the address names after its `#`.

import { Refusal, readCaller, token } from "./api.js";
import { fill, h } from "./dom.js";
import { inboxPage, promptPage } from "./pages/inbox.js";
import { limitsPage } from "./pages/limits.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { noRolePage, signInPage, signOut } from "./pages/sign-in.js";
import { startPage, workflowsPage } from "./pages/start.js";
import { storagePage } from "./pages/storage.js";
import { button, heading, toast } from "./parts.js";

// The server enforces the roles. They are here so that nobody is offered what would be refused.
const SECTIONS = [
  { name: "runs", label: "Runs", roles: ["viewer", "operator"], all: runsPage, one: runPage },
  { name: "inbox", label: "Inbox", roles: ["viewer", "operator", "approver"], all: inboxPage, one: promptPage },
  { name: "limits", label: "Limits", roles: ["viewer", "operator"], all: limitsPage },
  { name: "start", label: "Start", roles: ["operator"], all: workflowsPage, one: startPage },
  { name: "storage", label: "Storage", roles: ["admin"], all: storagePage },
];

const [main, nav, account] = ["main", "nav", "#account"].map((s) => document.querySelector(s));
let visit = new AbortController();

/** A page is a function that returns its content. Its `signal` tells it when it is left. */
async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.inert = true; // the last page's buttons must not work while the next one loads
  toast();
  const content = await page(signal).catch((error) =>
    error.status === 401 ? signInPage(show) : problem(error),
  );
  if (signal.aborted) return;
  fill(main, content).inert = false;
  scrollTo(0, 0);
  main.querySelector("h1")?.focus({ preventScroll: true });
  main.querySelector(".sign-in [type=password]")?.focus();
}

async function page(signal) {
  const me = await readCaller(signal).catch((error) => {
    if (error.status < 500) [nav, account].forEach((each) => fill(each));
    if (error.status !== 403 || !token.get()) throw error;
  });
  if (!me) return noRolePage(show);
  const may = (...roles) => roles.some((role) => me.data.roles.includes(role));
  const open = SECTIONS.filter((each) => may(...each.roles));
  const [, name, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)/);
  const section = name ? SECTIONS.find((each) => each.name === name) : (open[0] ?? SECTIONS[0]);

  const link = (each) =>
    h("a", { href: `#/${each.name}`, "aria-current": each === section && "page" }, each.label);
  fill(nav, open.map(link), may("viewer", "operator", "author") && h("a", { href: "../editor/" }, "Editor"));
  fill(account, me.data.name && [h("span", {}, me.data.name), button("Sign out", () => signOut(show))]);

  const draw = id ? section?.one : section?.all;
  if (!draw) throw new Error("There is no such page.");
  if (!open.includes(section)) throw new Error(`It needs the role ${section.roles.join(" or ")}.`);
  return draw({ id: decodeURIComponent(id), query: new URLSearchParams(query), may, signal });
}

const problem = (error) =>
  h("div", { class: "card notice" },
    heading("This page cannot be shown"),
    h("p", { class: "muted", role: "alert" }, error.message),
    error instanceof Refusal && !(error.status < 500) && button("Try again", show),
  );

/** Without this, holding Enter down would open a dialog and also confirm it. */
function ignoreHeldEnter(event) {
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) event.preventDefault();
}

addEventListener("keydown", ignoreHeldEnter);
addEventListener("hashchange", show);
addEventListener("signedout", show);
show();
