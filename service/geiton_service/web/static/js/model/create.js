// Creates a model.

import * as api from "../lib/api.js";
import { session } from "../lib/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { empty } from "../parts/states.js";

export const TASKS = {
  morphology: "Part of speech and features",
  upos: "Part of speech alone",
  entities: "Named entities",
  xpos: "Tags of your own (XPOS)",
};
const ENGINES = {
  learned: "Learned: accurate and quick",
  classic: "Classic: named features, as in TiMBL",
  pretrained: "Pretrained: best with few labels; an extra",
};

export const engineField = (engine) => field("Engine", select("engine", ENGINES, engine));

export const languageField = (value) =>
  field(
    "Language",
    input("language", { value, pattern: "[A-Za-z]{2,3}([_\\-][A-Za-z0-9]{1,8})*" }),
    "A code such as el, en or tr. It chooses the rules for cutting text, and may be left empty.",
  );

export function welcome() {
  if (!session.mayCreate) {
    return empty(
      "There is no model for your token",
      "Ask whoever runs this service to create one.",
    );
  }
  return empty(
    "Welcome to Geiton",
    "Create a model, give it some text, and answer the few questions that teach it most.",
    button("New model", askForModel, "primary"),
  );
}

export function askForModel() {
  const name = input("name", { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}" });
  return ask({
    title: "New model",
    content: [
      field("Name", name, "Latin letters, digits, dots, hyphens and underscores."),
      languageField(),
      field("What it labels", select("task", TASKS)),
      engineField(),
    ],
    confirm: "Create",
    act: create,
  });
}

async function create({ name, language, task, engine }) {
  // The same call would change the settings of a model that exists.
  const models = await api.all("models", "models");
  if (models.some((model) => model.name === name)) {
    throw new Error(`There is a model “${name}” already. Choose another name.`);
  }
  await api.put(`models/${name}`, { language: language || null, task, engine });
  location.hash = `#/${name}/model/data`;
}
