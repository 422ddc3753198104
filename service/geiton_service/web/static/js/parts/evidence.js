// Why a word has its tag and lemma: the examples that voted, or the rule that overruled them.

import { h } from "../lib/dom.js";
import { chance, count, number } from "../lib/format.js";
import { BLANK } from "../tags/labels.js";
import { inContext } from "./context.js";
import { badge, loaded } from "./states.js";
import { corpusText, tagView } from "./text.js";

/** @import { Page } from "../lib/page.js" */

/** Enough neighbours to include every example that voted. */
const ALL_VOTERS = 32;
const SHOWN_AT_FIRST = 4;
/** @type {Record<string, string>} */
const RULES = {
  label: "A person has labelled this very word, and that decides.",
  sequence: "The vote was overruled, so that the sentence's entities form a valid sequence.",
  tree: "The vote was overruled, so that the sentence's arcs form a tree with one root.",
  correction: "This rare form has been corrected, so only its corrected examples voted.",
  pattern: "One of the model's patterns matches here, and that decides.",
  spelling: "The corpus has no symbol or address of this kind, so its spelling decides.",
};

/**
 * A tagged word whose `tag`, and all that goes with it, is that of a layer.
 * @param {Api.Layer} layer
 * @param {Api.Word} word
 * @returns {Api.Word}
 */
export function wordIn({ name, main }, word) {
  if (main) return word;
  /** @type {Record<string, any>} A layer of the user's own has fields that no schema lists. */
  const fields = word;
  const field = name === "entities" ? "entity" : name;
  return {
    ...word,
    tag: fields[field] ?? BLANK,
    confidence: fields[`${field}_confidence`] ?? 0,
    alternatives: fields[`${field}_alternatives`],
    neighbors: fields[`${field}_neighbors`],
    decided_by: fields[`${field}_decided_by`],
  };
}

/**
 * @param {Page} page
 * @param {Api.Layer} layer
 */
export const hasOnlyPatterns = ({ model }, { name, learned }) => !learned && name in model.patterns;

/** @typedef {(index: number, against: string, more?: (word: Api.Word) => Content) => Content} EvidenceOf */

/**
 * Return a function that shows a word's evidence, with each example compared to the tag `against`.
 * `more` adds that of other layers.
 * The sentence is tagged once, on first use, by `version` or else the live version.
 * With a `layer`, the evidence is of that one, and `words` are as `wordIn` gives them.
 * @param {Page} page
 * @param {Api.Word[]} words
 * @param {number} [version]
 * @param {Api.Layer} [layer]
 * @returns {EvidenceOf}
 */
export function evidenceFinder(page, words, version, layer = page.layerNamed(null)) {
  /** @type {Promise<Api.Tagged> | null} */
  let asked = null;
  const sentences = [words.map(({ form }) => form)];
  return (index, against, more) =>
    loaded(async () => {
      asked ??= page.tag({ sentences, neighbors: ALL_VOTERS, version, traffic: false });
      const reply = await asked.catch((error) => {
        asked = null;
        throw error;
      });
      const word = wordIn(layer, reply.sentences[0].words[index]);
      return [
        word.tag !== words[index].tag &&
          h("p.hint", "The model has learned since, and now says ", tagView(word.tag), "."),
        hasOnlyPatterns(page, layer) && !word.decided_by && !word.neighbors?.length
          ? h("p.hint", "No pattern matches here, and there are no examples to vote yet.")
          : voters(word, against),
        layer.kind === "tag" && lemmaVoters(word),
        more?.(word),
      ];
    });
}

/** @param {Api.Example} example */
const voteOf = (example) => example.vote ?? 0;

/**
 * @param {{ tag: string, neighbors?: Api.Example[], decided_by?: string | null }} vote
 * @param {string} against
 * @param {string} [what] The name of what was voted on.
 */
export function voters({ tag, neighbors = [], decided_by: rule }, against, what = "tag") {
  const voted = neighbors.filter((one) => voteOf(one) > 0).sort((a, b) => voteOf(b) - voteOf(a));
  const agreeing = voted.filter((one) => one.tag === tag);
  const rest = voted.slice(SHOWN_AT_FIRST);
  const tally = `${agreeing.length} of ${count(voted.length, "example")} voted for this ${what}.`;
  return [
    rule && h("p.caution.rule", RULES[rule] ?? `The rule “${rule}” decided, in place of the vote.`),
    voted.length > 0 && h("p.hint.tally", tally),
    !rule && !voted.length && h("p.hint", "No example is near it."),
    examples(voted.slice(0, SHOWN_AT_FIRST), against),
    rest.length > 0 &&
      h("details", h("summary", `${rest.length} more who voted`), examples(rest, against)),
  ];
}

/** @param {Api.Word} word */
function lemmaVoters({ lemma, lemma_neighbors: forms = [] }) {
  /** @param {Api.Schemas["LemmaNeighbor"]} one */
  const item = (one) =>
    h("li", h("p.under", corpusText(one.form, " → ", one.lemma), h("span.vote", chance(one.vote))));
  return (
    forms.length > 0 && [
      h("h3", "Forms behind the lemma ", corpusText(lemma)),
      h("ul.examples.lemmas", forms.slice(0, SHOWN_AT_FIRST).map(item)),
    ]
  );
}

/**
 * List training examples. With `against`, each says whether it has that tag.
 * @param {Api.Example[]} list
 * @param {string} [against]
 */
export function examples(list, against) {
  /** @param {boolean} agrees */
  const verdict = (agrees) =>
    h("span.verdict", { classes: { agrees } }, agrees ? "✓ agrees" : "≠ differs");
  /** @param {Api.Example} example */
  const item = (example) =>
    h(
      "li",
      h("p", inContext(example)),
      h(
        "p.under",
        tagView(example.tag, example.predicted ?? against),
        example.predicted && h("span.hint", "was tagged ", tagView(example.predicted, example.tag)),
        against && verdict(example.tag === against),
      ),
      voteOf(example) > 0 && standing(example),
    );
  return h("ul.examples", list.map(item));
}

/** @param {Api.Example} example */
const standing = ({ vote = 0, stands_for: many = 1, source }) =>
  h(
    "p.under.standing",
    h("span.meter", { "--share": vote }),
    h("span.vote", `${chance(vote)} of the vote`),
    many > 1 && h("span", `stands for ${number(many)} examples`),
    source && badge(["from ", h("bdi", source)]),
  );
