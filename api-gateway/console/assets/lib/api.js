// The native API, under the session's key.
import { session } from "./session.js";
import { pause } from "./time.js";

const OPERATION_POLL_MS = 500;
const WAIT = { Prefer: "wait=20" };

export class ApiError extends Error {
  /** @param {number} status 0 if the gateway did not answer */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may yet succeed. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** A template tag that escapes its values: url`/v1/secrets/${name}`. */
export function url(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Leaves out the parameters that are empty. */
export function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  const pairs = given.map(([name, value]) => url`${name}=${value}`);
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/**
 * Resolves to a response that succeeded. A Blob is sent as it is, and any other body as JSON.
 * @param {{body?: any, headers?: object, signal?: AbortSignal, key?: string}} options
 */
export async function request(method, path, { body, headers, signal, key = session.key } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    signal,
    cache: "no-store",
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      Authorization: `Bearer ${key}`,
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(() => {
    throw new ApiError(0, "The gateway does not answer.");
  });
  if (response.ok) {
    return response;
  }
  if (response.status === 401 && key === session.key) {
    session.end("Your key is no longer valid. Sign in with another.");
  }
  const failure = await response.json().catch(() => ({}));
  throw new ApiError(response.status, failure.message ?? `The answer was ${response.status}.`);
}

export async function call(method, path, body, options) {
  return (await request(method, path, { body, ...options })).json();
}

export function get(path, options) {
  return call("GET", path, undefined, options);
}

/** Reads up to `count` items. Under a filter, one page can be short without being the last. */
export async function getItems(path, { count = 1000, cursor = null, signal, query } = {}) {
  const items = [];
  do {
    const limit = count - items.length;
    const page = await get(withQuery(path, { ...query, limit, cursor }), { signal });
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor && items.length < count);
  return { items, cursor };
}

/** Makes a lifecycle call, and resolves to its operation once that has succeeded. */
export async function operate(method, path, body) {
  const accepted = await call(method, path, body, { headers: WAIT });
  let operation = accepted.operation;
  while (!operation?.completed_at) {
    await pause(OPERATION_POLL_MS);
    operation = await get(url`/v1/operations/${accepted.operation_id}`);
  }
  if (operation.state === "failed") {
    throw new Error(operation.terminal_error?.message ?? "The operation failed.");
  }
  return operation;
}

export async function download(path, name) {
  const bytes = await (await request("GET", path)).blob();
  // A blob has the console's origin, so it must never be something that a browser would show.
  const href = URL.createObjectURL(bytes.slice(0, bytes.size, "application/octet-stream"));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href));
}
