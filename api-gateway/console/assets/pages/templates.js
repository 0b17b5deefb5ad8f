import { call, get, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, runTime, shape, shortId } from "../lib/format.js";
import { button, iconButton } from "../ui/buttons.js";
import { formDialog } from "../ui/dialog.js";
import { field, input, textArea } from "../ui/fields.js";
import { live } from "../ui/live.js";
import { pagedTable, table, titled } from "../ui/table.js";
import { card, chips, emptyState, meter, page, pageHeader, timeAgo, workBadge } from "../ui/widgets.js";
import { createSandboxDialog } from "./sandbox-actions.js";

const BUILDS_PER_PAGE = 10;

export function buildDialog(name) {
  const example = "FROM python:3.13\nRUN pip install pandas";
  formDialog({
    title: "Build a template",
    body: [
      field("Name", input("name", { value: name, required: true })),
      field("Dockerfile", textArea("dockerfile", { rows: 7, required: true, placeholder: example }),
        "To copy files from a folder, use warren template build."),
      field("Start command", input("start", { placeholder: "Optional" }),
        "Every sandbox begins with this already running."),
    ],
    submit: "Start build",
    onSubmit: (values) => call("POST", "/v1/builds", {
      name: values.name.trim(),
      dockerfile: values.dockerfile,
      start_command: values.start || undefined,
    }),
    onDone: (build) => (location.hash = url`#/builds/${build.id}`),
  });
}

/** Changes a pool, or makes one if `pool` has only its template. */
export function poolDialog({ template, tag = "latest", resources, size = 1 }, onDone) {
  formDialog({
    title: `Warm pool of ${template}:${tag}`,
    body: field("Sandboxes to keep ready", input("size", { type: "number", value: size, min: 0, required: true }),
      "For the whole cluster. 0 removes the pool."),
    submit: "Save",
    onSubmit: (values) =>
      call("PUT", url`/v1/templates/${template}/pool`, { tag, resources, size: Number(values.size) }),
    onDone,
  });
}

/** Of every template, unless one is named. */
export function poolsCard(signal, template) {
  const edit = (pool) => poolDialog(pool, view.refresh);
  const columns = [
    { title: "Template", kind: "wide", cell: (pool) => titled(`${pool.template}:${pool.tag}`) },
    { title: "Size", cell: (pool) => shape(pool.resources) },
    { title: "Ready", cell: (pool) => meter("Ready", pool.ready, pool.size, count) },
    {
      title: "Actions",
      kind: "row-actions",
      cell: (pool) => iconButton("pencil", `Resize the pool of ${pool.template}`, () => edit(pool)),
    },
  ];
  const view = live(signal, {
    load: async () => (await get("/v1/pools", { signal })).data
      .filter((pool) => !template || pool.template === template),
    render: (pools) => (pools.length > 0
      ? table("Warm pools", columns, pools)
      : emptyState("layers", "No pools of your own", "A template's pool keeps sandboxes ready to be claimed.")),
  });
  return card("Warm pools", view.element, template && button("Set pool", () => edit({ template })));
}

/** Of every template, unless one is named. */
export function buildsCard(signal, template) {
  const link = (build) => h("a", { href: url`#/builds/${build.id}` }, shortId(build.id));
  const list = pagedTable(signal, {
    label: "Builds",
    path: "/v1/builds",
    query: { template },
    pageSize: BUILDS_PER_PAGE,
    empty: () => emptyState("layers", "No builds", "Those of the last week show here, with their logs."),
    columns: [
      { title: "Build", kind: "wide", cell: (build) => titled(link(build), build.error?.message) },
      { title: "State", cell: (build) => workBadge(build.state) },
      { title: "Template", cell: (build) => build.template },
      { title: "Ran for", kind: "number", cell: runTime },
      { title: "Submitted", cell: (build) => timeAgo(build.created_at) },
    ],
  });
  return card("Builds", list.element);
}

const COLUMNS = [
  {
    title: "Template",
    kind: "wide",
    cell: ({ name, description, stock }) =>
      titled(h("a", { href: url`#/templates/${name}` }, name), description ?? (stock && "Stock template")),
  },
  { title: "Tags", cell: ({ variants }) => chips([...new Set(variants.flatMap(({ tags }) => tags ?? []))]) },
  { title: "Versions", kind: "number", cell: ({ variants }) => variants.length },
  { title: "Updated", cell: (template) => timeAgo(template.updated_at) },
  {
    title: "Actions",
    kind: "row-actions",
    cell: ({ name }) => iconButton("plus", `New sandbox from ${name}`, () => createSandboxDialog(name)),
  },
];

export function templatesPage(signal) {
  const list = pagedTable(signal, {
    label: "Templates",
    path: "/v1/templates",
    columns: COLUMNS,
    empty: () => emptyState("layers", "No templates yet", "Build one from a Dockerfile."),
  });
  return page(
    pageHeader({
      title: "Templates",
      about: "What a sandbox starts as: any Linux image, or a Dockerfile.",
      actions: button("Build template", buildDialog, { symbol: "plus", kind: "primary" }),
    }),
    card(null, list.element),
    poolsCard(signal),
    buildsCard(signal));
}
