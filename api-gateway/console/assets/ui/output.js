// The output of a job or a build. It keeps to the end, unless the user has scrolled away from it.
import { h } from "../lib/dom.js";

const CHARACTERS_MAX = 500_000;
const PIECES_MAX = 5000;
const DRAW_DELAY_MS = 50;
const NEAR_END_PIXELS = 32;
const ESCAPE_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class Output {
  #text = h("pre.output", { role: "log", tabindex: 0 });
  #cutNote = h("div.output-note", { hidden: true }, "Only the end of the output is shown.");
  /** @type {HTMLElement[]} */
  #pieces = [];
  #characters = 0;
  #timer = null;

  constructor(label, placeholder) {
    this.#text.ariaLabel = label;
    this.placeholder = placeholder;
    this.element = h("div", {}, this.#cutNote, this.#text);
  }

  /** What it says while it is empty. */
  set placeholder(text) {
    this.#text.dataset.placeholder = text;
  }

  /** @param {"stdout" | "stderr" | "remark"} kind */
  append(text, kind) {
    const plain = text.replace(ESCAPE_SEQUENCE, "").slice(-CHARACTERS_MAX);
    this.#pieces.push(h(`span.${kind}`, {}, plain));
    this.#characters += plain.length;
    while (this.#characters > CHARACTERS_MAX || this.#pieces.length > PIECES_MAX) {
      const oldest = this.#pieces.shift();
      this.#characters -= oldest.textContent.length;
      oldest.remove();
      this.#cutNote.hidden = false;
    }
    this.#timer ??= setTimeout(() => this.#draw(), DRAW_DELAY_MS);
  }

  remark(text) {
    const isMidLine = this.#pieces.at(-1)?.textContent.endsWith("\n") === false;
    this.append(`${isMidLine ? "\n" : ""}${text}\n`, "remark");
  }

  #draw() {
    const view = this.#text;
    const wasAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PIXELS;
    view.append(...this.#pieces.filter((piece) => !piece.parentNode));
    if (wasAtEnd) {
      view.scrollTop = view.scrollHeight;
    }
    this.#timer = null;
  }
}
