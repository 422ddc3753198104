// Model: its settings, and deleting it.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button, field, form, input, numberInput, select, submit } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { card } from "../parts/states.js";
import { engineField, languageField } from "./create.js";

const UNITS = { "": "As suits the task", word: "Single words", sentence: "Whole sentences" };
const STRATEGIES = {
  default: "Doubtful, common and varied",
  margin: "Narrowest margin",
  "least-confidence": "Least confidence",
  entropy: "Highest entropy",
  committee: "A committee's disagreement",
  random: "At random",
};

export function settingsView(page) {
  const { language, engine, loop } = page.model;
  const save = async (changes, message) => {
    page.model = await api.put(page.path(), changes);
    notify(message);
  };
  const learning = form(
    (values) =>
      save({ ...values, language: values.language || null }, "Saved, for the next training."),
    h("div.fields", languageField(language), engineField(engine)),
    h("div.row", submit("Save")),
  );
  const asking = form(
    (values) => save({ loop: loopSettings(values) }, "Saved."),
    h(
      "div.fields",
      field("Ask about", select("unit", UNITS, loop.unit ?? "")),
      field("Choose by", select("strategy", STRATEGIES, loop.strategy)),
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
    card("Learning", null, learning),
    card("Asking", null, asking),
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

const loopSettings = ({ unit, strategy, answers, refit }) => ({
  unit: unit || null,
  strategy,
  answers_per_request: Number(answers),
  refit_after: refit === "" ? null : Number(refit),
});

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
