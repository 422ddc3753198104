// Model: choosing its layers, when it is created and in its settings.

import { offered, titles } from "../lib/capabilities.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button, field, form, input, select, showField, submit, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { badge } from "../parts/states.js";
import { OUTSIDE, entityType } from "../tags/labels.js";

/** @import { Page } from "../lib/page.js" */

/**
 * A layer as someone has described it. One of their own has a declaration.
 * @typedef {{ name: string, declaration?: Api.Schemas["Layer"], tags: string[] }} NewLayer
 */

// No layer's name has a hyphen.
const OWN = [
  ["own-span", "A layer of your own: spans of words"],
  ["own-tag", "A layer of your own: a tag for each word"],
];
const KINDS = { tag: "Tags", span: "Spans", lemma: "Lemmas", arc: "Arcs" };
/** These come with the tags of Universal Dependencies. */
const UNIVERSAL = ["morphology", "upos"];

/**
 * The tags to declare for what someone has typed. In a layer of spans, a type is enough.
 * @param {string[]} typed
 * @param {boolean} areSpans
 */
export const spelledOut = (typed, areSpans) =>
  typed.flatMap((tag) =>
    areSpans && tag !== OUTSIDE && !entityType(tag) ? [`B-${tag}`, `I-${tag}`] : [tag],
  );

/**
 * Fields that describe a layer: one of `builtIn`, or one of the user's own.
 * @param {string} label
 * @param {string[][]} builtIn Names and titles.
 * @param {boolean} isMain Any other built-in layer needs tags, as the sign that it is in use.
 */
export function layerFields(label, builtIn, isMain) {
  const choice = select("", [...builtIn, ...OWN]);
  const name = input("", { required: true, pattern: "[a-z][a-z0-9_]{0,39}" });
  const tags = input("", { spellcheck: "false" });
  const naming = field("Name of the layer", name, "Small Latin letters, digits and underscores.");
  const [listing, areSpans] = [h("div"), () => ["entities", "own-span"].includes(choice.value)];

  function adapt() {
    const isOwn = choice.value.startsWith("own-");
    showField(naming, isOwn);
    tags.required = !isOwn && !isMain;
    const hint =
      (areSpans() ? "Such as PER, LOC, ORG." : "With commas between them.") +
      (tags.required ? "" : " Leave it empty to take them from your files.");
    listing.replaceChildren(field(areSpans() ? "Types" : "Tags", tags, hint));
    showField(listing, !UNIVERSAL.includes(choice.value));
  }

  /** @returns {NewLayer} */
  function read() {
    // A feature's values have commas too, as in PronType=Int,Rel.
    const typed = tags.disabled ? [] : tags.value.split(/[\s;]+/);
    const cut = typed.flatMap((one) =>
      one.includes("=") ? one.replace(/,$/, "") : one.split(","),
    );
    const own = spelledOut(cut.filter(Boolean), areSpans());
    if (name.disabled) return { name: choice.value, tags: own };
    const kind = areSpans() ? "span" : "tag";
    return { name: name.value, declaration: { name: name.value, kind }, tags: own };
  }

  choice.addEventListener("change", adapt);
  adapt();
  return { element: h("div.stack", field(label, choice), naming, listing), read };
}

/** The built-in layers that start with a list of their tags. */
export const declarable = () => titles(offered.tasks).filter(([name]) => !UNIVERSAL.includes(name));

/**
 * The layers that the model can hold, and which of them it learns.
 * @param {Page} page
 * @param {(layers: Api.Model["layers"]) => Promise<unknown>} save
 */
export function layerSettings(page, save) {
  const { layers: setting = [], layer_details: layers } = page.model;
  const declarations = setting.filter((one) => typeof one !== "string");
  const isLimited = declarations.length < setting.length;
  const scopes = { "": "Every layer that has labels", ticked: "Only the layers that are ticked" };
  const scope = select("scope", scopes, isLimited ? "ticked" : "");
  const ticks = layers.map(({ name, title, in_use, learnable }) =>
    h("input", {
      type: "checkbox",
      value: name,
      checked: isLimited ? learnable : in_use,
      "aria-label": `Learn ${title}`,
    }),
  );
  const adapt = () =>
    ticks.forEach((tick, place) => {
      tick.hidden = !scope.value;
      tick.disabled = layers[place].main || layers[place].own;
    });
  scope.addEventListener("change", adapt);
  adapt();

  /** @param {string} name */
  const remove = async (name) => {
    await save(setting.filter((one) => (typeof one === "string" ? one : one.name) !== name));
    notify(`The layer ${name} is removed.`);
  };
  /**
   * @param {Api.Layer} layer
   * @param {number} place
   */
  const row = ({ name, title, kind, main, own, in_use, labelled }, place) => [
    h(
      "label.row.check",
      ticks[place],
      h("span", title, " ", main && badge("main"), !in_use && badge("not in use")),
    ),
    KINDS[kind],
    number(labelled),
    own && !main && !labelled && button("Remove", () => remove(name), "small"),
  ];
  const limit = async () => {
    const ticked = ticks.filter((tick, place) => tick.checked && !layers[place].own);
    const names = new Set([page.model.task, ...ticked.map((tick) => tick.value)]);
    await save([...declarations, ...(scope.value ? names : [])]);
    notify("Saved, for the next training.");
  };

  function add() {
    const unused = declarable().filter(([name]) =>
      layers.some((l) => l.name === name && !l.in_use),
    );
    const fields = layerFields("Layer", unused, false);
    const note =
      "Parts of speech, lemmas and syntax need no adding: their first labels start them.";
    let saved = JSON.stringify(setting);
    return ask({
      title: "Add a layer",
      content: [fields.element, h("p.hint", note)],
      confirm: "Add",
      async act() {
        const { name, declaration, tags } = fields.read();
        const added = declaration ?? (isLimited && !setting.includes(name) ? name : []);
        const wanted = setting.concat(added);
        // After a refusal of its tags, the layer is there already.
        if (JSON.stringify(wanted) !== saved) await save(wanted);
        saved = JSON.stringify(wanted);
        if (tags.length) await page.record("tags", { layer: name, tags }, "PUT");
        await page.watch.hurry();
        notify("The layer is added.");
      },
    });
  }

  return form(
    limit,
    table("The layers", ["Layer", "Kind", "#Labels", ""], layers.map(row)),
    h(
      "div.fields",
      field("The model learns", scope),
      submit("Save the choice"),
      button("Add a layer…", add),
    ),
  );
}
