// Passing messages, seen or only spoken.

import { byId, fill, h } from "../lib/dom.js";

const SHOWN_MS = 8000;

/** Say what has happened. `undo`, if given, becomes a button. */
export function notify(message, undo) {
  const undoing = async () => {
    dismiss();
    await undo().then(() => notify("Undone."), complain);
  };
  const action = undo && h("button", { type: "button", onclick: undoing }, "Undo");
  const notice = show(h("div.notice", h("span", message), action));
  const expire = () =>
    notice.matches(":hover, :focus-within") ? setTimeout(expire, SHOWN_MS) : notice.remove();
  setTimeout(expire, undo ? 2 * SHOWN_MS : SHOWN_MS);
}

/** Report a failure. It stays until it is dismissed or replaced. */
export function complain(error) {
  if (error.isDeclined) return;
  show(h("div.notice.failed", h("span", h("b", "That did not work. "), error.message)));
}

/** Tell a screen reader what others can see. */
export const announce = (message) => fill(byId("spoken"), message);

export const dismiss = () => fill(byId("notices"));

function show(notice) {
  notice.append(h("button", { type: "button", "aria-label": "Dismiss", onclick: dismiss }, "×"));
  fill(byId("notices"), notice);
  return notice;
}
