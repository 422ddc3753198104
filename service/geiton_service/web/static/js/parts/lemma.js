// A word's lemma, shown or being typed.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { KEYS } from "../lib/keys.js";
import { input, keyButton } from "./controls.js";
import { corpusText, inCorpusLanguage } from "./text.js";

/** @import { TagSet } from "../tags/tag-set.js" */

/** @typedef {{ onSave: (lemma: string) => void, onCancel: () => void }} LemmaHandlers */

/**
 * Whether lemmas are edited beside a layer's tags, or beside those of a model's main layer.
 * @param {TagSet | Api.Model} subject
 */
export const takesLemmas = (subject) =>
  ("kind" in subject ? subject : subject.layer_details[0]).kind === "tag";

/**
 * A lemma, marked if it is the model's guess. `onEdit` adds a button to change it.
 * @param {object} options
 * @param {string | null} [options.value]
 * @param {boolean} [options.isGuess]
 * @param {number | null} [options.confidence]
 * @param {Action | false} [options.onEdit]
 */
export const lemmaLine = ({ value, isGuess, confidence, onEdit }) =>
  h(
    "div.row.lemma-line",
    h("span.hint", "Lemma"),
    value ? h("span.value-of", { classes: { guess: isGuess } }, corpusText(value)) : "–",
    value &&
      isGuess &&
      h("span.hint", "a guess", typeof confidence === "number" && `, ${chance(confidence)} sure`),
    onEdit && keyButton(value ? "Correct…" : "Give one…", KEYS.lemma, onEdit, "small"),
  );

/**
 * A text field. Enter passes the trimmed text to `onSave`, and Escape calls `onCancel`.
 * @param {string} value
 * @param {LemmaHandlers} handlers
 */
export function lemmaInput(value, { onSave, onCancel }) {
  const element = input("lemma", {
    ...inCorpusLanguage(),
    class: "corpus",
    value,
    spellcheck: "false",
    enterkeyhint: "done",
    "aria-label": "Lemma",
    onfocus: () => element.select(),
    onkeydown(event) {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") onCancel();
      else if (!event.repeat) onSave(element.value.trim());
    },
  });
  return element;
}

/**
 * Put a field for the lemma in `place`, with its buttons, and focus it.
 * @param {HTMLElement} place
 * @param {string} value
 * @param {LemmaHandlers & { letters?: string }} options `letters`: typed already, over `value`.
 */
export function openLemmaEditor(place, value, { onSave, onCancel, letters }) {
  /** @param {string} lemma */
  const save = (lemma) => (lemma ? onSave(lemma) : onCancel());
  const field = lemmaInput(value, { onSave: save, onCancel });
  const use = keyButton("Use this lemma", "Enter", () => save(field.value.trim()), "primary");
  place.replaceChildren(h("div.row.picker", field, use, keyButton("Close", "Esc", onCancel)));
  field.focus({ preventScroll: true });
  if (letters) field.value = letters;
}
