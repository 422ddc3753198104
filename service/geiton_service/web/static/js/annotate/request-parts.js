// The read-only parts of a request: its sentence, its current labels, and the evidence.

import { h } from "../lib/dom.js";
import { examples } from "../parts/evidence.js";
import { sentenceView } from "../parts/sentence.js";
import { corpusText } from "../parts/text.js";
import { entityType } from "../tags/labels.js";
import { range, spanAt } from "../tags/spans.js";

/** @import { EvidenceOf } from "../parts/evidence.js" */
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
  const showsLabels = draft.isReview && !draft.marksSpans;
  /**
   * @param {Api.Word} _
   * @param {number} word
   */
  const look = (_, word) => {
    const isAsked = targets.includes(word);
    if (!isAsked && !draft.roams) return { tag: draft.tags[word], context: true };
    return {
      tag: showsLabels ? labels[word] : draft.tags[word],
      selected: selection.has(word),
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
 * The current lemma or entities of a review request, which the sentence does not show.
 * @param {Draft} draft
 */
export function presentLabels({ request, isReview, asksLemma, marksSpans }) {
  const { targets, words, labels, lemmas } = request;
  if (!isReview || !(asksLemma || marksSpans)) return null;
  if (asksLemma) return h("p.hint", "Its present lemma: ", corpusText(lemmas[targets[0]] ?? "–"));
  /** @param {number} word */
  const entity = (word) => {
    const forms = range(...spanAt(labels, word)).map((one) => words[one].form);
    return [" ", corpusText(forms.join(" ")), " ", h("b", entityType(labels[word]))];
  };
  const starts = targets.filter((word) => labels[word]?.startsWith("B-"));
  return h("p.hint", "Its present labels:", starts.length ? starts.map(entity) : " no entity");
}

/**
 * An audit's request has its own neighbours, which exclude the word itself. For other requests,
 * `evidenceOf` asks the model.
 * @param {Draft} draft
 * @param {EvidenceOf} evidenceOf
 */
export function requestEvidence(draft, evidenceOf) {
  const word = draft.selection[0];
  const { tag, neighbors } = draft.request.words[word];
  const held = draft.isReview && !draft.asksLemma && draft.request.labels[word];
  return [
    h("h2", "Nearest training examples"),
    held && h("p.hint", "Compared with its present label."),
    neighbors ? examples(neighbors, held || tag) : evidenceOf(word, held || tag),
  ];
}
