// The parts of a request that are only read: its sentence, what it has now, and the evidence.

import { h } from "../lib/dom.js";
import { examples } from "../parts/evidence.js";
import { sentenceView } from "../parts/sentence.js";
import { corpusText } from "../parts/text.js";
import { entityType } from "../tags/labels.js";
import { range, spanAt } from "../tags/spans.js";

const KINDS = {
  word: "One word",
  sentence: "Whole sentence",
  partial: "Doubtful words",
  lemma: "Lemma",
  review: "Suspected error",
};

export const kindOf = ({ request, marksSpans }) =>
  marksSpans && request.kind === "word" ? "One name" : (KINDS[request.kind] ?? request.kind);

export function requestSentence(draft, onChoose) {
  const { words, labels, targets, kind } = draft.request;
  const selection = new Set(draft.selection);
  const showsLabels = draft.isReview && !draft.marksSpans;
  const look = (_, word) => {
    const isAsked = targets.includes(word);
    if (!isAsked && !draft.roams) return { tag: draft.tags[word], context: true };
    return {
      tag: showsLabels ? labels[word] : draft.tags[word],
      selected: selection.has(word),
      doubtful: draft.isDoubtful(word),
      changed: draft.changed.has(word) || draft.lemmas.has(word),
      unasked: !isAsked,
      // One key accepts them all, so all of each tag must be in sight.
      inFull: isAsked && kind === "partial",
    };
  };
  return sentenceView(words, look, onChoose);
}

/** What a review doubts, where the sentence does not show it. */
export function presentLabels({ request, isReview, asksLemma, marksSpans }) {
  const { targets, words, labels, lemmas } = request;
  if (!isReview || !(asksLemma || marksSpans)) return null;
  if (asksLemma) return h("p.hint", "Its present lemma: ", corpusText(lemmas[targets[0]] ?? "–"));
  const entity = (word) => {
    const forms = range(...spanAt(labels, word)).map((one) => words[one].form);
    return [" ", corpusText(forms.join(" ")), " ", h("b", entityType(labels[word]))];
  };
  const starts = targets.filter((word) => labels[word]?.startsWith("B-"));
  return h("p.hint", "Its present labels:", starts.length ? starts.map(entity) : " no entity");
}

/** `evidenceOf` asks the model. An audit brings examples of its own, which leave the word out. */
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
