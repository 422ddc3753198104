// Annotate: the desk, the progress so far, and the choice of what to ask next.

import { offered, titles } from "../lib/capabilities.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import { askForText } from "../model/data.js";
import { button, field, linkButton, numberInput, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { jobPanel } from "../parts/jobs.js";
import { hasTags, layerSelect } from "../parts/layers.js";
import { complain } from "../parts/notices.js";
import { badge, empty, loaded } from "../parts/states.js";
import { TagSet } from "../tags/tag-set.js";
import { Desk } from "./desk.js";
import { skippedOnly, unskipButton } from "./skipped.js";
import { outbox } from "./outbox.js";

/** @import { Page } from "../lib/page.js" */
/** @import { JobPanel } from "../parts/jobs.js" */
/** @import { Queue } from "./queue.js" */

const DEV_SAMPLE = "A random sample for the dev set, to measure accuracy on";

/** @param {Page} page */
export async function annotateView(page) {
  /** @type {(queue: Queue) => Content} */
  const whenEmpty = (queue) => loaded(() => nothingToAsk(page, queue, restart));
  // Reviews have their own view, because accepting them out of habit would overwrite good labels.
  const desk = new Desk(page, await TagSet.of(page), {
    kinds: offered.units.map(({ name }) => name),
    whenEmpty,
  });
  const askAboutAll = () =>
    selecting.start({ layer: page.model.asked_layer, unit: page.model.unit, documents: [] });
  const standing = progress(page, desk.queue, askAboutAll);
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
    const [
      { corpus, documents = [], asked_layer: layer },
      { stopping, labels_until_refit: remaining },
    ] = found;
    fill(
      standing,
      page.layers.length > 1 && [" · ", h("bdi", page.layerNamed(layer).title)],
      ` · ${number(labelledIn(page.model))} of ${count(corpus.train.words, "word")} labelled`,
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

/**
 * The training words that have a label in the layer that is asked about.
 * @param {Api.Model} model
 */
const labelledIn = ({ corpus: { train }, asked_layer: layer, task }) =>
  layer === task ? train.labelled : (train.layers?.[layer] ?? 0);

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
  const { corpus, documents = [] } = await page.refresh();
  const [{ words }, labelled] = [corpus.train, labelledIn(page.model)];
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
  const { asked_layer: asked, unit, documents, loop } = page.model;
  const current = hasTags(page.layerNamed(asked)) ? asked : undefined;
  const layer = layerSelect(page, { current });
  const units = h("div");
  /** @param {string} usual */
  const drawUnits = (usual) => {
    const { kind, main } = page.layerNamed(layer.value);
    const fitting = offered.units.filter(
      ({ name }) => name !== "lemma" || (main && kind === "tag"),
    );
    const choices = [["", "As suits the layer"], ...titles(fitting), ["dev", DEV_SAMPLE]];
    fill(units, field("Ask about", select("about", choices, usual)));
  };
  layer.addEventListener("change", () => drawUnits(layer.value === current ? unit : ""));
  drawUnits(unit);
  return ask({
    title: "Choose what to ask",
    content: [
      field("Layer", layer, "Everyone who annotates this model is then asked about it."),
      units,
      field("How many", numberInput("count", loop.queue_size, 1, 5000)),
    ],
    confirm: "Select",
    extra: queue.skipped > 0 && unskipButton(queue, "quiet"),
    async act({ layer, about, count: many }) {
      await queue.release();
      const what = about === "dev" ? { role: "dev" } : { unit: about || undefined, documents };
      const subject = about === "lemma" ? {} : { layer };
      selecting.start({ ...what, ...subject, count: Number(many) }).catch(complain);
    },
  });
}
