// Creates a model.

import * as api from "../lib/api.js";
import { offered, titles } from "../lib/capabilities.js";
import { find, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { empty } from "../parts/states.js";
import { declarable, layerFields } from "./layers.js";
import { readyButton } from "./ready.js";

const DEMO_POLL_MS = 2000;

/**
 * Lists the installed engines, and the model's current one even if it is not installed.
 * @param {string} [current]
 */
export function engineField(current) {
  const engines = offered.engines.filter(({ name, installed }) => installed || name === current);
  return field("Engine", select("engine", titles(engines), current));
}

/** @param {string | null} [value] */
export const languageField = (value) =>
  field(
    "Language",
    input("language", { value, pattern: "[A-Za-z]{2,3}([_\\-][A-Za-z0-9]{1,8})*" }),
    "A code such as el, en or tr. It chooses the rules for cutting text, and may be left empty.",
  );

/**
 * The view of a service without models. While the demo is training, it polls with `lookAgain`.
 * @param {AbortSignal} signal
 * @param {Action} lookAgain
 */
export function welcome(signal, lookAgain) {
  if (offered.demo === "preparing") {
    /** @returns {unknown} */
    const look = () => (signal.aborted || document.querySelector("dialog") ? wait() : lookAgain());
    const wait = () => signal.aborted || setTimeout(look, DEMO_POLL_MS);
    wait();
    return empty("The demo model is being trained", "It opens here in a moment.");
  }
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
    readyButton(),
  );
}

export function askForModel() {
  const name = input("name", { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}" });
  const layers = [layerFields("What it labels", titles(offered.tasks), true)];
  const others = h("div.stack");
  /** @type {Map<string, string>} The ids of the models made here, whose tags may be refused. */
  const made = new Map();

  function addLayer() {
    const unused = declarable().filter(([one]) => layers.every(({ read }) => read().name !== one));
    const fields = layerFields("It also labels", unused, false);
    const remove = () => {
      layers.splice(layers.indexOf(fields), 1);
      panel.remove();
    };
    const actions = h("div.row.end", button("Remove", remove, "small"));
    const panel = h("div.panel.stack.tight", fields.element, actions);
    layers.push(fields);
    others.append(panel);
    find(panel, "select")?.focus();
  }

  /** @param {FormValues} values */
  async function create({ name, language, engine }) {
    const chosen = layers.map(({ read }) => read());
    if (new Set(chosen.map((layer) => layer.name)).size < chosen.length) {
      throw new Error("One layer is there twice. Remove one of the two.");
    }
    const settings = {
      language: language || null,
      task: chosen[0].name,
      layers: chosen.flatMap(({ declaration }) => declaration ?? []),
      engine,
      // Without it, this PUT would overwrite the settings of an existing model.
      expected: { id: made.get(name) ?? null },
    };
    const model = await api.put(`models/${name}`, settings).catch((error) => {
      if (error.status !== 409 || made.has(name)) throw error;
      throw new Error(`There is a model “${name}” already. Choose another name.`);
    });
    made.set(name, model.id);
    for (const { name: layer, tags } of chosen.filter(({ tags }) => tags.length)) {
      await api.put(`models/${name}/tags`, { layer, tags, annotator: session.annotator });
    }
    location.hash = `#/${name}/model/data`;
  }

  return ask({
    title: "New model",
    content: [
      field("Name", name, "Latin letters, digits, dots, hyphens and underscores."),
      languageField(),
      layers[0].element,
      others,
      h("div.row", button("Another layer", addLayer, "small")),
      engineField(),
    ],
    confirm: "Create",
    extra: readyButton("quiet"),
    act: create,
  });
}
