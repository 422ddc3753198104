// A word's lemma, shown or being typed.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { input, keyButton } from "./controls.js";
import { corpusText, inCorpusLanguage } from "./text.js";

/** Entities are labelled without lemmas. */
export const takesLemmas = ({ task }) => task !== "entities";

/** A lemma, set apart if it is the model's guess. With `onEdit` there is a way to change it. */
export const lemmaLine = ({ value, isGuess, confidence, onEdit }) =>
  h(
    "div.row.lemma-line",
    h("span.hint", "Lemma"),
    value ? h("span.value-of", { classes: { guess: isGuess } }, corpusText(value)) : "–",
    value && isGuess && h("span.hint", "a guess", confidence && `, ${chance(confidence)} sure`),
    onEdit && keyButton(value ? "Correct…" : "Give one…", "L", onEdit, "small"),
  );

/** A field in which Enter hands `onSave` the text, trimmed, and Escape calls `onCancel`. */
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

/** Put a field for the lemma in `place`, with its buttons, and focus it. */
export function openLemmaEditor(place, value, { onSave, onCancel }) {
  const save = (lemma) => (lemma ? onSave(lemma) : onCancel());
  const field = lemmaInput(value, { onSave: save, onCancel });
  const use = keyButton("Use this lemma", "Enter", () => save(field.value.trim()), "primary");
  place.replaceChildren(h("div.row.picker", field, use, keyButton("Close", "Esc", onCancel)));
  field.focus({ preventScroll: true });
}
