// The controls of forms. A form's values are read by their controls' names.
import { getItems } from "../lib/api.js";
import { fill, h, uniqueId } from "../lib/dom.js";
import { capitalize, shape } from "../lib/format.js";

const PLAIN_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
const FILTER_DELAY_MS = 200;

export function field(label, control, hint) {
  control.id = uniqueId();
  const note = hint && h("p.hint", { id: uniqueId() }, hint);
  if (note) {
    control.setAttribute("aria-describedby", note.id);
  }
  return h("div.field", {}, h("label", { for: control.id }, label), control, note);
}

export function fieldRow(...fields) {
  return h("div.field-row", {}, fields);
}

export function input(name, attributes) {
  return h("input", { name, ...PLAIN_TEXT, ...attributes });
}

export function textArea(name, attributes) {
  return h("textarea", { name, rows: 3, ...PLAIN_TEXT, ...attributes });
}

function options(choices) {
  return choices.map(([value, label]) => h("option", { value }, label));
}

/** @param {[string | number, string][]} choices values and their labels */
export function select(name, choices, attributes) {
  return h("select", { name, ...attributes }, options(choices));
}

export function checkbox(label, onChange) {
  const onchange = (event) => onChange(event.target.checked);
  return h("label.checkbox", {}, h("input", { type: "checkbox", onchange }), label);
}

export function valuesOf(form) {
  return Object.fromEntries(new FormData(form));
}

/** Splits at line ends, and not at commas, which a network rule may hold. */
export function lines(text) {
  return text.split("\n").map((line) => line.trim()).filter(Boolean);
}

/** Filters a list by name, template and state. */
export function filterBar(states, onChange) {
  let timer = null;
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(() => onChange(valuesOf(form)), FILTER_DELAY_MS);
  }
  const stateChoices = [["", "Any state"], ...states.map((state) => [state, capitalize(state)])];
  const form = h("form.toolbar", { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    input("name", { type: "search", placeholder: "Exact name", "aria-label": "Filter by name" }),
    input("template", { type: "search", placeholder: "Template", "aria-label": "Filter by template" }),
    select("state", stateChoices, { "aria-label": "Filter by state" }));
  return form;
}

/** What a sandbox and a job both ask: a template, a size and a network. `machineOf` reads them. */
export function machineFields(template = "base") {
  const known = h("datalist", { id: uniqueId() });
  getItems("/v1/templates").then(
    ({ items }) => fill(known, items.map(({ name }) => h("option", { value: name }))),
    () => {}, // they are only suggestions
  );
  const sizes = [[1, 512], [1, 1024], [2, 2048], [4, 4096], [8, 16384]].map(([vcpu, memory_mib]) => [
    JSON.stringify({ vcpu, memory_mib }),
    shape({ vcpu, memory_mib }),
  ]);
  return [
    known,
    fieldRow(
      field("Template", input("template", { value: template, list: known.id, required: true })),
      field("Size", select("size", [["", "The template's"], ...sizes]))),
    field("Allowed hosts", textArea("hosts", { rows: 2, placeholder: "pypi.org\n*.pythonhosted.org" }),
      "One rule on each line. Everything else is blocked."),
  ];
}

export function machineOf({ name, template, size, hosts }) {
  const allow = lines(hosts);
  return {
    name: name || undefined,
    template: template.trim(),
    resources: size ? JSON.parse(size) : undefined,
    network_policy: allow.length > 0 ? { egress: { allow } } : undefined,
  };
}
