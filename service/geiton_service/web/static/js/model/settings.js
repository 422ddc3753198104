// Model: its settings, and deleting it.

import { documentLink } from "../documents/details.js";
import * as api from "../lib/api.js";
import { offered, titles } from "../lib/capabilities.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import {
  button,
  checkbox,
  field,
  form,
  input,
  numberInput,
  select,
  showField,
  submit,
  valuesOf,
} from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { takesLemmas } from "../parts/lemma.js";
import { notify } from "../parts/notices.js";
import { card, following } from "../parts/states.js";
import { engineField, languageField } from "./create.js";
import { layerSettings } from "./layers.js";

/** @import { Page } from "../lib/page.js" */

const PROMOTIONS = [
  ["auto", "By themselves, unless they are worse"],
  ["manual", "Only when someone promotes them"],
];

/** @param {Page} page */
export function settingsView(page) {
  const { language, engine, loop, promotion } = page.model;
  const send = saver(page);
  /**
   * @param {Record<string, unknown>} changes
   * @param {string} message
   */
  const save = (changes, message) => send(changes).then(() => notify(message));
  const drawLayers = () => {
    const own = saver(page);
    return layerSettings(page, (layers) => own({ layers }));
  };
  const layers = following(page, drawLayers, (model) => [
    model.layers,
    model.layer_details.map(({ name, in_use, labelled }) => [name, in_use, labelled > 0]),
  ]);
  const learning = form(
    (values) =>
      save({ ...values, language: values.language || null }, "Saved, for the next training."),
    h("div.fields", languageField(language), engineField(engine)),
    h("div.row", submit("Save")),
  );
  const serving = form(
    (values) => save(values, "Saved."),
    h("div.fields", field("New versions go live", select("promotion", PROMOTIONS, promotion))),
    h("div.row", submit("Save")),
  );
  const asking = form(
    (values) => save({ loop: loopSettings(values) }, "Saved."),
    h(
      "div.fields",
      field(
        "Ask about",
        select("unit", [["", "As suits the task"], ...unitsOf(page.model)], loop.unit ?? ""),
      ),
      field("Choose by", select("strategy", titles(offered.strategies), loop.strategy)),
    ),
    h(
      "div.fields",
      field(
        "Answers for each request",
        numberInput("answers", loop.answers_per_request, 1, 20),
        "With more than one, disagreements go to review.",
      ),
      field(
        "New labels that start a refit",
        numberInput("refit", loop.refit_after, 0, null, { required: false }),
        "Empty for a tenth more each time; 0 for never.",
      ),
    ),
    h("div.row", submit("Save")),
  );
  return h(
    "div.stack",
    card("Layers", "Each is one kind of annotation. A file fills those that it has.", layers),
    card("Learning", null, learning),
    card(
      "Collecting",
      "This stores what callers send to be tagged. Everyone who annotates can then read it.",
      collecting(page, (collect) => save({ collect }, "Saved.")),
    ),
    card("Asking", null, asking),
    card("Serving", null, serving),
    card(
      "Delete this model",
      "Its corpus, history and versions go with it, for good. Export the corpus first.",
      h(
        "div.row",
        button("Delete…", () => askToDelete(page), "danger"),
      ),
    ),
  );
}

/**
 * @param {Page} page
 * @param {(collect: Api.Model["collect"]) => unknown} save
 */
function collecting(page, save) {
  const { collect } = page.model;
  const details = h(
    "div.fields",
    field(
      "Confidence below",
      Object.assign(numberInput("below", collect?.below ?? 0.5, 0, 1), { step: "any" }),
      "From 0 to 1. One such word makes its sentence doubtful.",
    ),
    field(
      "Most words to hold",
      numberInput("limit", collect?.limit ?? 20_000, 1, 10_000_000),
      "A sentence stops counting once it has a label.",
    ),
  );
  const element = form(
    ({ on, below, limit }) => save(on ? { below: Number(below), limit: Number(limit) } : null),
    checkbox("on", "Add doubtful sentences from live traffic to the pool", Boolean(collect)),
    details,
    h("div.row", submit("Save")),
  );
  const show = () => showField(details, Boolean(valuesOf(element).on));
  element.addEventListener("change", show);
  show();
  const progress = () => {
    const { collected } = page.model;
    if (!collected) return h("p.hint", "Nothing has been collected.");
    const size = `${count(collected.sentences, "sentence")}, ${count(collected.words, "word")}`;
    const link = h("a", { href: documentLink(page, collected.document) }, collected.document);
    return h("p.hint", "The document ", link, ` has ${size}.`);
  };
  return [element, following(page, progress, (model) => model.collected)];
}

/**
 * A function that changes settings, unless someone else has changed them since they were shown.
 * @param {Page} page
 */
function saver(page) {
  const seen = structuredClone(page.model);
  /** @param {Record<string, unknown>} changes */
  return async (changes) => {
    const expected = { id: seen.id, ...present(seen, changes) };
    const saved = await api.put(page.path(), { ...changes, expected });
    Object.assign(seen, present(saved, changes));
    await page.watch.hurry();
  };
}

/** @param {Api.Model} model */
export const unitsOf = (model) =>
  titles(offered.units.filter(({ name }) => name !== "lemma" || takesLemmas(model)));

/**
 * The current values of the keys in `changes`. The service refuses the write if they are stale.
 * @param {Record<string, any>} settings
 * @param {object} changes
 * @returns {object}
 */
const present = (settings, changes) =>
  Object.fromEntries(
    Object.entries(changes).map(([name, value]) => [
      name,
      value?.constructor === Object && settings[name]
        ? present(settings[name], value)
        : settings[name],
    ]),
  );

/** @param {FormValues} values */
const loopSettings = ({ unit, strategy, answers, refit }) => ({
  unit: unit || null,
  strategy,
  answers_per_request: Number(answers),
  refit_after: refit === "" ? null : Number(refit),
});

/** @param {Page} page */
function askToDelete(page) {
  const { name } = page.model;
  return ask({
    title: `Delete ${name}?`,
    content: field("Type its name to confirm", input("name", { required: true })),
    confirm: "Delete for good",
    kind: "danger",
    async act(values) {
      if (values.name.trim() !== name) throw new Error(`That is not its name, “${name}”.`);
      await api.remove(page.path());
      location.hash = "#/";
    },
  });
}
