// What Try shows of a word's other layers: its arc, its noun phrase and its entity.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { voters } from "../parts/evidence.js";
import { hasDoubtfulArc } from "../parts/sentence.js";
import { corpusText } from "../parts/text.js";

/**
 * @param {Api.Word} word
 * @param {Api.Word[]} words
 */
export function arcOf(word, words) {
  if (!word.deprel) return undefined;
  const of = word.head ? words[word.head - 1].form : undefined;
  return { relation: word.deprel, of, doubtful: hasDoubtfulArc(word) };
}

/**
 * @param {Api.Word} word
 * @param {Api.TaggedSentence} sentence
 * @param {boolean} withEntity
 */
export function layerLines(word, { words, spans, noun_phrases: phrases }, withEntity) {
  /** @param {{ start: number, end: number }} span */
  const holdsWord = ({ start, end }) => start < word.end && word.start < end;
  /**
   * @param {string} title
   * @param {Content} value
   * @param {number | null} [confidence]
   */
  const line = (title, value, confidence) =>
    h(
      "p.row.layer-line",
      h("span.hint", title),
      h("span", value),
      typeof confidence === "number" && h("span.hint", `${chance(confidence)} sure`),
    );
  const arc = arcOf(word, words);
  const [phrase, entity] = [phrases?.find(holdsWord), withEntity && spans?.find(holdsWord)];
  const lines = [
    arc &&
      line(
        "Relation",
        [h("b", arc.relation), arc.of && [" of ", corpusText(arc.of)]],
        word.syntax_confidence,
      ),
    phrase && line("Noun phrase", corpusText(phrase.text)),
    entity && line("Entity", [h("b", entity.label), " ", corpusText(entity.text)], entity.confidence),
  ];
  return lines.some(Boolean) && h("div.stack.tight", lines);
}

/**
 * The examples that voted on a word's relation and on its entity tag.
 * @param {Api.Word} word
 * @param {boolean} withEntity
 */
export function layerEvidence(word, withEntity) {
  /**
   * @param {string} what
   * @param {string} tag
   * @param {"syntax" | "entity"} field
   */
  const section = (what, tag, field) => {
    const vote = {
      tag,
      neighbors: word[`${field}_neighbors`],
      decided_by: word[`${field}_decided_by`],
    };
    const summary = h("summary", `Examples behind the ${what} `, h("b", tag));
    return h("details", summary, h("div.stack", voters(vote, tag, what)));
  };
  return [
    word.deprel && section("relation", word.deprel, "syntax"),
    withEntity && word.entity && section("entity tag", word.entity, "entity"),
  ];
}
