// Review: labels that the rest of the corpus contradicts.

import { Desk } from "../annotate/desk.js";
import { outbox } from "../annotate/outbox.js";
import { skippedOnly } from "../annotate/skipped.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { complain } from "../parts/notices.js";
import { empty } from "../parts/states.js";
import { TagSet } from "../tags/tag-set.js";

/** @import { Queue } from "../annotate/queue.js" */
/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export async function suspectsView(page) {
  /** @param {Queue} queue */
  const whenEmpty = (queue) =>
    queue.skipped
      ? skippedOnly(queue)
      : empty(
          "No suspected errors are waiting",
          "An audit checks each label against the rest of the corpus. Conflicts between uploads, " +
            "and between annotators, come here too.",
        );
  const desk = new Desk(page, await TagSet.of(page), { kinds: ["review"], whenEmpty });
  const waiting = h("p.hint");
  const recount = () =>
    page.reviews().then(
      (total) => fill(waiting, h("b", count(total, "suspected error")), " waiting"),
      () => fill(waiting),
    );
  const audit = jobPanel(page, "audit", {
    show: ({ result }) =>
      !result.queued && h("p.hint", { role: "status" }, "The audit found nothing new to doubt."),
    onDone: () => Promise.all([recount(), desk.queue.refill()]).then(() => desk.focus()),
  });
  outbox.addEventListener("change", recount, { signal: page.signal });
  recount();
  audit.resume({ onlyActive: true }).catch(complain);
  return h(
    "div.stack",
    h(
      "div.row.spread",
      waiting,
      button("Audit the labels", () => audit.start(), "primary"),
    ),
    audit.element,
    desk.element,
  );
}
