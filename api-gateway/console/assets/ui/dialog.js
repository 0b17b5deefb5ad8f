// Modal dialogs. The browser's <dialog> traps the focus, closes on Escape, and gives the focus back.
import { fill, h, uniqueId } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { button, whileBusy } from "./buttons.js";
import { valuesOf } from "./fields.js";
import { toastError } from "./toast.js";
import { notice } from "./widgets.js";

function open(title, content, className) {
  const heading = h("h2", { id: uniqueId() }, title);
  const attributes = { class: className, "aria-labelledby": heading.id, onclose: () => dialog.remove() };
  const dialog = h("dialog", attributes, heading, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function showDialog({ title, body, actions, isWide = false }) {
  const footer = h("div.dialog-actions", {}, actions, button("Close", () => dialog.close()));
  const dialog = open(title, h("div.form", {}, body, footer), isWide && "wide");
}

/**
 * Stays open, with what was typed, until `onSubmit` has succeeded. Then `onDone` gets its result.
 * @param {{title: string, body: any, submit: string, kind?: "primary" | "danger",
 *          onSubmit: (values: object) => Promise<any>, onDone: (result: any) => void}} form
 */
export function formDialog({ title, body, submit, kind = "primary", onSubmit, onDone }) {
  const problem = h("div.problem", { role: "alert" });
  const submitButton = h(`button.button.${kind}`, { type: "submit" }, submit);

  async function send() {
    fill(problem);
    const result = await onSubmit(valuesOf(form));
    dialog.close();
    onDone(result);
  }

  function showProblem(error) {
    if (dialog.isConnected) {
      fill(problem, notice(capitalize(error.message), "bad"));
    } else {
      toastError(error);
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submitButton, send).catch(showProblem);
  }

  const dismiss = button(kind === "danger" ? "Go back" : "Cancel", () => dialog.close());
  const footer = h("div.dialog-actions", {}, dismiss, submitButton);
  const form = h("form.form", { onsubmit }, body, problem, footer);
  const dialog = open(title, form);
}

/** Asks before something that cannot be undone. */
export function confirmDialog({ text, ...form }) {
  formDialog({ ...form, body: h("p.quiet", {}, text), kind: "danger" });
}
