// One template: its versions, pools and builds.
import { call, get, url } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { NONE, bytes, shape, shortDigest } from "../lib/format.js";
import { button } from "../ui/buttons.js";
import { confirmDialog } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import { card, chips, page, pageHeader, timeAgo } from "../ui/widgets.js";
import { createSandboxDialog } from "./sandbox-actions.js";
import { buildDialog, buildsCard, poolsCard } from "./templates.js";

const VERSION_COLUMNS = [
  { title: "Digest", kind: "wide", cell: (version) => h("code", {}, shortDigest(version.content_hash)) },
  { title: "Tags", cell: (version) => chips(version.tags ?? []) },
  { title: "Default size", cell: ({ resources }) => (resources ? shape(resources) : NONE) },
  { title: "Stored", kind: "number", cell: ({ artifact_size_bytes: size }) => (size ? bytes(size) : NONE) },
  { title: "Built", cell: (version) => timeAgo(version.built_at) },
];

function deleteDialog(name) {
  confirmDialog({
    title: `Delete ${name}?`,
    text: "No new sandbox can be made from it. Those that exist keep working.",
    submit: "Delete",
    onSubmit: () => call("DELETE", url`/v1/templates/${name}`),
    onDone: () => (location.hash = "#/templates"),
  });
}

function summary({ name, description, stock, variants }) {
  return page(
    pageHeader({
      parent: ["Templates", "#/templates"],
      title: name,
      about: description ?? (stock && "Stock template"),
      actions: [
        !stock && button("Delete", () => deleteDialog(name), { symbol: "trash" }),
        !stock && button("New version", () => buildDialog(name), { symbol: "layers" }),
        button("New sandbox", () => createSandboxDialog(name), { symbol: "plus", kind: "primary" }),
      ],
    }),
    card("Versions", table("Versions", VERSION_COLUMNS, variants)));
}

export function templatePage(signal, name) {
  const rest = h("div.stack");
  const view = live(signal, {
    load: () => get(url`/v1/templates/${name}`, { signal }),
    render(template) {
      if (!rest.hasChildNodes()) {
        fill(rest, poolsCard(signal, template.name), !template.stock && buildsCard(signal, template.name));
      }
      return summary(template);
    },
  });
  return page(view.element, rest);
}
