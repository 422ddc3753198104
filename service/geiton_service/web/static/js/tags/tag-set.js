// A layer's tag set, and which features go with which part of speech.

import { kept } from "../lib/session.js";
import { BLANK, OUTSIDE, entityType, isWhole, parse } from "./labels.js";
import { FEATURES, PARTS_OF_SPEECH, USUAL_FEATURES } from "./universal.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Features, ParsedTag } from "./labels.js" */

/** How many choices can have a digit key. */
export const DIGITS = 9;

/** @typedef {Map<string, string | null>} Chosen Feature values; null means absent. */

export class TagSet {
  /** Where this browser keeps the order of the digit keys. */
  #keys;
  /** @type {Set<string>} */
  #listed;

  /**
   * @param {Page} page
   * @param {string} [name] The layer; the main one by default.
   */
  static async of(page, name) {
    const layer = page.layerNamed(name);
    return new TagSet(
      await page.get("tags", { layer: layer.main ? null : layer.name }),
      page.model,
      layer,
    );
  }

  /**
   * @param {Api.Schemas["TagList"]} list
   * @param {Api.Model} model
   * @param {Api.Layer} layer
   */
  constructor({ tags, all_of_ud }, model, { name: layer, kind, main }) {
    this.layer = layer;
    this.kind = kind;
    this.#keys = main ? `keys.${model.name}` : `keys.${model.name} ${layer}`;
    /** Whether any features of UD may be put together, rather than only the listed tags. */
    this.isOpen = all_of_ud && layer === "morphology";
    /** @type {Map<string, ParsedTag>} Whole tags, commonest first. */
    this.labels = new Map();
    for (const { tag } of tags) this.add(tag);
    this.#listed = new Set(this.labels.keys());
  }

  /** @param {string} tag */
  add(tag) {
    const type = this.kind === "span" ? entityType(tag) : null;
    for (const added of type ? [`B-${type}`, `I-${type}`] : [tag]) {
      if (isWhole(added)) this.labels.set(added, parse(added));
    }
  }

  /**
   * Whether a tag was added on this page, so that the service may not have it yet.
   * @param {string} tag
   */
  isAdded(tag) {
    return this.labels.has(tag) && !this.#listed.has(tag);
  }

  /** @param {string} tag */
  allows(tag) {
    if (this.labels.has(tag)) return true;
    const { head, features, open } = parse(tag);
    if (this.isOpen) return PARTS_OF_SPEECH.has(head) && !this.unknownFeatures(features).length;
    return open && this.matching(head, features).length > 0;
  }

  get heads() {
    if (this.kind === "span") {
      return [OUTSIDE, ...this.entityTypes.flatMap((type) => [`B-${type}`, `I-${type}`])];
    }
    const heads = [...new Set([...this.labels.values()].map((label) => label.head))];
    return heads.length > DIGITS ? heads.sort() : this.#inKeyOrder(heads);
  }

  get entityTypes() {
    return this.#inKeyOrder([
      ...new Set([...this.labels.keys()].flatMap((tag) => entityType(tag) ?? [])),
    ]);
  }

  /** Whether digits choose from lists. Where a name begins with a digit, they type it instead. */
  get hasDigitKeys() {
    return ![...this.labels.keys()].some((tag) => /^\p{Nd}/u.test(entityType(tag) ?? tag));
  }

  /**
   * The [name, value] pairs that neither UD nor this tag set has.
   * @param {Features} features
   */
  unknownFeatures(features) {
    /** @param {[string, string]} feature */
    const isKnown = ([name, value]) => {
      const known = this.valuesOf(name, null, true);
      return [BLANK, ...known].includes(value) || value.split(",").every((v) => known.includes(v));
    };
    return [...features].filter((pair) => !isKnown(pair));
  }

  /**
   * Order names so that each keeps the digit key that it had in this browser. New ones go last.
   * @param {string[]} names
   */
  #inKeyOrder(names) {
    /** @type {string[]} */
    const before = kept.get(this.#keys) ?? [];
    const added = names.filter((name) => !before.includes(name)).sort();
    // A new name takes over the key of one that was removed or renamed.
    const order = before.map((name) => (names.includes(name) ? name : added.shift()));
    const now = [...order.filter((name) => name !== undefined), ...added];
    if (String(now) !== String(before)) kept.set(this.#keys, now);
    return now;
  }

  /**
   * The tags with this head and these feature values.
   * @param {string | null} head
   * @param {Chosen} [values]
   */
  matching(head, values = new Map()) {
    return [...this.labels.values()].filter(
      (label) =>
        label.head === head &&
        [...values].every(([name, value]) => (label.features.get(name) ?? null) === value),
    );
  }

  /**
   * The features of the matching tag that is most like `wanted`, or null if no tag matches.
   * @param {string} head
   * @param {Chosen} values
   * @param {Features} wanted
   */
  nearest(head, values, wanted) {
    /** @param {string} name A rare feature, such as Abbr, costs more than all the usual ones. */
    const cost = (name) => (USUAL_FEATURES.get(head)?.includes(name) === false ? 0.9 : 0.1);
    /** @param {ParsedTag} tag */
    const similarity = ({ features }) =>
      [...features].reduce(
        (sum, [name, value]) => sum + (wanted.get(name) === value ? 2 : -cost(name)),
        0,
      );
    const [best] = this.matching(head, values).sort((a, b) => similarity(b) - similarity(a));
    return best ? new Map(best.features) : null;
  }

  /**
   * The features that occur together with the values chosen so far.
   * @param {string} head
   * @param {Chosen} [chosen]
   */
  featuresOf(head, chosen) {
    const usual = this.isOpen ? (USUAL_FEATURES.get(head) ?? []) : [];
    return [...usual, ...namesIn(this.matching(head, this.isOpen ? undefined : chosen))];
  }

  get everyFeature() {
    return [...FEATURES.keys(), ...namesIn([...this.labels.values()])];
  }

  /**
   * A feature's values for this head. With `universal`: its values for any head, and all of UD's.
   * @param {string} name
   * @param {string | null} head
   * @param {boolean} universal
   */
  valuesOf(name, head, universal) {
    const labels = universal ? [...this.labels.values()] : this.matching(head);
    const seen = labels.flatMap((label) => label.features.get(name) ?? []);
    const standard = FEATURES.get(name) ?? [];
    if (universal) return inOrder([...standard, ...seen], standard);
    // Offer only as many of UD's values as there are digit keys.
    return inOrder([...(this.isOpen ? standard.slice(0, DIGITS) : []), ...seen], standard);
  }
}

/**
 * Remove duplicates. Items listed in `order` come first, in that order; the rest are sorted.
 * @param {string[]} items
 * @param {string[]} order
 */
export function inOrder(items, order) {
  const present = new Set(items);
  const others = [...present].filter((item) => !order.includes(item)).sort();
  return [...order.filter((item) => present.has(item)), ...others];
}

/** @param {ParsedTag[]} labels */
const namesIn = (labels) => labels.flatMap((label) => [...label.features.keys()]);
