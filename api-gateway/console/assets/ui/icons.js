import { svg } from "../lib/dom.js";

// Strokes on a grid of 16 by 16.
const PATHS = {
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  box: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 8l5.5-3.2M8 8v6.2",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 13.5h11",
  file: "M3.5 2h6l3 3v9h-9zM9 2v3.5h3.5",
  folder: "M2 3.5h4.2l1.5 1.8H14v7.7H2z",
  fork: "M8 14V9M8 9L4 5.5V2M8 9l4-3.5V2",
  globe: "M8 2a6 6 0 100 12A6 6 0 008 2zM2 8h12M8 2c-3 3-3 9 0 12M8 2c3 3 3 9 0 12",
  grid: "M2.5 2.5h4v6h-4zM9.5 2.5h4v3h-4zM2.5 11.5h4v2h-4zM9.5 8.5h4v5h-4z",
  info: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 7.5V11M8 5.2v.1",
  key: "M5 8a3 3 0 100 6 3 3 0 000-6zM7.2 8.8L13.5 2.5M11.5 4.5l2 2",
  layers: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  link: "M3 13V9a3 3 0 013-3h7M10 3l3 3-3 3",
  lock: "M3 7h10v7H3zM5.2 7V4.8a2.8 2.8 0 015.6 0V7",
  moon: "M13.5 9.5a5.8 5.8 0 11-7-7 4.8 4.8 0 007 7z",
  pause: "M5.5 3v10M10.5 3v10",
  pencil: "M2.5 13.5l.7-3.2L11 2.5 13.5 5l-7.8 7.8z",
  play: "M4.5 2.8v10.4L13 8z",
  plus: "M8 3v10M3 8h10",
  queue: "M2.5 4h11M2.5 8h5M2.5 12h5M10.5 7.5v5l3.5-2.5z",
  retry: "M13.3 9.5A5.5 5.5 0 1112.5 4.8M13 2v3.2H9.8",
  stop: "M4 4h8v8H4z",
  terminal: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5.5h5M8 8h6M8 10.5h5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 13.5h11",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
