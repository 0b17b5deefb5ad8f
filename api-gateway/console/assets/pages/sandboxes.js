import { url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, shape } from "../lib/format.js";
import { button, iconButton } from "../ui/buttons.js";
import { filterBar } from "../ui/fields.js";
import { pagedTable, titled } from "../ui/table.js";
import { badge, card, emptyState, page, pageHeader, timeAgo } from "../ui/widgets.js";
import { createSandboxDialog, sandboxActions, sandboxName } from "./sandbox-actions.js";

const STATES = ["running", "paused", "suspended", "stopped", "failed"];

function nameCell(sandbox) {
  const link = h("a", { href: url`#/sandboxes/${sandbox.id}` }, sandboxName(sandbox));
  return titled(link, h("code", {}, sandbox.id));
}

function empty(isFiltered) {
  return isFiltered
    ? emptyState("box", "No sandbox matches", "Names and templates must match in full.")
    : emptyState("box", "No sandboxes yet", "Each is a microVM with its own kernel, disk and network policy.");
}

export function sandboxesPage(signal) {
  const actionsCell = (sandbox) =>
    sandboxActions(sandbox, { onChanged: list.refresh, onDeleted: list.refresh })
      .map(({ label, symbol, run }) => iconButton(symbol, `${label} ${sandboxName(sandbox)}`, run));
  const list = pagedTable(signal, {
    label: "Sandboxes",
    path: "/v1/sandboxes",
    empty,
    columns: [
      { title: "Name", kind: "wide", cell: nameCell },
      { title: "State", cell: (sandbox) => badge(sandbox.state) },
      { title: "Template", cell: (sandbox) => sandbox.template },
      { title: "Size", cell: (sandbox) => shape(sandbox.resources) },
      { title: "Host", cell: (sandbox) => sandbox.node ?? NONE },
      { title: "Created", cell: (sandbox) => timeAgo(sandbox.created_at) },
      { title: "Actions", kind: "row-actions", cell: actionsCell },
    ],
  });
  return page(
    pageHeader({
      title: "Sandboxes",
      about: "Your tenant's microVMs, newest first.",
      actions: button("New sandbox", createSandboxDialog, { symbol: "plus", kind: "primary" }),
    }),
    card(null, [filterBar(STATES, list.setFilter), list.element]));
}
