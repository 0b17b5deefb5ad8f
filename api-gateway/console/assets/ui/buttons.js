import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { toast, toastError } from "./toast.js";

/** Runs `action` unless the button is still busy. It is not disabled, which would drop the focus. */
export async function whileBusy(element, action) {
  if (element.ariaBusy === "true") {
    return;
  }
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

function actionButton(selector, attributes, action, ...children) {
  const onclick = () => whileBusy(element, action).catch(toastError);
  const element = h(selector, { type: "button", onclick, ...attributes }, children);
  return element;
}

/** @param {{symbol?: string, kind?: "plain" | "primary" | "danger", disabled?: boolean}} options */
export function button(label, action, { symbol, kind = "plain", disabled = false } = {}) {
  return actionButton(`button.button.${kind}`, { disabled }, action, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, action) {
  const attributes = { "aria-label": label, title: label };
  return actionButton("button.icon-button", attributes, action, icon(symbol));
}

/** Looks like a link, for what has no address of its own. */
export function textButton(content, action) {
  return actionButton("button.text-button", {}, action, content);
}

export function copyButton(label, text) {
  return iconButton("copy", label, async () => {
    if (!navigator.clipboard) {
      throw new Error("Over plain HTTP, select the text and copy it yourself.");
    }
    await navigator.clipboard.writeText(text);
    toast("Copied");
  });
}
