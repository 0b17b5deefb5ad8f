import { getItems } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button } from "./buttons.js";
import { live } from "./live.js";

const PAGE_SIZE = 50;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: any) => any} cell
 * @property {"wide" | "number" | "row-actions"} [kind] a wide one takes the room that is left
 */

/** @param {Column[]} columns */
export function table(label, columns, items) {
  const heading = ({ title, kind }) =>
    h("th", { scope: "col", class: kind }, kind === "row-actions" ? h("span.unseen", {}, title) : title);
  const row = (item) =>
    h("tr", { "data-key": item.id ?? item.name },
      columns.map(({ cell, kind }) => h("td", { class: kind }, cell(item))));
  return h("div.scroller", {},
    h("table", { "aria-label": label },
      h("thead", {}, h("tr", {}, columns.map(heading))),
      h("tbody", {}, items.map(row))));
}

/** A cell with a name, and below it a line that says more. */
export function titled(title, detail) {
  return [h("div.cell-title", {}, title), detail && h("div.cell-detail", {}, detail)];
}

/**
 * A live table of one of the API's lists, a page at a time.
 * @param {{label: string, path: string, columns: Column[], query?: object, pageSize?: number,
 *          everyMs?: number, empty: (isFiltered: boolean) => Node}} list
 */
export function pagedTable(signal, { label, path, columns, query, empty, everyMs, pageSize = PAGE_SIZE }) {
  let filter = {};
  let trail = []; // the cursors that led to this page

  function turnTo(cursors) {
    trail = cursors;
    return view.refresh();
  }

  function pager(next) {
    return h("div.pager", {},
      h("span.quiet", {}, `Page ${trail.length + 1}`),
      button("Previous", () => turnTo(trail.slice(0, -1)), { disabled: trail.length === 0 }),
      button("Next", () => turnTo([...trail, next]), { disabled: !next }));
  }

  const view = live(signal, {
    everyMs,
    async load() {
      const options = { signal, count: pageSize, cursor: trail.at(-1), query: { ...query, ...filter } };
      return { ...(await getItems(path, options)), isFiltered: Object.values(filter).some(Boolean) };
    },
    render: ({ items, cursor, isFiltered }) => [
      items.length > 0 ? table(label, columns, items) : empty(isFiltered),
      (cursor || trail.length > 0) && pager(cursor),
    ],
  });

  function setFilter(values) {
    filter = values;
    turnTo([]);
  }

  return { ...view, setFilter };
}
