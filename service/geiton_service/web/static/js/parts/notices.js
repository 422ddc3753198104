// Temporary notices, and announcements for screen readers.

import { byId, fill, h } from "../lib/dom.js";

const SHOWN_MS = 8000;

/**
 * Show a notice for a few seconds. `undo` adds an Undo button.
 * @param {Content} message
 * @param {(() => Promise<unknown>) | null} [undo]
 */
export function notify(message, undo) {
  const undoing = async () => {
    dismiss();
    await undo?.().then(() => notify("Undone."), complain);
  };
  const action = undo && h("button", { type: "button", onclick: undoing }, "Undo");
  const notice = show(h("div.notice", h("span", message), action));
  const expire = () =>
    notice.matches(":hover, :focus-within") ? setTimeout(expire, SHOWN_MS) : notice.remove();
  setTimeout(expire, undo ? 2 * SHOWN_MS : SHOWN_MS);
}

/**
 * Report a failure. It stays until it is dismissed or replaced.
 * @param {unknown} error
 */
export function complain(error) {
  if (error instanceof Error && "isDeclined" in error) return;
  show(h("div.notice.failed", h("span", h("b", "That did not work. "), messageOf(error))));
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Announce a message to screen readers only.
 * @param {string} message
 */
export const announce = (message) => fill(byId("spoken"), message);

export const dismiss = () => fill(byId("notices"));

/** @param {HTMLElement} notice */
function show(notice) {
  notice.append(h("button", { type: "button", "aria-label": "Dismiss", onclick: dismiss }, "×"));
  fill(byId("notices"), notice);
  return notice;
}
