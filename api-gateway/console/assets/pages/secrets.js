import { call, url } from "../lib/api.js";
import { button, iconButton } from "../ui/buttons.js";
import { confirmDialog, formDialog } from "../ui/dialog.js";
import { field, input, lines, textArea } from "../ui/fields.js";
import { pagedTable, titled } from "../ui/table.js";
import { badge, card, chips, emptyState, page, pageHeader, timeAgo } from "../ui/widgets.js";

function valueFields(hosts = []) {
  const hostsInput = textArea("hosts", { rows: 2, placeholder: "api.github.com" });
  hostsInput.value = hosts.join("\n");
  return [
    field("Value", input("value", { type: "password", required: true }), "It is never shown again."),
    field("Hosts", hostsInput, "One on each line. The value is sent to no others. With none, it can go anywhere."),
  ];
}

function createDialog(onDone) {
  formDialog({
    title: "New secret",
    body: [field("Name", input("name", { required: true })), valueFields()],
    submit: "Store secret",
    onSubmit: ({ name, value, hosts }) => call("POST", "/v1/secrets", { name, value, hosts: lines(hosts) }),
    onDone,
  });
}

function replaceDialog(secret, onDone) {
  formDialog({
    title: `Replace ${secret.name}`,
    body: valueFields(secret.hosts),
    submit: "Replace",
    onSubmit: ({ value, hosts }) =>
      call("PUT", url`/v1/secrets/${secret.id}`, { value, hosts: lines(hosts), metadata: secret.metadata }),
    onDone,
  });
}

function deleteDialog(secret, onDone) {
  confirmDialog({
    title: `Delete ${secret.name}?`,
    text: "Requests that need it are refused from now on, in running sandboxes too.",
    submit: "Delete",
    onSubmit: () => call("DELETE", url`/v1/secrets/${secret.id}`),
    onDone,
  });
}

function hostsCell({ hosts }) {
  return hosts.length > 0 ? chips(hosts) : badge("any host", "warn");
}

export function secretsPage(signal) {
  const actionsCell = (secret) => [
    iconButton("pencil", `Replace ${secret.name}`, () => replaceDialog(secret, list.refresh)),
    iconButton("trash", `Delete ${secret.name}`, () => deleteDialog(secret, list.refresh)),
  ];
  const list = pagedTable(signal, {
    label: "Secrets",
    path: "/v1/secrets",
    empty: () => emptyState("lock", "No secrets yet", "Store a token here, and name it in a network policy."),
    columns: [
      { title: "Name", cell: (secret) => titled(secret.name) },
      { title: "Sent to", kind: "wide", cell: hostsCell },
      { title: "Version", kind: "number", cell: (secret) => secret.version },
      { title: "Updated", cell: (secret) => timeAgo(secret.updated_at) },
      { title: "Actions", kind: "row-actions", cell: actionsCell },
    ],
  });
  return page(
    pageHeader({
      title: "Secrets",
      about: "Added to requests outside the VM, so that a sandbox uses them and never sees them.",
      actions: button("New secret", () => createDialog(list.refresh), { symbol: "plus", kind: "primary" }),
    }),
    card(null, list.element));
}
