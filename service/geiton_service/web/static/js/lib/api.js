// Calls the API. Addresses are relative, so the page also works under a proxy's prefix.

import { defined, h, randomId } from "./dom.js";
import { withoutHints } from "./format.js";
import { kept, session } from "./session.js";

const TIMEOUT_MS = 60_000;
const RESEND_AFTER_MS = [500, 2000];

/**
 * @typedef {object} Options
 * @property {Api.Query} [query]
 * @property {object} [body] Sent as JSON, unless it is `FormData`.
 * @property {string | null} [key] The idempotency key. Random by default; null sends none.
 * @property {string} [token] A token to try instead of the stored one.
 * @property {boolean} [noTimeout]
 */

export class ApiError extends Error {
  /**
   * `status` is 0 if the server did not reply. `type` is the problem's type URI.
   * @param {number} status
   * @param {string} detail
   * @param {string} [type]
   */
  constructor(status, detail, type = "") {
    super(withoutHints(detail));
    this.detail = detail;
    this.status = status;
    this.type = type;
  }

  /** Whether the call needs confirmation. The message is then the question to ask. */
  get isQuestion() {
    return this.type.endsWith("/needs-confirmation");
  }

  /** Whether the call was based on data that has changed since. */
  get isStale() {
    return this.type.endsWith("/stale");
  }

  /** Whether no verdict came back, so that a write may have been made all the same. */
  get isUnanswered() {
    return [0, 502, 503, 504].includes(this.status);
  }

  /** Whether the same call may succeed later. */
  get isTransient() {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

let signIn = async () => {};

/**
 * Set the handler that gets a token after a 401. The call is then retried.
 * @param {() => Promise<void>} handler
 */
export function whenUnauthorised(handler) {
  signIn = handler;
}

/**
 * @template {string} Path
 * @param {Api.Known<"GET", Path>} path
 * @param {Api.Query} [query]
 * @param {Options} [options]
 * @returns {Promise<Api.Reply<"GET", Path>>}
 */
export const get = (path, query, options) => call("GET", path, { query, ...options });
/**
 * @template {string} Path
 * @param {Api.Known<"POST", Path>} path
 * @param {object} [body]
 * @param {Options} [options]
 * @returns {Promise<Api.Reply<"POST", Path>>}
 */
export const post = (path, body, options) => call("POST", path, { body, ...options });
/**
 * @template {string} Path
 * @param {Api.Known<"PUT", Path>} path
 * @param {object} body
 * @returns {Promise<Api.Reply<"PUT", Path>>}
 */
export const put = (path, body) => call("PUT", path, { body });
/**
 * @template {string} Path
 * @param {Api.Known<"DELETE", Path>} path
 * @returns {Promise<Api.Reply<"DELETE", Path>>}
 */
export const remove = (path) => call("DELETE", path);

/**
 * Fetch every page of a list, and concatenate their `field`.
 * @template {string} Path
 * @template {keyof Api.Reply<"GET", Path>} Field
 * @param {Api.Known<"GET", Path>} path
 * @param {Field} field
 * @param {Api.Query} [query]
 * @returns {Promise<Api.Reply<"GET", Path>[Field]>}
 */
export async function all(path, field, query = {}) {
  /** @type {any} Callers see the type in `@returns`. */
  const items = [];
  for (let cursor = 0; cursor !== null;) {
    const page = await call("GET", path, { query: { ...query, cursor, limit: 1000 } });
    items.push(...page[field]);
    cursor = page.next;
  }
  return items;
}

/**
 * Save a reply as a file. A plain link could not carry the token.
 * @template {string} Path
 * @param {Api.Known<"GET", Path>} path
 * @param {Api.Query} [query]
 */
export async function download(path, query) {
  const reply = await send("GET", path, { query, noTimeout: true });
  const [, name] = defined(reply.headers.get("Content-Disposition")?.match(/filename="?([^";]+)/));
  const href = URL.createObjectURL(await reply.blob().catch(unreachable));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

/**
 * Send files. If no reply comes they are sent again, and with the same `key` they count once.
 * @template {string} Path
 * @template {"POST" | "PUT"} M
 * @param {M} method
 * @param {Api.Known<M, Path>} path
 * @param {File[]} files
 * @param {Api.Query} [query]
 * @param {string} [key]
 * @returns {Promise<Api.Reply<M, Path>>}
 */
export async function upload(method, path, files, query, key = randomId()) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const pause of RESEND_AFTER_MS) {
    try {
      return await call(method, path, { body, query, key });
    } catch (error) {
      if (!(error instanceof ApiError && error.isUnanswered)) throw error;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
  return call(method, path, { body, query, key });
}

/**
 * Make a call whose path and reply are not type-checked. Prefer `get`, `post` and the others.
 * @param {Api.Method} method
 * @param {string} path
 * @param {Options} [options]
 */
export async function call(method, path, options = {}) {
  const reply = await (await send(method, path, options)).json().catch(unreachable);
  for (const part of [reply, reply.result]) {
    if (part?.warnings) part.warnings = part.warnings.map(withoutHints);
    if (part?.reason) part.reason = withoutHints(part.reason);
  }
  return reply;
}

/**
 * @param {Api.Method} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Response>}
 */
async function send(method, path, options) {
  const { query = {}, body, key = randomId(), token = kept.get("token") } = options;
  const isFile = body instanceof FormData;
  const headers = new Headers();
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body && !isFile) headers.set("Content-Type", "application/json");
  if (method !== "GET" && key) headers.set("Idempotency-Key", key);
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, String(value ?? "")]))
    .filter(([, value]) => value !== "");
  const reply = await fetch(`v1/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`, {
    method,
    headers,
    body: isFile ? body : JSON.stringify(body),
    signal: isFile || options.noTimeout ? null : AbortSignal.timeout(TIMEOUT_MS),
  }).catch(unreachable);
  if (reply.ok) return reply;
  if (reply.status === 401 && !options.token) {
    const before = session.caller?.name;
    await signIn();
    const now = session.caller?.name;
    // A write names its annotator, so it must not be retried under someone else's token.
    if (body && "annotator" in body && now !== before) {
      throw new ApiError(403, `${before} was signed in for this, and now ${now} is.`);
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

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, "Geiton cannot be reached. Check the connection, and that it is running.");
}
