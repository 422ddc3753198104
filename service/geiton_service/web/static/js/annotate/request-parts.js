// The read-only parts of a request: its sentence, notes on it, and the evidence.

import { h } from "../lib/dom.js";
import { evidenceFinder, examples } from "../parts/evidence.js";
import { sentenceView } from "../parts/sentence.js";
import { corpusText } from "../parts/text.js";
import { BLANK } from "../tags/labels.js";
import { arcText } from "./readings.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Draft } from "./draft.js" */

const KINDS = {
  word: "One word",
  sentence: "Whole sentence",
  partial: "Doubtful words",
  lemma: "Lemma",
  review: "Suspected error",
};

/** @param {Draft} draft */
export const kindOf = ({ request, marksSpans }) =>
  marksSpans && request.kind === "word" ? "One name" : (KINDS[request.kind] ?? request.kind);

/**
 * @param {Draft} draft
 * @param {(word: number, event: MouseEvent) => void} onChoose
 */
export function requestSentence(draft, onChoose) {
  const { words, labels, targets, kind } = draft.request;
  const selection = new Set(draft.selection);
  const showsLabels = draft.isReview && !draft.listsReadings;
  const tags = draft.tags.map((tag) => (draft.asksArcs ? arcText(tag, words) : tag));
  /**
   * @param {Api.Word} _
   * @param {number} word
   */
  const look = (_, word) => {
    const isAsked = targets.includes(word);
    if (!isAsked && !draft.roams) return { tag: tags[word], context: true };
    return {
      tag: showsLabels && !draft.changed.has(word) ? labels[word] : tags[word],
      selected: selection.has(word) || !draft.roams,
      doubtful: draft.isDoubtful(word),
      changed: draft.changed.has(word) || draft.lemmas.has(word),
      unasked: !isAsked,
      // Enter accepts all of these tags at once, so show their features too.
      inFull: isAsked && kind === "partial",
    };
  };
  return sentenceView(words, look, onChoose);
}

/**
 * What else the annotator should know before answering.
 * @param {Draft} draft
 */
export function requestNotes({ request: { words, targets }, outdated }) {
  const matched = targets.filter((word) => words[word].decided_by === "pattern");
  /** @param {number} word */
  const listed = (word) => [
    word > matched[0] && (matched.includes(word - 1) ? " " : ", "),
    corpusText(words[word].form),
  ];
  /** @param {Draft["outdated"][number]} mend */
  const setAside = ({ form, value }) =>
    h(
      "p.caution",
      corpusText(form),
      " has changed since you gave it ",
      h("b", value),
      ", so that mend is left out.",
    );
  return [
    matched.length > 0 && h("p.hint.matched", "Decided by a pattern: ", matched.map(listed)),
    outdated.map(setAside),
  ];
}

/**
 * Return a function that shows why the model says what it says of the selection; false if it says
 * nothing. An audit's request has its own neighbours, which exclude the word itself.
 * @param {Page} page
 * @param {Draft} draft
 */
export function requestEvidence(page, draft) {
  const { words, labels, targets, readings } = draft.request;
  const guesses = draft.asksLemma ? null : readings.find(({ kind }) => kind === "model")?.tags;
  const guessed = words.map((word, at) => ({
    ...word,
    tag: guesses?.[targets.indexOf(at)] ?? word.tag,
  }));
  const own = page.layerNamed(draft.tagSet.layer);
  const evidenceOf = evidenceFinder(page, guessed, undefined, own);
  return () => {
    const word = draft.selection[0];
    const { tag, neighbors, syntax_neighbors: arcs } = words[word];
    const held = draft.isReview && !draft.asksLemma && labels[word];
    const against = held || tag;
    const isGuessed = tag !== BLANK && (guesses || own.learned);
    const content = draft.asksArcs
      ? arcs && examples(arcs, against.replace(/^\d+:/, ""))
      : neighbors
        ? examples(neighbors, against)
        : isGuessed && evidenceOf(word, against);
    return (
      content && [
        h("h2", "Nearest training examples"),
        held && h("p.hint", "Compared with its present label."),
        content,
      ]
    );
  };
}
