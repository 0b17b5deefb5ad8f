import { h } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { icon } from "./icons.js";

const NOTE_MS = 4000;
const ERROR_MS = 10_000;

function show(element, milliseconds) {
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), milliseconds);
}

export function toast(message) {
  show(h("div.toast", {}, icon("info"), message), NOTE_MS);
}

export function toastError(error) {
  show(h("div.toast.bad", {}, icon("alert"), capitalize(error.message)), ERROR_MS);
}
