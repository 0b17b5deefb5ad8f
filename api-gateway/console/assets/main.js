// Shows the page that the URL's fragment names, or the sign-in page.
import { get } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { session } from "./lib/session.js";
import { buildPage } from "./pages/build.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { keysPage } from "./pages/keys.js";
import { overviewPage } from "./pages/overview.js";
import { sandboxPage } from "./pages/sandbox.js";
import { sandboxesPage } from "./pages/sandboxes.js";
import { secretsPage } from "./pages/secrets.js";
import { signInPage } from "./pages/sign-in.js";
import { templatePage } from "./pages/template.js";
import { templatesPage } from "./pages/templates.js";
import { createShell } from "./ui/shell.js";
import { applyTheme } from "./ui/theme.js";
import { emptyState, errorState } from "./ui/widgets.js";

/**
 * A page takes a signal that is aborted when the user leaves it, and the rest of its path.
 * @typedef {(signal: AbortSignal, ...rest: string[]) => Node} Page
 * @type {Map<string, {section: string, title: string, list?: Page, item?: Page}>}
 */
const ROUTES = new Map([
  ["", { section: "", title: "Overview", list: overviewPage }],
  ["sandboxes", { section: "sandboxes", title: "Sandboxes", list: sandboxesPage, item: sandboxPage }],
  ["jobs", { section: "jobs", title: "Jobs", list: jobsPage, item: jobPage }],
  ["templates", { section: "templates", title: "Templates", list: templatesPage, item: templatePage }],
  ["builds", { section: "templates", title: "Build", item: buildPage }],
  ["secrets", { section: "secrets", title: "Secrets", list: secretsPage }],
  ["keys", { section: "keys", title: "API keys", list: keysPage }],
]);

const app = document.getElementById("app");
let visit = new AbortController();
let shell = null;

function pathSegments() {
  try {
    return location.hash.replace(/^#\/?/, "").split("/").map(decodeURIComponent);
  } catch {
    return ["malformed"];
  }
}

function missingPage() {
  return emptyState("info", "There is no such page", h("a", { href: "#/" }, "Go to the overview"));
}

function render() {
  visit.abort();
  visit = new AbortController();
  document.querySelector("dialog")?.remove();
  if (!session.identity) {
    shell = null;
    document.title = "Sign in · Warren";
    app.replaceChildren(signInPage());
    app.querySelector("input").focus();
    return;
  }
  if (!shell) {
    shell = createShell();
    app.replaceChildren(shell.element);
  }
  const [first, ...rest] = pathSegments();
  const route = ROUTES.get(first);
  const page = (rest[0] ? route?.item : route?.list) ?? missingPage;
  document.title = `${route?.title ?? "Not found"} · Warren`;
  shell.show(route?.section, page(visit.signal, ...rest));
}

/** After a reload, the tab still has its key, which may have been revoked meanwhile. */
async function start() {
  try {
    if (session.key) {
      session.begin(session.key, await get("/v1/keys/current"));
    }
  } catch (error) {
    if (session.key) {
      app.replaceChildren(errorState(error, start));
      return;
    }
  }
  session.addEventListener("change", render);
  addEventListener("hashchange", render);
  render();
}

applyTheme();
start();
