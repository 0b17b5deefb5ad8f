// Each lookup, connection and request that left a sandbox or a job, or was refused.
import { url } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { follow } from "../lib/events.js";
import { NONE, bytes, capitalize } from "../lib/format.js";
import { checkbox } from "../ui/fields.js";
import { table, titled } from "../ui/table.js";
import { badge, emptyState, loadingState } from "../ui/widgets.js";

const ENTRIES_MAX = 500;
const DRAW_DELAY_MS = 250;

function destinationCell({ protocol, name, address, port, request, status }) {
  const host = name ?? address ?? NONE;
  const detail = protocol === "dns" ? `${request} record` : [request, status].filter(Boolean).join(" → ");
  return titled(port ? `${host}:${port}` : host, request && detail);
}

const COLUMNS = [
  { title: "Time", cell: (entry) => new Date(entry.created_at).toLocaleTimeString() },
  { title: "Verdict", cell: (entry) => badge(entry.verdict) },
  { title: "Protocol", cell: (entry) => entry.protocol.toUpperCase() },
  { title: "Destination", kind: "wide", cell: destinationCell },
  { title: "Rule", cell: (entry) => [entry.rule ?? NONE, h("div.cell-detail", { title: entry.reason }, entry.reason)] },
  { title: "Sent", kind: "number", cell: (entry) => bytes(entry.bytes_sent) },
  { title: "Received", kind: "number", cell: (entry) => bytes(entry.bytes_received) },
];

/** @param {object[]} entries oldest first */
export function egressTable(entries) {
  return table("Egress log", COLUMNS, entries.toReversed());
}

export function egressPanel(signal, sandboxId) {
  const status = h("span.quiet", { role: "status" }, "Egress log, live and newest first");
  const body = h("div", {}, loadingState());
  const all = [];
  const denied = []; // kept apart, so that allowed traffic cannot push them out
  let shown = all;
  let timer = setTimeout(draw, DRAW_DELAY_MS);

  function draw() {
    timer = null;
    refill(body, shown.length > 0
      ? egressTable(shown)
      : emptyState("globe", shown === all ? "No traffic yet" : "Nothing was denied",
        "Lookups, connections and requests show here as they happen."));
  }

  function keep(entries, entry) {
    if (entries.push(entry) > ENTRIES_MAX) {
      entries.shift();
    }
  }

  follow(url`/v1/sandboxes/${sandboxId}/egress-log`, signal, (type, data) => {
    if (type !== "egress") {
      fill(status, capitalize(data.message ?? "The log has ended"));
      return;
    }
    keep(all, data);
    if (data.verdict === "denied") {
      keep(denied, data);
    }
    timer ??= setTimeout(draw, DRAW_DELAY_MS);
  });

  const filter = checkbox("Only denied", (isOn) => {
    shown = isOn ? denied : all;
    draw();
  });
  return [h("div.card-head", {}, status, filter), body];
}
