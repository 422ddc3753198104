// A sentence with each word's tag beneath it.

import { h } from "../lib/dom.js";
import { BLANK, OUTSIDE, entityType, parse } from "../tags/labels.js";
import { inCorpusLanguage } from "./text.js";

const DOUBT_BELOW = 0.8;

export const isDoubtful = ({ tag, confidence }) => tag !== BLANK && confidence < DOUBT_BELOW;

/**
 * `look(word, index)` gives each word's `tag` and any of: `selected`, `doubtful`, `changed`,
 * `found`, `unasked`, a `lemma`, `inFull` to show its features too, and `context` for a word that cannot be chosen. Arrow keys move among the others,
 * which share one stop for Tab.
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
    // What is written without spaces stays on one line, so that no line begins with a full stop.
    if (!before || before.end < word.start) element.append(h("span.run"));
    const run = element.lastChild;
    if (word.token && before?.start !== word.start) {
      run.append(h("span.token", h("small.surface", word.token)));
    }
    (word.token ? run.lastChild : run).append(view);
  });
  const stop = ["button.selected", "button.found", "button"]
    .map((kind) => element.querySelector(kind))
    .find(Boolean);
  if (stop) stop.tabIndex = 0;
  return element;
}

/** How far an arrow key moves along a sentence, whichever way it is written. */
export function stepOf(key, sentence) {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[key] ?? 0;
  return getComputedStyle(sentence).direction === "rtl" ? -step : step;
}

function wordView({ form }, { tag, lemma, context, inFull, ...marks }, onclick) {
  const isBlank = !tag || tag === BLANK;
  const { head, features, open } = parse(tag ?? BLANK);
  const classes = {
    ...marks,
    context,
    entity: !isBlank && entityType(tag),
    faint: tag === OUTSIDE,
  };
  const content = [
    h("span.form", form),
    " ",
    h(
      "span.label",
      { dir: "ltr", lang: "en" },
      isBlank ? "·" : `${head}${open ? "…" : ""}`,
      marks.changed ? " ✓" : marks.doubtful && " ?",
    ),
    lemma && h("span.lemma-of", lemma),
    inFull && h("span.values-of", { dir: "ltr", lang: "en" }, [...features.values()].join(" ")),
  ];
  if (context) return h("span.word", { classes }, content);
  const state = marks.changed ? ", changed" : marks.doubtful ? ", doubtful" : "";
  const attributes = {
    type: "button",
    tabindex: -1,
    title: isBlank ? null : tag,
    "aria-label": `${form}: ${isBlank ? "no label" : head}${state}`,
    "aria-pressed": Boolean(marks.selected),
  };
  return h("button.word", { ...attributes, classes, onclick }, content);
}

function moveFocus(sentence, event) {
  // The annotator's desk moves its own cursor.
  if (sentence.closest(".desk")) return;
  const words = [...sentence.querySelectorAll("button")];
  const step = stepOf(event.key, sentence);
  const next = step && words[words.indexOf(event.target) + step];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}
