// One interface over Debian 12's xterm.js 3.8 and Debian 13's 5.3. Both draw on a canvas here,
// because their DOM renderers need inline styles, which the content security policy forbids.

const OPTIONS = {
  fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 13,
  lineHeight: 1.2,
  scrollback: 5000,
  theme: {
    background: "#101116",
    foreground: "#dfe1ea",
    cursor: "#a9a0ff",
    red: "#f47c7c",
    green: "#62d394",
    yellow: "#e9c46a",
    blue: "#7aa7ff",
    magenta: "#c79bf2",
    cyan: "#63cfd8",
    brightRed: "#ff9d9d",
    brightGreen: "#7fe3ab",
    brightYellow: "#f5d98b",
    brightBlue: "#9bbcff",
    brightMagenta: "#d9b6fa",
    brightCyan: "#8ae2e9",
  },
};

// Version 3.8 gives screen readers a space through innerHTML. Without a "<", that is only text.
globalThis.trustedTypes?.createPolicy("default", {
  createHTML: (text) => (text.includes("<") ? null : text),
});

/** Version 3.8 misses text that comes without a key, as from an emoji picker or from dictation. */
function onKeylessInput({ element }, listener) {
  let isKeyDown = false;
  element.addEventListener("keydown", () => (isKeyDown = true), true);
  element.addEventListener("keyup", () => (isKeyDown = false), true);
  element.addEventListener("input", ({ inputType, data }) => {
    if (inputType === "insertText" && !isKeyDown) {
      listener(data);
    }
  });
}

function openVersion3({ xterm: Terminal, fit }, parent) {
  const terminal = new Terminal({ ...OPTIONS, experimentalCharAtlas: "dynamic" });
  terminal.open(parent);
  return {
    terminal,
    fit: () => fit.fit(terminal),
    onInput(listener) {
      terminal.on("data", listener);
      onKeylessInput(terminal, listener);
    },
    onResize: (listener) => terminal.on("resize", listener),
    setScreenReaderMode: (isOn) => terminal.setOption("screenReaderMode", isOn),
    dispose: () => terminal.dispose(),
  };
}

function openVersion5({ xterm, fit, canvas }, parent) {
  // A guest's hyperlinks lead nowhere.
  const terminal = new xterm.Terminal({ ...OPTIONS, linkHandler: { activate() {} } });
  const fitter = new fit.FitAddon();
  terminal.loadAddon(fitter);
  terminal.loadAddon(new canvas.CanvasAddon());
  terminal.open(parent);
  return {
    terminal,
    fit: () => fitter.fit(),
    onInput: (listener) => terminal.onData(listener),
    onResize: (listener) => terminal.onResize(listener),
    setScreenReaderMode: (isOn) => (terminal.options.screenReaderMode = isOn),
    // The public dispose() has the canvas add-on put a DOM renderer in its place.
    dispose: () => terminal._core.dispose(),
  };
}

/** `terminal` in the result is xterm.js's own, for what both versions have in common. */
export async function openXterm(parent) {
  const vendor = await import("../vendor/xterm.js");
  return vendor.canvas ? openVersion5(vendor, parent) : openVersion3(vendor, parent);
}
