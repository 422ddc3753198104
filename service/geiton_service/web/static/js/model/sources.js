// Model: what it learns from besides its own labels.

import * as api from "../lib/api.js";
import { offered } from "../lib/capabilities.js";
import { defined, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { button, field, form, select, submit, table } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { card, loaded } from "../parts/states.js";
import { trained } from "./overview.js";

/** @import { Page } from "../lib/page.js" */

/** @typedef {(changed: Promise<Api.Model>, message: string) => Promise<void>} ChangeModel */

/** @param {Page} page */
export function sourcesView(page) {
  const training = jobPanel(page, "train", { show: trained });
  /**
   * @param {Action} reload
   * @returns {ChangeModel}
   */
  const changing = (reload) => async (changed, message) => {
    page.model = await changed;
    notify(message);
    await reload();
    training.resume({ onlyActive: true }).catch(complain);
  };
  return h(
    "div.stack",
    card(
      "Base",
      "A model or corpus to start from, such as the standard language for a dialect. Your labels " +
        "win over it, and its sentences stay out of your corpus.",
      loaded((reload) => bases(page, changing(reload))),
    ),
    card(
      "Word list",
      "Forms of the language, one a line, or a Hunspell .dic file. It helps with unknown words.",
      loaded(async (reload) => lexicon(page, changing(reload))),
    ),
    training.element,
    teaching(page),
  );
}

/**
 * @param {string} label
 * @param {(file: FormData) => Promise<void>} send
 */
function fileButton(label, send) {
  const chooser = h("input.unseen", { type: "file" });
  const element = h("label.button", chooser, label);
  chooser.addEventListener("change", async () => {
    const [file] = defined(chooser.files);
    element.ariaBusy = "true";
    await send(api.withFile(file)).catch(complain);
    [element.ariaBusy, chooser.value] = [null, ""];
  });
  return element;
}

/**
 * @param {Page} page
 * @param {ChangeModel} change
 */
async function bases(page, change) {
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
    change(api.put(page.path(), { base: list, expected: { id, base } }), message);
  /** @param {Api.Schemas["BaseSummary"]} one */
  const row = (one) => [
    h("bdi", one.name),
    number(one.words),
    button(
      "Remove",
      () =>
        use(
          names.filter((other) => other !== one.name),
          "Removed.",
        ),
      "small",
    ),
  ];
  /** @param {FormData} file */
  const upload = (file) => change(api.post(page.path("base"), file), "The base is added.");
  return [
    base.length > 0 && table("Bases", ["Name", "#Words", ""], base.map(row)),
    form(
      (values) => use([...names, values.base], "The base is added."),
      h(
        "div.fields",
        choices.length > 0 && [
          field(
            "Another model",
            select(
              "base",
              choices.map((one) => [one, one]),
            ),
          ),
          submit("Use as a base", "plain"),
        ],
        fileButton("Use a corpus or model file…", upload),
      ),
    ),
  ];
}

/**
 * @param {Page} page
 * @param {ChangeModel} change
 */
function lexicon(page, change) {
  const list = page.model.lexicon;
  const path = page.path("lexicon");
  /** @param {FormData} file */
  const upload = (file) => change(api.put(path, file), "Saved, for the next training.");
  const remove = () => change(api.remove(path), "Removed, for the next training.");
  return h(
    "div.row",
    list && h("p", h("bdi", list.name), `: ${count(list.forms, "form")}`),
    fileButton(list ? "Replace it…" : "Add a word list…", upload),
    list && button("Remove the list", remove),
  );
}

/** @param {Page} page */
function teaching(page) {
  const lead =
    "A large pretrained model learns your labels and tags your unlabelled text, and a fast model " +
    "learns from that. It takes a while, and goes on if you leave.";
  const { words, labelled, partial } = page.model.corpus.train;
  const isInstalled = offered.engines.some((one) => one.name === "pretrained" && one.installed);
  const obstacle =
    (!isInstalled && "It needs the pretrained engine, which this service does not have.") ||
    (!labelled && !partial && !page.model.base.length && "It needs some labels first.") ||
    (words === labelled && "It needs unlabelled text. Add some under Data.");
  const job = jobPanel(page, "teach", { show: trained });
  job.resume().catch(complain);
  const start = h(
    "div.row",
    button("Teach", () => job.start(), "primary"),
  );
  return card("Teach", lead, obstacle ? h("p.hint", obstacle) : start, job.element);
}
