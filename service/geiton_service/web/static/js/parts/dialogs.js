// Modal dialogs.

import { h, randomId } from "../lib/dom.js";
import { button, form, submit } from "./controls.js";

/** Thrown to end an action that the user has declined. It is not shown as an error. */
export class Declined extends Error {
  isDeclined = true;
}

/**
 * Show something in a dialog that only has a Close button.
 * @param {string} title
 * @param {Content} content
 */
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
 * Show a form in a dialog until `act` succeeds or the user cancels.
 *
 * @param {object} options
 * @param {Content} options.title
 * @param {Content} options.content
 * @param {string} options.confirm The submit button's label.
 * @param {(values: FormValues, cancelled: AbortSignal) => unknown} [options.act]
 * @param {string} [options.kind] The submit button's CSS class.
 * @param {boolean} [options.required] The dialog cannot be cancelled.
 * @param {boolean} [options.abortable] Cancel stays enabled while `act` runs, and aborts it.
 * @param {boolean} [options.broad] It has room for a table.
 * @param {Content} [options.extra] More buttons.
 * @returns {Promise<boolean>} False if the user cancelled.
 */
export function ask({ title, content, confirm, act, kind, required, abortable, broad, extra }) {
  const id = randomId();
  const dialog = h("dialog", { "aria-labelledby": id, classes: { broad } });
  const left = new AbortController();
  const cancel = !required && button("Cancel", () => dialog.close());
  let isActing = false;

  /** @param {boolean} value */
  function setActing(value) {
    isActing = value;
    if (cancel && !abortable) cancel.disabled = value;
  }

  /** @param {FormValues} values */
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
