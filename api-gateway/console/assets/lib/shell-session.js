// A shell in a sandbox, over a terminal session's WebSocket.
import { call, url } from "./api.js";
import { chunkDecoder, toBase64 } from "./base64.js";

const LOGIN_SHELL = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];
const INPUT_FRAME_BYTES = 64 * 1024;
const SIGHUP = 1;

export class ShellSession {
  #socket = null;
  #seq = 0;
  #hasEnded = false;
  #decode = chunkDecoder();
  #listener;
  #sandboxId;
  #processId = null;

  /**
   * @param {{onOutput: (text: string) => void, onStatus: (text: string) => void,
   *          onOpen: () => void, onEnd: (reason: string) => void}} listener
   */
  constructor(sandboxId, size, listener) {
    this.#sandboxId = sandboxId;
    this.#listener = listener;
    this.#connect(size).catch((error) => this.#end(error.message));
  }

  type(text) {
    const bytes = new TextEncoder().encode(text);
    for (let start = 0; start < bytes.length; start += INPUT_FRAME_BYTES) {
      const data_base64 = toBase64(bytes.subarray(start, start + INPUT_FRAME_BYTES));
      this.#send({ type: "input", seq: ++this.#seq, data_base64 });
    }
  }

  resize({ cols, rows }) {
    this.#send({ type: "resize", cols, rows });
  }

  /** A shell outlives its connection unless it is told, as a closing terminal window tells it. */
  hangUp() {
    if (this.#socket?.readyState === WebSocket.OPEN) {
      this.#send({ type: "signal", seq: ++this.#seq, signal: SIGHUP });
    } else if (this.#processId) {
      const path = url`/v1/sandboxes/${this.#sandboxId}/processes/${this.#processId}:signal`;
      call("POST", path, { signal: SIGHUP }).catch(() => {}); // it may have ended by itself
    }
    this.#hasEnded = true;
    this.#socket?.close();
  }

  async #connect(size) {
    const created = await call("POST", url`/v1/sandboxes/${this.#sandboxId}/terminal-sessions`, {
      command: LOGIN_SHELL,
      env: { TERM: "xterm-256color" },
      tag: "console",
      size,
    });
    if (this.#hasEnded) {
      return;
    }
    // Not attach.url: behind a proxy, only the page's own origin is sure to be reachable.
    const origin = location.origin.replace(/^http/, "ws");
    this.#socket = new WebSocket(origin + url`/v1/sessions/${created.id}/attach`);
    this.#socket.onopen = () => this.#send({ type: "attach", token: created.attach.token });
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#end("The connection was lost");
  }

  #send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) {
      this.#socket.send(JSON.stringify(frame));
    }
  }

  #receive(frame) {
    switch (frame.type) {
      case "process_started":
        this.#processId = frame.process_id;
        this.#listener.onOpen();
        break;
      case "stdout":
      case "stderr":
        this.#listener.onOutput(this.#decode(frame.data_base64));
        break;
      case "backend_reconnecting":
        this.#listener.onStatus("Reconnecting…");
        break;
      case "backend_reconnected":
        this.#listener.onStatus("Connected");
        break;
      case "process_exited":
        this.#processId = null;
        this.#end(`The shell exited with ${frame.exit_code}`);
        break;
      case "error":
        if (frame.seq) {
          this.#listener.onStatus(frame.message);
        } else {
          this.#end(frame.message);
        }
        break;
    }
  }

  #end(reason) {
    if (!this.#hasEnded) {
      this.#hasEnded = true;
      this.#listener.onEnd(reason);
    }
  }
}
