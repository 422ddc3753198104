// Annotate: the desk, how far the work has come, and what to ask about next.

import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, linkButton, numberInput, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { complain } from "../parts/notices.js";
import { jobPanel } from "../parts/jobs.js";
import { badge, empty } from "../parts/states.js";
import { Desk } from "./desk.js";
import { outbox } from "./outbox.js";

const SELECTIONS = {
  word: "Single words, which teach most for each label",
  sentence: "Whole sentences",
  dev: "A random sample for the dev set, to measure accuracy on",
};

export async function annotateView(page) {
  const desk = await Desk.open(page, { whenEmpty: () => nothingToAsk(page) });
  const selecting = jobPanel(page, "select", {
    show: ({ result }) => h("p.hint", `Queued ${count(result.queued, "request")}.`),
    onDone: () => desk.queue.restart().then(() => desk.focus()),
  });
  const choose = () => askForSelection(page, desk.queue, selecting);
  return h(
    "div.stack",
    h("div.row.spread", progress(page, desk.queue), button("Choose what to ask…", choose, "small")),
    selecting.element,
    desk.element,
  );
}

function progress(page, queue) {
  const element = h("p.hint");
  let isAsking = false;

  async function update() {
    if (isAsking || outbox.trouble) return;
    isAsking = true;
    // These figures are an aside, and the desk reports an outage by itself.
    const found = await Promise.all([page.refresh(), page.get("learning")]).catch(() => null);
    isAsking = false;
    if (!found) return;
    const [{ corpus }, { stopping, labels_until_refit: remaining }] = found;
    const answered = queue.past.filter(({ tags }) => tags).length;
    fill(
      element,
      h("b", `${number(answered)} answered`),
      ` · ${number(corpus.train.labelled)} of ${count(corpus.train.words, "word")} labelled`,
      remaining !== null &&
        (remaining ? ` · refit in ${count(remaining, "label")}` : " · refitting"),
      stopping.stop && [" ", badge("✓ Enough labels", "good"), ` ${stopping.reason}`],
    );
  }

  outbox.addEventListener("change", update, { signal: page.signal });
  update();
  return element;
}

function nothingToAsk(page) {
  const { words, labelled } = page.model.corpus.train;
  const addText =
    session.may("admin") && linkButton("Add text", page.link("model/data"), "primary");
  if (words > labelled) {
    const advice = "The words that are left have been skipped, or are with other annotators.";
    return empty("Nothing to ask just now", advice, addText);
  }
  return empty(
    words ? "Every word has a label" : "There is no text to ask about",
    "Add plain text, and Geiton will ask about the words that teach it most.",
    addText,
    words > 0 && linkButton("Look for wrong labels", page.link("review/errors")),
  );
}

function askForSelection(page, queue, selecting) {
  const usual = page.model.loop.unit ?? (page.model.task === "entities" ? "sentence" : "word");
  return ask({
    title: "Choose what to ask",
    content: [
      field("Ask about", select("about", SELECTIONS, usual)),
      field("How many", numberInput("count", page.model.loop.queue_size, 1, 5000)),
    ],
    confirm: "Select",
    async act({ about, count: many }) {
      await queue.release();
      const what = about === "dev" ? { role: "dev" } : { unit: about };
      selecting.start({ ...what, count: Number(many) }).catch(complain);
    },
  });
}
