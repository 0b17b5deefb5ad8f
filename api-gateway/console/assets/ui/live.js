// A part of a page that loads its data, and keeps it fresh while the tab is in view.
import { fill, h, refill } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { pause, untilVisible } from "../lib/time.js";
import { errorState, loadingState, notice } from "./widgets.js";

export const REFRESH_MS = 2000;

/**
 * @template T
 * @param {{load: () => Promise<T>, render: (data: T) => any, everyMs?: number,
 *          isFinal?: (data: T) => boolean}} source
 * @returns {{element: HTMLElement, refresh: () => Promise<void>}}
 */
export function live(signal, { load, render, everyMs = REFRESH_MS, isFinal = () => false }) {
  const warning = h("div.stale", { role: "status" });
  const content = h("div.live", {}, loadingState());
  let shown = null;
  let newest = 0;
  let polls = true;

  function showData(data) {
    fill(warning);
    polls = !isFinal(data);
    // Drawing the same again would lose the user's selection.
    const snapshot = JSON.stringify(data);
    if (snapshot !== shown) {
      shown = snapshot;
      refill(content, render(data));
    }
  }

  function showError(error) {
    polls = error.isPassing;
    if (shown !== null && error.isPassing) {
      fill(warning, notice(`This may be out of date. ${capitalize(error.message)}`, "warn"));
    } else {
      shown = null;
      refill(content, errorState(error, refresh));
    }
  }

  async function refresh() {
    const turn = ++newest;
    const show = await load().then(
      (data) => () => showData(data),
      (error) => () => showError(error),
    );
    if (turn === newest && !signal.aborted) {
      show();
    }
  }

  async function poll() {
    while (!signal.aborted) {
      if (polls) {
        await refresh();
      }
      await pause(everyMs);
      await untilVisible();
    }
  }

  queueMicrotask(poll);
  return { element: h("div", {}, warning, content), refresh };
}
