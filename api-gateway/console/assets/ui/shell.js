// What surrounds every page: the navigation, and who is signed in.
import { h } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { session } from "../lib/session.js";
import { iconButton } from "./buttons.js";
import { icon } from "./icons.js";
import { switchTheme } from "./theme.js";

const SECTIONS = [
  ["", "Overview", "grid"],
  ["sandboxes", "Sandboxes", "box"],
  ["jobs", "Jobs", "queue"],
  ["templates", "Templates", "layers"],
  ["secrets", "Secrets", "lock"],
  ["keys", "API keys", "key"],
];

export function brand() {
  return h("div.brand", {}, h("img", { src: "/console/logo.svg", alt: "" }), "Warren");
}

function account() {
  const { tenant, role } = session.identity;
  return h("div.account", {},
    h("div.who", {}, h("strong", { title: tenant }, tenant), h("span.quiet", {}, `${capitalize(role)} key`)),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", () => session.end()));
}

export function createShell() {
  const main = h("main", { tabindex: -1 });
  const links = SECTIONS.map(([section, label, symbol]) =>
    h("a", { href: `#/${section}` }, icon(symbol), label));
  const sidebar = h("header.sidebar", {}, brand(), h("nav", { "aria-label": "Main" }, links), account());
  return {
    element: h("div.shell", {}, sidebar, main),
    show(section, page) {
      links.forEach((link, index) => {
        link.ariaCurrent = SECTIONS[index][0] === section ? "page" : null;
      });
      main.replaceChildren(page);
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}
