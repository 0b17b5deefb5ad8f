import { call, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, commandLine, runTime, shortId } from "../lib/format.js";
import { button, iconButton } from "../ui/buttons.js";
import { confirmDialog, formDialog } from "../ui/dialog.js";
import { field, fieldRow, filterBar, input, machineFields, machineOf, textArea } from "../ui/fields.js";
import { pagedTable, titled } from "../ui/table.js";
import { card, emptyState, page, pageHeader, timeAgo, workBadge } from "../ui/widgets.js";

const STATES = ["queued", "running", "succeeded", "failed", "canceled"];

export function jobName(job) {
  return job.name || shortId(job.id);
}

export function openJob({ job_id }) {
  location.hash = url`#/jobs/${job_id}`;
}

export function cancelJobDialog(job, onDone) {
  confirmDialog({
    title: `Cancel ${jobName(job)}?`,
    text: "Its sandbox is deleted, and its output is not kept.",
    submit: "Cancel job",
    onSubmit: () => call("POST", url`/v1/jobs/${job.id}:cancel`),
    onDone,
  });
}

function submitDialog() {
  formDialog({
    title: "New job",
    body: [
      field("Command", textArea("command", { required: true, placeholder: "python3 -c 'print(6 * 7)'" }),
        "It runs under sh, in a fresh sandbox."),
      fieldRow(
        field("Name", input("name", { placeholder: "Optional" })),
        field("Timeout", input("timeout", { value: "1h", required: true }))),
      machineFields(),
    ],
    submit: "Submit job",
    onSubmit: (values) => call("POST", "/v1/jobs", {
      ...machineOf(values),
      command: ["sh", "-c", values.command],
      timeout: values.timeout.trim(),
    }),
    onDone: openJob,
  });
}

function nameCell(job) {
  return titled(h("a", { href: url`#/jobs/${job.id}` }, jobName(job)), h("code", {}, commandLine(job.command)));
}

function empty(isFiltered) {
  return isFiltered
    ? emptyState("queue", "No job matches", "Names and templates must match in full.")
    : emptyState("queue", "No jobs yet", "A job waits in the queue, runs in a fresh sandbox, and keeps its output.");
}

export function jobsPage(signal) {
  const actionsCell = (job) =>
    !job.finished_at && iconButton("stop", `Cancel ${jobName(job)}`, () => cancelJobDialog(job, list.refresh));
  const list = pagedTable(signal, {
    label: "Jobs",
    path: "/v1/jobs",
    empty,
    columns: [
      { title: "Job", kind: "wide", cell: nameCell },
      { title: "State", cell: (job) => workBadge(job.state) },
      { title: "Template", cell: (job) => job.template },
      { title: "Exit code", kind: "number", cell: (job) => job.result?.exit_code ?? NONE },
      { title: "Ran for", kind: "number", cell: runTime },
      { title: "Submitted", cell: (job) => timeAgo(job.created_at) },
      { title: "Actions", kind: "row-actions", cell: actionsCell },
    ],
  });
  return page(
    pageHeader({
      title: "Jobs",
      about: "Queued commands, each in a sandbox of its own.",
      actions: button("New job", submitDialog, { symbol: "plus", kind: "primary" }),
    }),
    card(null, [filterBar(STATES, list.setFilter), list.element]));
}
