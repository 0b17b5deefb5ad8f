// A figure, with its recent past as an area chart.
import { h, svg } from "../lib/dom.js";
import { REFRESH_MS } from "./live.js";

const WIDTH = 300;
const HEIGHT = 80;
const SPAN_MIN_MS = 20_000;
const GAP_MS = 10 * REFRESH_MS;

/** The least of 1, 2, 4, 8… that leaves some room above the value. */
function ceilingOf(value) {
  return 2 ** Math.ceil(Math.log2(Math.max(value * 1.1, 1)));
}

/** Splits the points where nobody was watching, rather than draw a guess. */
function unbrokenRuns(points) {
  const runs = [];
  points.forEach((point, index) => {
    if (index === 0 || point.time - points[index - 1].time > GAP_MS) {
      runs.push([]);
    }
    runs.at(-1).push(point);
  });
  return runs;
}

function plot(points, spanMs, top) {
  const now = points.at(-1).time;
  const x = ({ time }) => (WIDTH * (1 - (now - time) / spanMs)).toFixed(1);
  const y = ({ value }) => (HEIGHT * (1 - value / top)).toFixed(1);
  const shapes = unbrokenRuns(points).map((run) => {
    const line = `M${run.map((point) => `${x(point)} ${y(point)}`).join("L")}`;
    return [
      svg("path", { class: "area", d: `${line}V${HEIGHT}H${x(run[0])}z` }),
      svg("path", { class: "line", d: line }),
    ];
  });
  const rules = [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("");
  return [
    svg("path", { class: "rules", d: rules }),
    shapes,
    svg("path", { class: "now", d: `M${WIDTH} ${y(points.at(-1))}h0` }),
  ];
}

/**
 * @param {{title: string, detail: string, format: (value: number) => string,
 *          points: {time: number, value: number}[]}} chart with at least one point, oldest first
 */
export function chartCard({ title, detail, format, points }) {
  const latest = points.at(-1);
  const peak = Math.max(...points.map(({ value }) => value));
  const top = ceilingOf(peak);
  const spanMs = Math.max(latest.time - points[0].time, SPAN_MIN_MS);
  const picture = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${title} over time, at most ${format(peak)}`,
  }, plot(points, spanMs, top));
  return h("section.card.chart", { "aria-label": title },
    h("h2", {}, title),
    h("div.figure", {}, h("strong", {}, format(latest.value)), h("span.quiet", {}, detail)),
    h("div.axis", { "aria-hidden": "true" }, h("span", {}, format(top))),
    picture,
    h("div.axis", { "aria-hidden": "true" },
      h("span", {}, spanMs < 60_000 ? `${Math.round(spanMs / 1000)} s ago` : `${Math.round(spanMs / 60_000)} min ago`),
      h("span", {}, "now")));
}
