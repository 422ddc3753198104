// What this browser remembers, and who is using it.

import { randomId } from "./dom.js";

const PREFIX = "geiton.";
const SCOPES = ["tag", "annotate", "admin"];

export const kept = {
  get: (key) => JSON.parse(localStorage.getItem(PREFIX + key)),
  set: (key, value) => localStorage.setItem(PREFIX + key, JSON.stringify(value)),
  remove: (key) => localStorage.removeItem(PREFIX + key),
  keysUnder: (start) =>
    Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX + start))
      .map((key) => key.slice(PREFIX.length))
      .sort(),
};

/** What one tab remembers through a reload. Its room is apart from that of unsent answers. */
export const keptInTab = {
  get: (key) => JSON.parse(sessionStorage.getItem(PREFIX + key)),
  set(key, value) {
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(PREFIX + key); // Too large: none is better than an older one.
    }
  },
};

/** Call `act` when another tab changes the token or the name. */
export function whenPersonChanges(act) {
  const keys = [`${PREFIX}token`, `${PREFIX}annotator`];
  addEventListener("storage", ({ key }) => keys.includes(key) && act());
}

export const session = {
  /** The token's name, scope and model, from GET /v1/caller. */
  caller: null,

  /** Take up a token. A name that was typed for another token does not pass to its holder. */
  adopt(token, caller) {
    if (kept.get("signer") !== caller.name) kept.remove("annotator");
    this.know(caller);
    kept.set("token", token);
  },

  know(caller) {
    this.caller = caller;
    kept.set("signer", caller.name);
  },

  may(scope) {
    return SCOPES.indexOf(this.caller.scope) >= SCOPES.indexOf(scope);
  },

  get mayCreate() {
    return this.may("admin") && this.caller.model === null;
  },

  /** The name that goes into the history. Leases go by it, so no two browsers share a default. */
  get annotator() {
    const isPersonal = !this.caller.name.startsWith("(");
    if (!kept.get("guest")) kept.set("guest", `guest-${randomId().slice(0, 4)}`);
    return kept.get("annotator") ?? (isPersonal ? this.caller.name : kept.get("guest"));
  },
};
