// The small parts that pages are made of.
import { h } from "../lib/dom.js";
import { NONE, capitalize, fromNow } from "../lib/format.js";
import { button, copyButton } from "./buttons.js";
import { icon } from "./icons.js";

const TIME_REFRESH_MS = 20_000;
const TONES = {
  good: ["running", "succeeded", "ready", "allowed", "created", "resumed", "started"],
  bad: ["failed", "denied", "offline"],
  warn: ["paused", "cordoned", "draining", "queued", "waiting"],
  idle: ["suspended", "stopped", "canceled", "deleted", "member"],
};

/** A state, in words and in colour. Any other than those above is on its way somewhere. */
export function badge(state, tone) {
  tone ??= Object.keys(TONES).find((each) => TONES[each].includes(state)) ?? "busy";
  return h(`span.badge.${tone}`, {}, capitalize(state));
}

/** For a job or a build, to run is not yet to have succeeded. */
export function workBadge(state) {
  return badge(state, state === "running" ? "busy" : undefined);
}

export function chips(texts) {
  return texts.length > 0 ? h("span.chips", {}, texts.map((text) => h("code.chip", {}, text))) : NONE;
}

export function metadataChips(metadata) {
  return chips(Object.entries(metadata ?? {}).map(([name, value]) => `${name}=${value}`));
}

export function timeAgo(time) {
  return time ? h("time", { datetime: time, title: new Date(time).toLocaleString() }, fromNow(time)) : NONE;
}

setInterval(() => {
  for (const element of document.querySelectorAll("time")) {
    element.textContent = fromNow(element.dateTime);
  }
}, TIME_REFRESH_MS);

export function copyableId(id) {
  return h("span.copyable", {}, h("code", {}, id), copyButton("Copy the id", id));
}

/** @param {{title: any, about?: any, status?: Node, parent?: string[], actions?: any}} parts */
export function pageHeader({ title, about, status, parent, actions }) {
  return h("div.page-header", {},
    h("div.titles", {},
      parent && h("a.parent", { href: parent[1] }, parent[0]),
      h("div.title", {}, h("h1", {}, title), status),
      about && h("p.quiet", {}, about)),
    h("div.actions", {}, actions));
}

export function page(...parts) {
  return h("div.stack", {}, parts);
}

export function card(title, body, actions) {
  const head = title && h("div.card-head", {}, h("h2", {}, title), h("div.actions", {}, actions));
  return h("section.card", { "aria-label": title }, head, body);
}

/**
 * @param {[string, any][]} pairs those without a value are left out
 * @param {"compact" | "roomy"} layout
 */
export function facts(pairs, layout = "compact") {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined);
  return h(`dl.facts.${layout}`, {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

export function meter(label, used, total, format) {
  const text = `${format(used)} of ${format(total)}`;
  const bar = h("meter", { value: used, max: Math.max(total, 1), "aria-label": label });
  return h("div.meter", {}, h("span", {}, text), bar);
}

export function notice(text, tone = "idle") {
  return h(`div.notice.${tone}`, {}, icon(tone === "idle" ? "info" : "alert"), h("span", {}, text));
}

export function emptyState(symbol, title, text, action) {
  return h("div.state", {},
    h("div.state-icon", {}, icon(symbol)),
    h("strong", {}, title),
    text && h("p.quiet", {}, text),
    action);
}

export function errorState(error, retry) {
  const element = error.status === 404
    ? emptyState("info", "Not found", capitalize(error.message))
    : emptyState("alert", "This could not be loaded", capitalize(error.message), button("Try again", retry));
  element.role = "alert";
  return element;
}

export function loadingState() {
  return h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
}
