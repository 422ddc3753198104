// The banner that lists delayed and refused answers.

import { byId, fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { notify } from "../parts/notices.js";
import { corpusText } from "../parts/text.js";
import { isOthers, outbox } from "./outbox.js";

/** @import { OutboxItem } from "./outbox.js" */

let shown = "";
let wasDelayed = false;

export function showOutbox() {
  outbox.addEventListener("change", draw);
  outbox.addEventListener("discard", draw);
}

function draw() {
  const delayed = outbox.trouble ? outbox.waiting.length : 0;
  const refused = outbox.items.filter((item) => item.refusal);
  if (wasDelayed && !delayed && !refused.length) notify("Your kept answers have been sent.");
  wasDelayed = delayed > 0;
  // Redraw only on a change, because a screen reader reads out every redraw.
  const state = JSON.stringify([delayed, outbox.trouble, refused]);
  if (state === shown) return;
  shown = state;
  fill(byId("outbox"), delayed > 0 && delay(delayed), refused.map(refusal));
}

/** @param {number} waiting */
const delay = (waiting) =>
  h(
    "div.banner",
    h(
      "p",
      h("b", `${count(waiting, "answer")} not sent yet. `),
      `${outbox.trouble} Your work is kept in this browser, and will be sent by itself.`,
    ),
    button("Send now", () => outbox.flush(), "small"),
  );

/** @param {OutboxItem} item */
function refusal(item) {
  const { annotator, tags = [], lemmas = [] } = item.body;
  // Of a sentence's many tags, only the mends are the annotator's own work.
  const values =
    tags.length > 1 && item.draft
      ? item.draft.mends.map(({ value }) => value)
      : [...tags, ...lemmas];
  const given = values.filter(Boolean).join(", ");
  /**
   * @param {string} label
   * @param {Partial<OutboxItem["body"]>} [changes]
   */
  const send = (label, changes) => button(label, () => outbox.sendAgain(item, changes), "small");
  const ways = isOthers(item)
    ? [annotator, session.annotator].map((name) => send(`Send as ${name}`, { annotator: name }))
    : item.isStale
      ? send("Use mine all the same", { overwrite: true })
      : send("Send again");
  return h(
    "div.banner",
    h(
      "p",
      h("b", `Your ${item.action} for `, corpusText(item.about), " was refused. "),
      item.refusal,
      given && ` You gave: ${given}`,
    ),
    ways,
    button("Discard", () => outbox.discard(item), "small"),
  );
}
