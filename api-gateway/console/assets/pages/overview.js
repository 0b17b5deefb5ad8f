// The cluster for an operator, and the tenant's share of it for anyone else.
import { get, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalize, count, mebibytes, runtimeName, shape, shortDigest, shortId } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button } from "../ui/buttons.js";
import { chartCard } from "../ui/chart.js";
import { live } from "../ui/live.js";
import { table, titled } from "../ui/table.js";
import { badge, card, emptyState, meter, notice, page, pageHeader, timeAgo } from "../ui/widgets.js";
import { createSandboxDialog } from "./sandbox-actions.js";

const HISTORY_MS = 10 * 60_000;
const EVENTS_SHOWN = 6;
const TEMPLATES_REFRESH_MS = 30_000;

/** What the charts have seen. The API tells only the present. */
let samples = [];
session.addEventListener("change", () => (samples = []));

function charts(figures) {
  const time = Date.now();
  samples = [...samples.filter((sample) => time - sample.time < HISTORY_MS), { time, figures }];
  return h("div.charts", {}, figures.map((figure, index) => {
    const points = samples.map((sample) => ({ time: sample.time, value: sample.figures[index].value }));
    return chartCard({ format: count, ...figure, points });
  }));
}

function sum(items, name) {
  return items.reduce((total, item) => total + item[name], 0);
}

function hostState(node) {
  if (!node.connected) {
    return "offline";
  }
  if (node.draining || node.cordoned) {
    return node.draining ? "draining" : "cordoned";
  }
  return node.ready ? "ready" : "starting";
}

function hostDetail(node) {
  return node.problem ?? (node.vmm && runtimeName(node));
}

const HOST_COLUMNS = [
  { title: "Host", kind: "wide", cell: (node) => titled(node.name, hostDetail(node)) },
  { title: "State", cell: (node) => badge(hostState(node)) },
  { title: "Memory", cell: (node) => meter("Memory", node.used_memory_mib, node.memory_mib, mebibytes) },
  { title: "vCPUs", cell: (node) => meter("vCPUs", node.used_vcpus, node.vcpus, count) },
  { title: "Sandboxes", kind: "number", cell: (node) => count(node.sandboxes) },
  { title: "Free disk", kind: "number", cell: (node) => mebibytes(node.free_disk_mib) },
];

const POOL_COLUMNS = [
  { title: "Template", kind: "wide", cell: (pool) => titled(pool.template, shape(pool)) },
  { title: "Ready", cell: (pool) => meter("Ready", pool.ready, pool.target, count) },
];

const EVENT_COLUMNS = [
  {
    title: "Sandbox",
    kind: "wide",
    cell: ({ sandbox_id: id }) => h("a", { href: url`#/sandboxes/${id}` }, h("code", {}, shortId(id))),
  },
  { title: "Event", cell: ({ type }) => badge(type.replace("sandbox.", "")) },
  { title: "When", kind: "number", cell: (event) => timeAgo(event.created_at) },
];

/** Adds up the hosts' pools of each template and size. Another tenant's template has no name here. */
function clusterPools(nodes, templates) {
  const totals = new Map();
  for (const pool of nodes.flatMap((node) => node.pools)) {
    const digest = shortDigest(pool.template_digest);
    const id = `${digest} ${shape(pool)}`;
    const owner = templates.find(({ variants }) =>
      variants.some((variant) => shortDigest(variant.content_hash) === digest));
    const { ready = 0, target = 0 } = totals.get(id) ?? {};
    const template = owner?.name ?? digest;
    totals.set(id, { ...pool, id, template, ready: ready + pool.ready, target: target + pool.target });
  }
  return [...totals.values()];
}

function poolsAndEvents(pools, events) {
  return h("div.halves", {},
    card("Warm pools", pools.length > 0
      ? table("Warm pools", POOL_COLUMNS, pools)
      : emptyState("layers", "No warm pools", "A template's pool keeps sandboxes ready to be claimed.")),
    card("Recent activity", events.length > 0
      ? table("Recent activity", EVENT_COLUMNS, events)
      : emptyState("box", "Nothing yet", "What happens to your sandboxes shows here.")));
}

function queueFigure({ jobs }) {
  return { title: "Queued jobs", value: jobs.queued, detail: `${count(jobs.running)} running` };
}

function problems(status) {
  return status.problems.map((text) => notice(capitalize(text), status.health === "down" ? "bad" : "warn"));
}

function clusterView({ status, nodes, templates, events }) {
  const hosts = nodes.filter((node) => node.connected);
  const pools = clusterPools(hosts, templates);
  return [
    problems(status),
    charts([
      {
        title: "Sandboxes",
        value: sum(hosts, "sandboxes"),
        detail: `on ${hosts.length} ${hosts.length === 1 ? "host" : "hosts"}`,
      },
      {
        title: "Memory",
        value: sum(hosts, "used_memory_mib"),
        detail: `of ${mebibytes(sum(hosts, "memory_mib"))}`,
        format: mebibytes,
      },
      { title: "Warm sandboxes", value: sum(pools, "ready"), detail: `of ${count(sum(pools, "target"))}` },
      queueFigure(status),
    ]),
    card("Hosts", nodes.length > 0
      ? table("Hosts", HOST_COLUMNS, nodes)
      : emptyState("alert", "No hosts", "Start a worker, and it shows here.")),
    poolsAndEvents(pools, events),
  ];
}

function tenantView({ status, pools, events }) {
  const { sandboxes, vcpus, memory_mib } = status.capacity;
  const figure = (title, { used, limit }, format = count) =>
    ({ title, format, value: used, detail: limit ? `of ${format(limit)}` : "no limit" });
  return [
    problems(status),
    charts([
      figure("Sandboxes", sandboxes),
      figure("vCPUs", vcpus),
      figure("Memory", memory_mib, mebibytes),
      queueFigure(status),
    ]),
    poolsAndEvents(pools.map((pool) => ({ ...pool, ...pool.resources, target: pool.size })), events),
    notice("Hosts belong to the whole cluster, so they are shown only to an operator's key."),
  ];
}

export function overviewPage(signal) {
  const read = (path) => get(path, { signal });
  const list = async (path) => (await read(path)).data;
  const readEvents = () => list(`/v1/events?order=desc&limit=${EVENTS_SHOWN}`);
  let templates = [];
  let templatesReadAt = 0;

  async function loadCluster() {
    if (Date.now() - templatesReadAt > TEMPLATES_REFRESH_MS) {
      templates = await list("/v1/templates?limit=1000");
      templatesReadAt = Date.now();
    }
    const [status, nodes, events] = await Promise.all([read("/v1/status"), list("/v1/nodes"), readEvents()]);
    return { status, nodes, templates, events };
  }

  async function loadTenant() {
    const [status, pools, events] = await Promise.all([read("/v1/status"), list("/v1/pools"), readEvents()]);
    return { status, pools, events };
  }

  const isOperator = session.roles.includes("operator");
  const source = isOperator ? { load: loadCluster, render: clusterView } : { load: loadTenant, render: tenantView };
  return page(
    pageHeader({
      title: "Overview",
      about: isOperator ? "The whole cluster, as it is now." : "What your tenant is using now.",
      actions: button("New sandbox", createSandboxDialog, { symbol: "plus", kind: "primary" }),
    }),
    live(signal, { ...source, render: (data) => page(source.render(data)) }).element);
}
