// Temporary notices, and announcements for screen readers.

import { byId, fill, find, h } from "../lib/dom.js";

const SHOWN_MS = 8000;

/**
 * Show a notice for a few seconds. `offer` adds a button, such as Undo.
 * @param {Content} message
 * @param {{ label: string, act: Action } | null} [offer]
 */
export function notify(message, offer) {
  const onclick = () => {
    dismiss();
    Promise.resolve(offer?.act()).catch(complain);
  };
  const action = offer && h("button", { type: "button", onclick }, offer.label);
  const notice = show(h("div.notice", { classes: { offers: offer } }, h("span", message), action));
  const expire = () =>
    notice.matches(":hover, :focus-within") ? setTimeout(expire, SHOWN_MS) : notice.remove();
  setTimeout(expire, offer ? 2 * SHOWN_MS : SHOWN_MS);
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

export const withdrawOffer = () => find(byId("notices"), ".offers")?.remove();

/** @param {HTMLElement} notice */
function show(notice) {
  notice.append(h("button", { type: "button", "aria-label": "Dismiss", onclick: dismiss }, "×"));
  fill(byId("notices"), notice);
  return notice;
}
