import { fill, h } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { ShellSession } from "../lib/shell-session.js";
import { openXterm } from "../lib/xterm.js";
import { button } from "../ui/buttons.js";
import { checkbox } from "../ui/fields.js";

const BACKLOG_CHARACTERS_MAX = 1024 * 1024;
const CHARACTERS_PER_TICK = 32 * 1024;
const TICK_MS = 16;

/** A browser cannot slow a WebSocket, so of a flood that outruns the screen, the oldest is dropped. */
function pacedWriter(terminal, signal) {
  let backlog = "";
  let isDraining = false;
  function drain() {
    isDraining = backlog !== "" && !signal.aborted;
    if (isDraining) {
      terminal.write(backlog.slice(0, CHARACTERS_PER_TICK));
      backlog = backlog.slice(CHARACTERS_PER_TICK);
      setTimeout(drain, TICK_MS);
    }
  }
  return (text) => {
    backlog = (backlog + text).slice(-BACKLOG_CHARACTERS_MAX);
    if (!isDraining) {
      drain();
    }
  };
}

async function runTerminal(signal, sandboxId, { screen, status, controls }) {
  const xterm = await openXterm(screen);
  if (signal.aborted) {
    xterm.dispose();
    return;
  }
  const { terminal } = xterm;
  const onStatus = (text) => fill(status, capitalize(text));
  const onOutput = pacedWriter(terminal, signal);
  let shell = null;

  function onOpen() {
    onStatus("Connected");
    shell.resize(terminal);
    terminal.focus();
  }

  function startShell() {
    shell?.hangUp();
    terminal.reset();
    onStatus("Connecting…");
    const size = { cols: terminal.cols, rows: terminal.rows };
    shell = new ShellSession(sandboxId, size, { onOutput, onStatus, onOpen, onEnd: onStatus });
  }

  // In a tab that is not shown, the screen has no size.
  const fit = () => screen.clientWidth > 0 && xterm.fit();
  const resizes = new ResizeObserver(fit);
  resizes.observe(screen);
  fit();
  xterm.onInput((text) => shell.type(text));
  xterm.onResize((size) => shell.resize(size));
  // Tab belongs to the shell, so this is the keyboard's way out.
  terminal.element.tabIndex = -1;
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === "Tab" && shiftKey));
  fill(controls,
    h("span.quiet.keyboard-hint", {}, h("kbd", {}, "Shift+Tab"), " leaves the terminal"),
    checkbox("Screen reader mode", xterm.setScreenReaderMode),
    button("New shell", startShell, { symbol: "retry" }));

  addEventListener("pagehide", () => shell.hangUp(), { signal });
  signal.addEventListener("abort", () => {
    shell.hangUp();
    resizes.disconnect();
    xterm.dispose();
  });
  startShell();
}

export function terminalPanel(signal, sandboxId) {
  const status = h("span.quiet", { role: "status" }, "Connecting…");
  const controls = h("div.actions");
  const screen = h("div.terminal-screen");
  runTerminal(signal, sandboxId, { screen, status, controls }).catch((error) => fill(status, error.message));
  return [h("div.card-head", {}, status, controls), h("div.terminal-frame", {}, screen)];
}
