import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalize, shortId } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, copyButton, iconButton } from "../ui/buttons.js";
import { confirmDialog, formDialog, showDialog } from "../ui/dialog.js";
import { field, fieldRow, input, select } from "../ui/fields.js";
import { pagedTable, titled } from "../ui/table.js";
import { card, emptyState, notice, page, pageHeader, timeAgo } from "../ui/widgets.js";

const ABOUT = "A key belongs to one tenant, and its role says what it may do.";

const keyName = (key) => key.name || shortId(key.id);
const isOwn = (key) => key.id === session.identity.id;

function showSecret({ secret }) {
  showDialog({
    title: "Your new key",
    body: [
      notice("Copy it now. Only its hash is stored, so it cannot be shown again.", "warn"),
      h("div.secret", {}, h("code", {}, secret), copyButton("Copy the key", secret)),
    ],
  });
}

function createDialog(refresh) {
  const readonly = !session.roles.includes("operator");
  formDialog({
    title: "New API key",
    body: [
      field("Name", input("name", { placeholder: "What will use it" })),
      fieldRow(
        field("Role", select("role", session.roles.map((role) => [role, capitalize(role)]))),
        field("Tenant", input("tenant", { value: session.identity.tenant, required: true, readonly }))),
      h("p.hint", {}, "A member uses sandboxes, jobs and secrets. An admin also manages the tenant's keys, ",
        "and an operator the whole cluster."),
    ],
    submit: "Create key",
    onSubmit: ({ name, role, tenant }) => call("POST", "/v1/keys", { name: name || undefined, role, tenant }),
    onDone(key) {
      showSecret(key);
      refresh();
    },
  });
}

function revokeDialog(key, onDone) {
  confirmDialog({
    title: `Revoke ${keyName(key)}?`,
    text: `Whatever uses it is refused from now on${isOwn(key) ? ", and you are signed out" : ""}.`,
    submit: "Revoke",
    onSubmit: () => call("DELETE", url`/v1/keys/${key.id}`),
    onDone,
  });
}

function nameCell(key) {
  return titled([keyName(key), isOwn(key) && h("span.chip", {}, "This session")], h("code", {}, key.id));
}

export function keysPage(signal) {
  if (!session.roles.includes("admin")) {
    return page(
      pageHeader({ title: "API keys", about: ABOUT }),
      card(null, emptyState("key", "Keys are managed by admins",
        `You are signed in with a member's key. For another key, ask an admin of ${session.identity.tenant}.`)));
  }
  const list = pagedTable(signal, {
    label: "API keys",
    path: "/v1/keys",
    empty: () => emptyState("key", "No keys"),
    columns: [
      { title: "Name", kind: "wide", cell: nameCell },
      { title: "Role", cell: (key) => capitalize(key.role) },
      { title: "Tenant", cell: (key) => key.tenant },
      { title: "Created", cell: (key) => timeAgo(key.created_at) },
      {
        title: "Actions",
        kind: "row-actions",
        cell: (key) => iconButton("trash", `Revoke ${keyName(key)}`, () => revokeDialog(key, list.refresh)),
      },
    ],
  });
  const create = button("New key", () => createDialog(list.refresh), { symbol: "plus", kind: "primary" });
  return page(pageHeader({ title: "API keys", about: ABOUT, actions: create }), card(null, list.element));
}
