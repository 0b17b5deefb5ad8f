// Server-sent events. EventSource cannot send a key, so these are read with fetch.
import { ApiError, request } from "./api.js";
import { pause } from "./time.js";

const RECONNECT_MS = 2000;
const LAST_EVENTS = ["closed", "end", "error", "job"];

function parseEvent(block) {
  const fields = [...block.matchAll(/^(event|id|data): ?([^\n]*)/gm)];
  return Object.fromEntries(fields.map(([, name, value]) => [name, value]));
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) {
      return;
    }
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    yield* blocks.map(parseEvent).filter((event) => event.data);
  }
}

/**
 * Follows a stream to its last event, and resumes it where it was if the connection drops.
 * @param {(type: string, data: any) => void} onEvent a refusal comes as the event `error`
 */
export async function follow(path, signal, onEvent) {
  const headers = { Accept: "text/event-stream" };
  while (!signal.aborted) {
    try {
      const response = await request("GET", path, { headers, signal });
      for await (const { event, id, data } of eventsOf(response)) {
        if (id) {
          headers["Last-Event-ID"] = id;
        }
        onEvent(event, JSON.parse(data));
        if (LAST_EVENTS.includes(event)) {
          return;
        }
      }
    } catch (error) {
      if (!(error instanceof ApiError && error.isPassing)) {
        onEvent("error", error);
        return;
      }
    }
    await pause(RECONNECT_MS);
  }
}
