// Questions that must be answered before anything else.

import { h, randomId } from "../lib/dom.js";
import { button, form, submit } from "./controls.js";

/** Ends an action to which the person has said no. It is no failure, and is not shown. */
export class Declined extends Error {
  isDeclined = true;
}

/** Show something in a dialog that only has a Close button. */
export function present(title, content) {
  const close = button("Close", () => dialog.close());
  const attributes = { "aria-label": title, onclose: () => dialog.remove() };
  const heading = h("div.row.spread", h("h2", title), close);
  const dialog = h("dialog.broad", attributes, h("div.stack", heading, content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Show a form in a dialog, until `act` succeeds with its values or the person leaves. Tells which.
 * One that is `required` cannot be left. Nor can one whose `act` is under way, since leaving would
 * stop nothing, unless it is `abortable`: `act` also gets a signal, which leaving aborts.
 */
export function ask({ title, content, confirm, act, kind, required, abortable, extra }) {
  const id = randomId();
  const dialog = h("dialog", { "aria-labelledby": id });
  const left = new AbortController();
  const cancel = !required && button("Cancel", () => dialog.close());
  let isActing = false;

  function setActing(value) {
    isActing = value;
    if (cancel && !abortable) cancel.disabled = value;
  }

  async function finish(values) {
    setActing(true);
    try {
      await act?.(values, left.signal);
      dialog.close("done");
    } finally {
      setActing(false);
    }
  }

  const actions = h("div.row.end", extra, cancel, submit(confirm, kind));
  dialog.append(form(finish, h("h2", { id }, title), content, actions));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      const isDone = dialog.returnValue === "done";
      if (!isDone && (required || (isActing && !abortable))) return dialog.showModal();
      if (!isDone) left.abort();
      dialog.remove();
      resolve(isDone);
    });
  });
}
