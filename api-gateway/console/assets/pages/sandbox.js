// One sandbox: its details, terminal, files and network.
import { get, url } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, capitalize, count, duration, mebibytes, runtimeName, shape, shortId } from "../lib/format.js";
import { button } from "../ui/buttons.js";
import { live } from "../ui/live.js";
import { tabs } from "../ui/tabs.js";
import {
  badge, card, copyableId, emptyState, facts, metadataChips, meter, notice, page, pageHeader, timeAgo,
} from "../ui/widgets.js";
import { egressPanel } from "./egress-log.js";
import { sandboxActions, sandboxName } from "./sandbox-actions.js";
import { filesPanel } from "./sandbox-files.js";
import { policyPanel } from "./sandbox-policy.js";
import { terminalPanel } from "./sandbox-terminal.js";

const ON_A_HOST = ["running", "pausing", "paused", "resuming"];

function header(sandbox, onChanged) {
  const onDeleted = () => (location.hash = "#/sandboxes");
  return page(
    pageHeader({
      parent: ["Sandboxes", "#/sandboxes"],
      title: sandboxName(sandbox),
      status: badge(sandbox.state),
      about: copyableId(sandbox.id),
      actions: sandboxActions(sandbox, { onChanged, onDeleted })
        .map(({ label, symbol, run }) => button(label, run, { symbol })),
    }),
    sandbox.failure_message && notice(sandbox.failure_message, "bad"));
}

function details(sandbox) {
  const { runtime, parent_id: parent } = sandbox;
  const idleTime = sandbox.idle_timeout && duration(parseFloat(sandbox.idle_timeout) * 1000);
  return facts([
    ["Template", sandbox.template],
    ["Size", shape(sandbox.resources)],
    ["Disk", mebibytes(sandbox.resources.disk_mib)],
    ["Created", timeAgo(sandbox.created_at)],
    ["Host", sandbox.node],
    ["Runtime", runtime?.vmm && runtimeName(runtime)],
    ["When idle", idleTime && `${capitalize(sandbox.idle_action)} after ${idleTime}`],
    ["Forked from", parent && h("a", { href: url`#/sandboxes/${parent}` }, shortId(parent))],
    ["Metadata", metadataChips(sandbox.metadata)],
  ]);
}

function usagePanel(signal, id) {
  return live(signal, {
    load: () => get(url`/v1/sandboxes/${id}/stats`, { signal }),
    render: (stats) => facts([
      ["Memory", meter("Memory", stats.memory_current, stats.memory_max, bytes)],
      ["Disk", meter("Disk", stats.disk_current, stats.disk_max, bytes)],
      ["CPU time", duration(stats.cpu_usage_usec / 1000)],
      ["Processes", count(stats.pids_current)],
    ]),
  }).element;
}

export function sandboxPage(signal, id, tabName) {
  const body = h("div");
  const detailsBody = h("div");
  const watchers = [];
  let current = null;

  /** Holds a panel while the sandbox is in one of `states`, and otherwise says why not. */
  function whileIn(states, subject, createPanel) {
    const holder = h("div");
    let life = null;
    function update() {
      if (!states.includes(current.state)) {
        life?.abort();
        life = null;
        fill(holder, emptyState("moon", `The sandbox is ${current.state}`, `${subject} only while it runs.`));
      } else if (!life) {
        life = new AbortController();
        fill(holder, createPanel(AbortSignal.any([signal, life.signal]), id));
      }
    }
    watchers.push(update);
    update();
    return holder;
  }

  const entries = [
    {
      name: "details",
      label: "Details",
      symbol: "info",
      create: () => page(
        card("Usage", whileIn(["running"], "Usage is measured", usagePanel)),
        card("Configuration", detailsBody)),
    },
    {
      name: "terminal",
      label: "Terminal",
      symbol: "terminal",
      create: () => card(null, whileIn(["running"], "A terminal can be opened", terminalPanel)),
    },
    {
      name: "files",
      label: "Files",
      symbol: "folder",
      create: () => card(null, whileIn(["running"], "Files can be reached", filesPanel)),
    },
    {
      name: "network",
      label: "Network",
      symbol: "globe",
      create: () => page(
        card("Policy", policyPanel(signal, id)),
        card(null, whileIn(ON_A_HOST, "Its host keeps the log", egressPanel))),
    },
  ];

  const view = live(signal, {
    load: () => get(url`/v1/sandboxes/${id}`, { signal }),
    render(sandbox) {
      current = sandbox;
      fill(detailsBody, details(sandbox));
      watchers.forEach((update) => update());
      if (!body.hasChildNodes()) {
        body.append(tabs(url`#/sandboxes/${id}`, entries, tabName));
      }
      return header(sandbox, view.refresh);
    },
  });
  return page(view.element, body);
}
