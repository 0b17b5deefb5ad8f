import { h, uniqueId } from "../lib/dom.js";
import { icon } from "./icons.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/**
 * A panel is made when it is first shown, and then kept: a terminal outlasts a look at the files.
 * @param {string} base the address below which each tab has its own
 * @param {{name: string, label: string, symbol: string, create: () => Node}[]} entries
 */
export function tabs(base, entries, selectedName) {
  const panels = entries.map(({ label }) => h("div", { role: "tabpanel", id: uniqueId(), "aria-label": label }));

  function select(chosen) {
    entries.forEach((_, index) => {
      buttons[index].ariaSelected = String(index === chosen);
      buttons[index].tabIndex = index === chosen ? 0 : -1;
      panels[index].hidden = index !== chosen;
    });
    if (!panels[chosen].hasChildNodes()) {
      panels[chosen].append(entries[chosen].create());
    }
    history.replaceState(null, "", `${base}/${entries[chosen].name}`);
  }

  function tab({ label, symbol }, index) {
    const onkeydown = ({ key }) => {
      if (key in STEPS) {
        buttons.at((index + STEPS[key]) % buttons.length).focus();
      }
    };
    const attributes = { role: "tab", "aria-controls": panels[index].id };
    return h("button", { ...attributes, onkeydown, onclick: () => select(index) }, icon(symbol), label);
  }

  const buttons = entries.map(tab);
  select(Math.max(entries.findIndex(({ name }) => name === selectedName), 0));
  return h("div.stack", {}, h("div.tabs", { role: "tablist" }, buttons), panels);
}
