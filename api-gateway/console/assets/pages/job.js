// One job: its output as it comes, and then what it left.
import { call, download, get, getItems, url } from "../lib/api.js";
import { chunkDecoder } from "../lib/base64.js";
import { fill, h } from "../lib/dom.js";
import { follow } from "../lib/events.js";
import { bytes, commandLine, runTime } from "../lib/format.js";
import { button, iconButton } from "../ui/buttons.js";
import { live } from "../ui/live.js";
import { Output } from "../ui/output.js";
import { table, titled } from "../ui/table.js";
import { card, copyableId, facts, notice, page, pageHeader, timeAgo, workBadge } from "../ui/widgets.js";
import { egressTable } from "./egress-log.js";
import { cancelJobDialog, jobName, openJob } from "./jobs.js";

function outcome(result) {
  if (result.status === "timed_out") {
    return "Timed out";
  }
  if (result.out_of_memory) {
    return "Out of memory";
  }
  return result.signal ? `Signal ${result.signal}` : `Exit code ${result.exit_code}`;
}

function summary(job, refresh) {
  const retry = async () => openJob(await call("POST", url`/v1/jobs/${job.id}:retry`));
  const problem = job.error?.message ?? job.result?.artifact_problem;
  return page(
    pageHeader({
      parent: ["Jobs", "#/jobs"],
      title: jobName(job),
      status: workBadge(job.state),
      about: copyableId(job.id),
      actions: job.finished_at
        ? button("Run again", retry, { symbol: "retry" })
        : button("Cancel job", () => cancelJobDialog(job, refresh), { symbol: "stop" }),
    }),
    problem && notice(problem, job.state === "failed" ? "bad" : "warn"),
    card(null, [
      h("pre.command", { tabindex: 0, "aria-label": "Command" }, commandLine(job.command)),
      facts([
        ["Template", job.template],
        ["Host", job.node],
        ["Attempts", `${job.attempts} of ${job.max_attempts}`],
        ["Submitted", timeAgo(job.created_at)],
        ["Ran for", job.finished_at && runTime(job)],
        ["Result", job.result && outcome(job.result)],
      ]),
    ]));
}

function followOutput(signal, id, onEnd) {
  const output = new Output("Output", "Waiting for output…");
  const decoders = { stdout: chunkDecoder(), stderr: chunkDecoder() };
  follow(url`/v1/jobs/${id}/events`, signal, (type, data) => {
    if (type === "stdout" || type === "stderr") {
      output.append(decoders[type](data.data_base64), type);
    } else if (type === "attempt" && data.attempt > 1) {
      output.remark(`Attempt ${data.attempt}`);
    } else if (type === "resync_required") {
      output.remark("Some output is left out here. Reload once the job has finished.");
    } else if (type === "error") {
      output.remark(data.message);
    } else if (type === "job") {
      output.placeholder = "There is no output.";
      onEnd();
    }
  });
  return output.element;
}

function artifactsTable(id, artifacts) {
  const save = ({ path }) => download(
    url`/v1/jobs/${id}/artifacts/` + path.split("/").map(encodeURIComponent).join("/"),
    path.split("/").at(-1));
  return table("Artifacts", [
    { title: "Path", kind: "wide", cell: (artifact) => titled(artifact.path) },
    { title: "Size", kind: "number", cell: (artifact) => bytes(artifact.size) },
    {
      title: "Actions",
      kind: "row-actions",
      cell: (artifact) => iconButton("download", `Download ${artifact.path}`, () => save(artifact)),
    },
  ], artifacts);
}

function leftovers(signal, id) {
  return live(signal, {
    isFinal: () => true,
    load: () => Promise.all([
      getItems(url`/v1/jobs/${id}/artifacts`, { signal }),
      get(url`/v1/jobs/${id}/egress-log`, { signal }),
    ]),
    render: ([artifacts, egress]) => page(
      artifacts.items.length > 0 && card("Artifacts", [
        artifactsTable(id, artifacts.items),
        artifacts.cursor && notice("There are more: `warren job artifacts` fetches them all."),
      ]),
      egress.data.length > 0 && card("Egress log", egressTable(egress.data))),
  }).element;
}

export function jobPage(signal, id) {
  const output = h("div");
  const rest = h("div");
  const view = live(signal, {
    load: () => get(url`/v1/jobs/${id}?output=false`, { signal }),
    isFinal: (job) => Boolean(job.finished_at),
    render(job) {
      if (!output.hasChildNodes()) {
        fill(output, card("Output", followOutput(signal, id, view.refresh)));
      }
      if (job.result) {
        fill(rest, leftovers(signal, id));
      }
      return summary(job, view.refresh);
    },
  });
  return page(view.element, output, rest);
}
