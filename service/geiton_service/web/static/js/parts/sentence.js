// A sentence with each word's tag beneath it.

import { defined, find, findAll, h, targetOf } from "../lib/dom.js";
import { BLANK, OUTSIDE, entityType, parse } from "../tags/labels.js";
import { inCorpusLanguage } from "./text.js";

const DOUBT_BELOW = 0.8;

/**
 * How one word is shown. The flags other than `inFull` are also its CSS classes.
 * @typedef {object} Look
 * @property {string | null} tag
 * @property {string | null} [lemma]
 * @property {string | null} [entity] Its IOB2 tag, where entities are not the main layer.
 * @property {{ relation: string, of?: string, doubtful: boolean }} [arc] `of` is the head's form.
 * @property {boolean} [selected]
 * @property {boolean} [doubtful]
 * @property {boolean} [changed]
 * @property {boolean} [labelled] Its tag is a stored label, among guesses.
 * @property {boolean} [suggested] Its tag is an uploaded suggestion, not a label.
 * @property {boolean} [found] It matches a search.
 * @property {boolean} [unasked] The request does not ask about it.
 * @property {boolean} [context] It cannot be selected.
 * @property {boolean} [inFull] Show its feature values too.
 */

/** @param {Api.Word} word */
export const isDoubtful = ({ tag, confidence }) => tag !== BLANK && confidence < DOUBT_BELOW;

/** @param {Api.Word} word */
export const hasDoubtfulArc = (word) => (word.syntax_confidence ?? 1) < DOUBT_BELOW;

/**
 * The selectable words share one tab stop, and the arrow keys move between them.
 * @template {Api.CorpusWord} Word
 * @param {Word[]} words
 * @param {(word: Word, index: number) => Look} look
 * @param {(index: number, event: MouseEvent) => void} onChoose
 */
export function sentenceView(words, look, onChoose) {
  const element = h("div.sentence", {
    ...inCorpusLanguage(),
    role: "group",
    onkeydown: (event) => moveFocus(element, event),
  });
  words.forEach((word, index) => {
    const view = wordView(word, look(word, index), (event) => onChoose(index, event));
    view.dataset.focus = `word ${index}`;
    const before = words[index - 1];
    // Words with no space between them stay on one line, so no line starts with a full stop.
    if (!before || before.end < word.start) element.append(h("span.run"));
    const run = defined(element.lastElementChild);
    if (word.token && before?.start !== word.start) {
      run.append(h("span.token", h("small.surface", word.token)));
    }
    (word.token ? defined(run.lastElementChild) : run).append(view);
  });
  const stop = ["button.selected", "button.found", "button"]
    .map((kind) => find(element, kind))
    .find(Boolean);
  if (stop) stop.tabIndex = 0;
  return element;
}

/**
 * The step in word order that an arrow key makes, given the text direction; 0 for other keys.
 * @param {string} key
 * @param {Element} sentence
 */
export function stepOf(key, sentence) {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[key] ?? 0;
  return getComputedStyle(sentence).direction === "rtl" ? -step : step;
}

/**
 * @param {Api.CorpusWord} word
 * @param {Look} look
 * @param {(event: MouseEvent) => void} onclick
 */
function wordView({ form }, { tag, lemma, entity, arc, context, inFull, ...marks }, onclick) {
  const isBlank = !tag || tag === BLANK;
  const { head, features, open } = parse(tag ?? BLANK);
  const type = entityType(entity);
  const classes = {
    ...marks,
    context,
    entity: type ?? entityType(tag),
    faint: tag === OUTSIDE,
  };
  const content = [
    arc &&
      h(
        "span.relation",
        { dir: "ltr", lang: "en", classes: { unsure: arc.doubtful } },
        arc.relation,
        arc.doubtful && " ?",
      ),
    h("span.form", form),
    " ",
    h(
      "span.label",
      { dir: "ltr", lang: "en" },
      isBlank ? "·" : `${head}${open ? "…" : ""}`,
      marks.changed || marks.labelled ? " ✓" : marks.doubtful && " ?",
    ),
    lemma && h("span.lemma-of", lemma),
    type && h("span.entity-of", { dir: "ltr" }, entity?.startsWith("B-") ? type : "…"),
    inFull && h("span.values-of", { dir: "ltr", lang: "en" }, [...features.values()].join(" ")),
  ];
  if (context) return h("span.word", { classes }, content);
  const mark = /** @type {const} */ (["changed", "labelled", "suggested", "doubtful"]).find(
    (name) => marks[name],
  );
  const state = mark ? `, ${mark}` : "";
  const role = arc && [arc.doubtful && "perhaps", arc.relation, arc.of && `of ${arc.of}`];
  const notes = [role?.filter(Boolean).join(" "), type].filter(Boolean).map((note) => `; ${note}`);
  const attributes = {
    type: "button",
    tabindex: -1,
    title: isBlank ? null : tag,
    "aria-label": `${form}: ${isBlank ? "no label" : head}${state}${notes.join("")}`,
    "aria-pressed": Boolean(marks.selected),
  };
  return h("button.word", { ...attributes, classes, onclick }, content);
}

/**
 * @param {HTMLElement} sentence
 * @param {KeyboardEvent} event
 */
function moveFocus(sentence, event) {
  // The annotator's desk moves its own cursor.
  if (sentence.closest(".desk")) return;
  const words = findAll(sentence, "button");
  const step = stepOf(event.key, sentence);
  const next = step && words[words.indexOf(targetOf(event)) + step];
  if (!next) return;
  event.preventDefault();
  targetOf(event).tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}
