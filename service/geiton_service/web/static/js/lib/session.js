// Browser storage, and the current user.

import { defined, randomId } from "./dom.js";

const PREFIX = "geiton.";
const SCOPES = ["tag", "annotate", "admin"];

/** JSON values in `localStorage`. */
export const kept = {
  /** @param {string} key */
  get: (key) => JSON.parse(localStorage.getItem(PREFIX + key) ?? "null"),
  /**
   * @param {string} key
   * @param {unknown} value
   */
  set: (key, value) => localStorage.setItem(PREFIX + key, JSON.stringify(value)),
  /** @param {string} key */
  remove: (key) => localStorage.removeItem(PREFIX + key),
  /** @param {string} start */
  keysUnder: (start) =>
    Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX + start))
      .map((key) => key.slice(PREFIX.length))
      .sort(),
};

/** JSON values in `sessionStorage`, whose quota is separate from that of the unsent answers. */
export const keptInTab = {
  /** @param {string} key */
  get: (key) => JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null"),
  /**
   * @param {string} key
   * @param {unknown} value
   */
  set(key, value) {
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(PREFIX + key); // Over quota: do not leave an outdated value.
    }
  },
};

/**
 * Call `act` when another tab changes the token or the name.
 * @param {Action} act
 */
export function whenPersonChanges(act) {
  const keys = [`${PREFIX}token`, `${PREFIX}annotator`];
  addEventListener("storage", ({ key }) => key !== null && keys.includes(key) && act());
}

export const session = {
  /**
   * The token's name, scope and model, from GET /v1/caller. Null until that has replied.
   * @type {Api.Caller | null}
   */
  caller: null,

  /**
   * Store a token. An annotator name entered under another token is forgotten.
   * @param {string} token
   * @param {Api.Caller} caller
   */
  adopt(token, caller) {
    if (kept.get("signer") !== caller.name) kept.remove("annotator");
    this.know(caller);
    kept.set("token", token);
  },

  /** @param {Api.Caller} caller */
  know(caller) {
    this.caller = caller;
    kept.set("signer", caller.name);
  },

  /** @param {Api.Scope} scope */
  may(scope) {
    return SCOPES.indexOf(defined(this.caller).scope) >= SCOPES.indexOf(scope);
  },

  get mayCreate() {
    return this.may("admin") && defined(this.caller).model === null;
  },

  /**
   * The name recorded in the history. Leases are held by name, so each browser has its own default.
   */
  get annotator() {
    const isPersonal = !defined(this.caller).name.startsWith("(");
    if (!kept.get("guest")) kept.set("guest", `guest-${randomId().slice(0, 4)}`);
    return kept.get("annotator") ?? (isPersonal ? defined(this.caller).name : kept.get("guest"));
  },
};
