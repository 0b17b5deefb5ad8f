// What can be done to a sandbox, from the list or from its own page.
import { operate, url } from "../lib/api.js";
import { shortId } from "../lib/format.js";
import { confirmDialog, formDialog } from "../ui/dialog.js";
import { field, input, machineFields, machineOf } from "../ui/fields.js";
import { toast, toastError } from "../ui/toast.js";

const FORKS_MAX = 100;

export function sandboxName(sandbox) {
  return sandbox.name || shortId(sandbox.id);
}

export function createSandboxDialog(template) {
  formDialog({
    title: "New sandbox",
    body: [field("Name", input("name", { placeholder: "Optional" })), machineFields(template)],
    submit: "Create sandbox",
    onSubmit: (values) => operate("POST", "/v1/sandboxes", machineOf(values)),
    onDone: (operation) => (location.hash = url`#/sandboxes/${operation.target_id}/terminal`),
  });
}

function forkDialog(sandbox) {
  const copies = input("count", { type: "number", value: 1, min: 1, max: FORKS_MAX, required: true });
  formDialog({
    title: `Fork ${sandboxName(sandbox)}`,
    body: field("Copies", copies, "Each has this sandbox's memory, disk and running processes."),
    submit: "Fork",
    onSubmit: ({ count }) => operate("POST", url`/v1/sandboxes/${sandbox.id}:fork`, { count: Number(count) }),
    onDone({ result: { results } }) {
      const failures = results.filter(({ error }) => error);
      toast(`Forked ${results.length - failures.length} of ${results.length}`);
      if (failures.length > 0) {
        toastError(failures[0].error);
      }
      location.hash = "#/sandboxes";
    },
  });
}

function deleteDialog(sandbox, onDone) {
  confirmDialog({
    title: `Delete ${sandboxName(sandbox)}?`,
    text: "Its processes end and its files are lost. This cannot be undone.",
    submit: "Delete",
    onSubmit: () => operate("DELETE", url`/v1/sandboxes/${sandbox.id}`),
    onDone,
  });
}

/**
 * The actions that suit the sandbox's state.
 * @returns {{label: string, symbol: string, run: () => any}[]}
 */
export function sandboxActions(sandbox, { onChanged, onDeleted }) {
  const verb = (name) => () => operate("POST", url`/v1/sandboxes/${sandbox.id}:${name}`).finally(onChanged);
  const settled = ["running", "paused", "suspended", "stopped"];
  const actions = [
    { label: "Pause", symbol: "pause", from: ["running"], run: verb("pause") },
    { label: "Wake", symbol: "play", from: ["paused", "suspended"], run: verb("wake") },
    { label: "Start", symbol: "play", from: ["stopped"], run: verb("start") },
    { label: "Suspend", symbol: "moon", from: ["running", "paused"], run: verb("suspend") },
    { label: "Fork", symbol: "fork", from: settled, run: () => forkDialog(sandbox) },
    {
      label: "Delete",
      symbol: "trash",
      from: [...settled, "creating", "failed"],
      run: () => deleteDialog(sandbox, onDeleted),
    },
  ];
  return actions.filter(({ from }) => from.includes(sandbox.state));
}
