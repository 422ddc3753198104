// Annotate: the desk, the progress so far, and the choice of what to ask next.

import { offered } from "../lib/capabilities.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import { askForText } from "../model/data.js";
import { unitsOf } from "../model/settings.js";
import { button, field, linkButton, numberInput, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { complain } from "../parts/notices.js";
import { jobPanel } from "../parts/jobs.js";
import { badge, empty, loaded } from "../parts/states.js";
import { Desk } from "./desk.js";
import { skippedOnly, unskipButton } from "./skipped.js";
import { outbox } from "./outbox.js";

/** @import { Page } from "../lib/page.js" */
/** @import { JobPanel } from "../parts/jobs.js" */
/** @import { Queue } from "./queue.js" */

const DEV_SAMPLE = "A random sample for the dev set, to measure accuracy on";

/** @param {Page} page */
export async function annotateView(page) {
  /** @param {Queue} queue */
  const whenEmpty = (queue) => loaded(() => nothingToAsk(page, queue, restart));
  // Reviews have their own view, because accepting them out of habit would overwrite good labels.
  const desk = await Desk.open(page, { kinds: offered.units.map(({ name }) => name), whenEmpty });
  const standing = progress(page, desk.queue, () => selecting.start({ documents: [] }));
  const restart = () =>
    Promise.all([desk.queue.restart(), standing.update()]).then(() => desk.focus());
  const selecting = jobPanel(page, "select", {
    show: ({ result }) =>
      h(
        "p.hint",
        { role: "status" },
        result.queued
          ? `Queued ${count(result.queued, "request")}.`
          : "There is nothing new to ask.",
      ),
    onDone: restart,
  });
  const choose = () => askForSelection(page, desk.queue, selecting);
  return h(
    "div.stack",
    h("div.row.spread", standing.element, button("Choose what to ask…", choose, "small")),
    reviewsWaiting(page),
    selecting.element,
    desk.element,
  );
}

/**
 * @param {Page} page
 * @param {Queue} queue
 * @param {Action} askAboutAll
 */
function progress(page, queue, askAboutAll) {
  const [answered, standing] = [h("b"), h("span")];
  /** @type {Promise<unknown> | null} */
  let latest = null;

  async function update() {
    fill(answered, `${number(queue.answered)} answered`);
    if (outbox.trouble) return;
    // Errors are ignored here, because the desk already reports an outage.
    const asked = (latest = Promise.all([page.refresh(), page.get("learning")]).catch(() => null));
    const found = await asked;
    if (!found || asked !== latest) return;
    const [{ corpus, documents = [] }, { stopping, labels_until_refit: remaining }] = found;
    fill(
      standing,
      ` · ${number(corpus.train.labelled)} of ${count(corpus.train.words, "word")} labelled`,
      remaining !== null && remaining > 0 && ` · refit in ${count(remaining, "label")}`,
      documents.length > 0 && [
        " · asking only about ",
        h("bdi", documents.length > 3 ? count(documents.length, "document") : documents.join(", ")),
        " ",
        button("Ask about all", askAboutAll, "small"),
      ],
      stopping.stop && [" ", badge("✓ Enough labels", "good"), ` ${stopping.reason}`],
    );
  }

  outbox.addEventListener("change", update, { signal: page.signal });
  update();
  return { element: h("p.hint", answered, standing), update };
}

/** @param {Page} page */
function reviewsWaiting(page) {
  const element = h("div");
  /** @param {number} total */
  const link = (total) =>
    h("a", { href: page.link("review/errors") }, count(total, "suspected error"));
  page.reviews().then((total) => {
    if (total) fill(element, h("p.hint", "Waiting under Review: ", link(total)));
  }, complain);
  return element;
}

/**
 * @param {Page} page
 * @param {Queue} queue
 * @param {Action} onAdded
 */
async function nothingToAsk(page, queue, onAdded) {
  const { corpus, documents = [], asked_layer: layer } = await page.refresh();
  if (!page.askable.includes(layer)) {
    return empty(
      `The questions are about the layer ${layer}`,
      `This page asks about ${page.model.task} and lemmas. “Choose what to ask…” goes back to those.`,
    );
  }
  const { words, labelled } = corpus.train;
  const paste = async () => {
    if (await askForText(page)) await onAdded();
  };
  const addText = session.may("admin") && [
    button("Paste text…", paste, "primary"),
    linkButton("Add files", page.link("model/data")),
  ];
  if (queue.skipped) return skippedOnly(queue);
  if (words > labelled) {
    const advice = documents.length
      ? "The chosen documents have no word left, except any that are with other annotators."
      : "The words that are left are with other annotators.";
    return empty("Nothing to ask just now", advice, addText);
  }
  return empty(
    words ? "Every word has a label" : "There is no text to ask about",
    "Add plain text, and Geiton will ask about the words that teach it most.",
    addText,
    words > 0 && linkButton("Look for wrong labels", page.link("review/errors")),
  );
}

/**
 * @param {Page} page
 * @param {Queue} queue
 * @param {JobPanel} selecting
 */
function askForSelection(page, queue, selecting) {
  const usual = page.model.unit;
  const choices = [...unitsOf(page.model), ["dev", DEV_SAMPLE]];
  return ask({
    title: "Choose what to ask",
    content: [
      field("Ask about", select("about", choices, usual)),
      field("How many", numberInput("count", page.model.loop.queue_size, 1, 5000)),
    ],
    confirm: "Select",
    extra: queue.skipped > 0 && unskipButton(queue, "quiet"),
    async act({ about, count: many }) {
      await queue.release();
      const what = about === "dev" ? { role: "dev" } : { unit: about };
      selecting.start({ ...what, count: Number(many) }).catch(complain);
    },
  });
}
