// Calls the API. Addresses are relative, so the page also works under a proxy's prefix.

import { h, randomId } from "./dom.js";
import { kept, session } from "./session.js";

const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  /** The status is 0 when no reply came. */
  constructor(status, detail, type = "") {
    super(detail);
    Object.assign(this, { status, type });
  }

  /** Whether the message is a question, and the call may be made again once it is answered. */
  get isQuestion() {
    return this.type.endsWith("/needs-confirmation");
  }

  /** Whether the call rests on something that has changed since. */
  get isStale() {
    return this.type.endsWith("/stale");
  }

  /** Whether the same call may succeed later. */
  get isPassing() {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

let signIn = null;

/** Name what gets a token when the API asks for one. The call is then made again. */
export function whenUnauthorised(handler) {
  signIn = handler;
}

export const get = (path, query, options) => call("GET", path, { query, ...options });
export const post = (path, body, options) => call("POST", path, { body, ...options });
export const put = (path, body) => call("PUT", path, { body });
export const patch = (path, body) => call("PATCH", path, { body });
export const remove = (path, body) => call("DELETE", path, { body });

/** Gather a paged list to its end. */
export async function all(path, field, query = {}) {
  const items = [];
  for (let cursor = 0; cursor !== null;) {
    const page = await get(path, { ...query, cursor, limit: 1000 });
    items.push(...page[field]);
    cursor = page.next;
  }
  return items;
}

/** Save a reply as a file. A plain link could not carry the token. */
export async function download(path, query) {
  const reply = await send("GET", path, { query, unhurried: true });
  const [, name] = reply.headers.get("Content-Disposition").match(/filename="?([^";]+)/);
  const href = URL.createObjectURL(await reply.blob().catch(unreachable));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

export function withFile(file) {
  const form = new FormData();
  form.set("file", file);
  return form;
}

async function call(method, path, options = {}) {
  return (await send(method, path, options)).json().catch(unreachable);
}

async function send(method, path, options) {
  const { query = {}, body, key = randomId(), token = kept.get("token") } = options;
  const isFile = body instanceof FormData;
  const headers = new Headers();
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body && !isFile) headers.set("Content-Type", "application/json");
  if (method !== "GET" && key) headers.set("Idempotency-Key", key);
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => (value ?? "") !== "");
  const reply = await fetch(`v1/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`, {
    method,
    headers,
    body: isFile ? body : JSON.stringify(body),
    signal: isFile || options.unhurried ? null : AbortSignal.timeout(PATIENCE_MS),
  }).catch(unreachable);
  if (reply.ok) return reply;
  if (reply.status === 401 && !options.token) {
    const before = session.caller?.name;
    await signIn();
    // A write names its author, who may not be the person that has signed in now.
    if (body?.annotator && session.caller.name !== before) {
      throw new ApiError(
        403,
        `${before} was signed in for this, and now ${session.caller.name} is.`,
      );
    }
    return send(method, path, { ...options, key });
  }
  // A proxy in front of the service sends errors of its own, which are not JSON.
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(
    reply.status,
    problem.detail ?? `The server answered ${reply.status}.`,
    problem.type,
  );
}

function unreachable() {
  throw new ApiError(0, "Geiton cannot be reached. Check the connection, and that it is running.");
}
