// A request's readings: the whole answers that a source, the model, an annotator or the corpus offers.

import { h } from "../lib/dom.js";
import { corpusText, tagView } from "../parts/text.js";
import { entityType } from "../tags/labels.js";
import { continues, range, spanAt } from "../tags/spans.js";
import { DIGITS } from "../tags/tag-set.js";

/** @import { Choice } from "../parts/choices.js" */
/** @import { Draft } from "./draft.js" */

/** @typedef {Api.LabelRequest["readings"][number]} Reading */

const MOST_DIFFERENCES = 6;

/**
 * The readings that differ, each with all who offer it.
 * @param {Reading[]} readings
 */
export const distinct = (readings) =>
  [...Map.groupBy(readings, ({ tags }) => JSON.stringify(tags)).values()].map((offers) => ({
    tags: offers[0].tags,
    offers,
  }));

/**
 * Who offers a reading, in words. False for nobody.
 * @param {Reading[]} offers
 * @returns {Content}
 */
export function sourcesOf(offers) {
  /** @param {Reading} offer */
  const phrase = ({ kind, source }) =>
    ({
      suggestion: ["suggested by ", h("bdi", source)],
      annotator: ["chosen by ", h("bdi", source)],
      model: "the model's guess",
      corpus: "its present label",
    })[kind];
  return offers.length > 0 && offers.map((offer, place) => [place > 0 && "; ", phrase(offer)]);
}

/**
 * An arc such as `3:nsubj`, as its relation and its head's form.
 * @param {string} arc
 * @param {Api.Word[]} words
 */
export function arcText(arc, words) {
  const [, head, relation] = arc.match(/^(\d+):(.*)$/) ?? [];
  const form = words[Number(head) - 1]?.form;
  return form ? `${relation} of ${form}` : (relation ?? arc);
}

/**
 * The readings as choices, whose `tag` is the reading's index. Where choosing one answers the
 * request, they take the digits that the tags leave free, so that no tag's digit ever moves.
 * @param {Draft} draft
 * @returns {Choice[]}
 */
export function readingChoices(draft) {
  const taken = draft.choices.filter(({ key }) => !key).length;
  return draft.readings.map(({ tags, offers }, index) => ({
    tag: String(index),
    label: readingView(draft, tags),
    note: sourcesOf(offers),
    key: !draft.isSentence && taken + index < DIGITS ? String(taken + index + 1) : null,
  }));
}

/**
 * What a reading says: its entities, or its labels where the readings differ.
 * @param {Draft} draft
 * @param {Reading["tags"]} tags
 * @returns {Content}
 */
function readingView(draft, tags) {
  const { targets, words } = draft.request;
  if (draft.asksLemma) return corpusText(tags.join(" "));
  if (draft.marksSpans) return entitiesOf(draft, tags);
  const places = range(0, targets.length - 1);
  const differing = places.filter((at) => draft.readings.some((one) => one.tags[at] !== tags[at]));
  if (!differing.length && !draft.asksArcs) return "The tags above";
  const shown = differing.length ? differing : places;
  /** @param {number} place */
  const item = (place) => {
    const tag = tags[place];
    const label = tag && draft.asksArcs ? h("b", arcText(tag, words)) : tagView(tag);
    return h("span.claim", corpusText(words[targets[place]].form), " ", label);
  };
  const more = shown.length - MOST_DIFFERENCES;
  return [shown.slice(0, MOST_DIFFERENCES).map(item), more > 0 && `and ${more} more`];
}

/**
 * @param {Draft} draft
 * @param {Reading["tags"]} own
 */
function entitiesOf({ request: { targets, words, labels } }, own) {
  const tags = labels.map((label, word) =>
    targets.includes(word) ? own[targets.indexOf(word)] : label,
  );
  const starts = targets.filter(
    (word) => entityType(tags[word]) && !(continues(tags, word) && targets.includes(word - 1)),
  );
  /** @param {number} word */
  const item = (word) => {
    const forms = range(...spanAt(tags, word)).map((one) => words[one].form);
    return h("span.claim", corpusText(forms.join(" ")), " ", h("b", entityType(tags[word])));
  };
  return starts.length ? starts.map(item) : "No entity";
}
