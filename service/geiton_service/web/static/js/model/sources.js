// Model: what it learns from besides its own labels.

import * as api from "../lib/api.js";
import { offered } from "../lib/capabilities.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { button, field, form, select, submit, table } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { card, following } from "../parts/states.js";
import { encodingField, filePicker, labelledFileFields } from "./files.js";
import { trained, trainingPanel } from "./overview.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export const sourcesView = (page) => h("div.stack", bases(page), lexicon(page), teaching(page));

/**
 * @param {Page} page
 * @param {Promise<unknown>} write
 * @param {string} message
 */
async function change(page, write, message) {
  await write;
  notify(message);
  await page.watch.hurry();
}

/** @param {Page} page */
function bases(page) {
  const lead =
    "A model or corpus to start from, such as the standard language for a dialect. Your labels " +
    "win over it, and its sentences stay out of your corpus.";
  const picker = filePicker({
    label: "A labelled file, or a model file",
    fields: labelledFileFields(page),
    confirm: "Use the file",
    send: (files, options) =>
      change(page, api.upload("POST", page.path("base"), files, options), "The base is added."),
  });
  const list = following(
    page,
    () => baseList(page),
    ({ base }) => base,
  );
  return card("Base", lead, list, picker, trainingPanel(page).element);
}

/** @param {Page} page */
async function baseList(page) {
  const { id, name, task, base } = page.model;
  const names = base.map((one) => one.name);
  const models = await api.all("models", "models");
  const others = [
    ...models.filter((one) => one.task === task && one.live !== null && one.name !== name),
    ...offered.ready_models.filter(({ cached }) => cached),
  ].map((one) => one.name);
  const choices = [...new Set(others)].filter((one) => !names.includes(one));
  /**
   * @param {string[]} list
   * @param {string} message
   */
  const use = (list, message) =>
    change(page, api.put(page.path(), { base: list, expected: { id, base } }), message);
  /**
   * @param {Api.Schemas["BaseSummary"]} one
   * @param {number} place
   */
  const row = (one, place) => [
    h("bdi", one.name),
    number(one.words),
    button("Remove", () => use(names.toSpliced(place, 1), "Removed."), "small"),
  ];
  const choice = select(
    "base",
    choices.map((one) => [one, one]),
  );
  return [
    base.length > 0 && table("Bases", ["Name", "#Words", ""], base.map(row)),
    choices.length > 0 &&
      form(
        (values) => use([...names, values.base], "The base is added."),
        h("div.fields", field("Another model", choice), submit("Use as a base", "plain")),
      ),
  ];
}

/** @param {Page} page */
function lexicon(page) {
  const path = page.path("lexicon");
  const remove = () => change(page, api.remove(path), "Removed, for the next training.");
  const present = () => {
    const list = page.model.lexicon;
    const about = list && h("p", h("bdi", list.name), `: ${count(list.forms, "form")}`);
    return list && h("div.row.spread", about, button("Remove the list", remove, "small"));
  };
  const picker = filePicker({
    label: "A word list, or a Hunspell dictionary",
    hint: "One form a line; or choose a .dic file together with its .aff file.",
    multiple: true,
    fields: encodingField(),
    confirm: "Use the list",
    send: (files, options) =>
      change(page, api.upload("PUT", path, files, options), "Saved, for the next training."),
  });
  const lead =
    "The forms of the language. It helps with unknown words, and replaces any before it.";
  return card("Word list", lead, following(page, present), picker);
}

/** @param {Page} page */
function teaching(page) {
  const lead =
    "A large pretrained model learns your labels and tags your unlabelled text, and a fast model " +
    "learns from that. It takes a while, and goes on if you leave.";
  const job = jobPanel(page, "teach", { show: trained });
  job.resume().catch(complain);
  const start = () => {
    const reason = obstacle(page.model);
    const teach = button("Teach", () => job.start(), "primary");
    return reason ? h("p.hint", reason) : h("div.row", teach);
  };
  return card("Teach", lead, following(page, start, obstacle), job.element);
}

/** @param {Api.Model} model */
function obstacle({ corpus, base }) {
  const { words, labelled, partial } = corpus.train;
  const isInstalled = offered.engines.some((one) => one.name === "pretrained" && one.installed);
  return (
    (!isInstalled && "It needs the pretrained engine, which this service does not have.") ||
    (!labelled && !partial && !base.length && "It needs some labels first.") ||
    (words === labelled && "It needs unlabelled text. Add some under Data.")
  );
}
