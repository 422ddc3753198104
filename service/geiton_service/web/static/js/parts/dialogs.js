// Questions that must be answered before anything else.

import { h, randomId } from "../lib/dom.js";
import { button, form, submit } from "./controls.js";

/**
 * Show a form in a dialog, until `act` succeeds with its values or the person leaves. Tells which.
 * One that is `required` cannot be left.
 */
export function ask({ title, content, confirm, act, kind, required = false, extra }) {
  const id = randomId();
  const dialog = h("dialog", { "aria-labelledby": id });
  const finish = async (values) => {
    await act(values);
    dialog.close("done");
  };
  const cancel = !required && button("Cancel", () => dialog.close());
  const actions = h("div.row.end", extra, cancel, submit(confirm, kind));
  dialog.append(form(finish, h("h2", { id }, title), content, actions));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      const isDone = dialog.returnValue === "done";
      if (required && !isDone) return dialog.showModal();
      dialog.remove();
      resolve(isDone);
    });
  });
}
