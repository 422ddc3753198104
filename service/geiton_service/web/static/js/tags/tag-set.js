// A model's tag set, and which features go with which part of speech.

import { kept } from "../lib/session.js";
import { BLANK, OUTSIDE, entityType, isWhole, parse } from "./labels.js";
import { FEATURES, PARTS_OF_SPEECH, USUAL_FEATURES } from "./universal.js";

/** So many can each have a digit key. */
export const DIGITS = 9;

export class TagSet {
  static async of(page) {
    return new TagSet(await page.get("tags"), page.model);
  }

  constructor({ tags, all_of_ud }, { name, task }) {
    Object.assign(this, { name, task });
    /** Whether any features of UD may be put together, rather than only the listed tags. */
    this.isOpen = all_of_ud && task === "morphology";
    /** Whole tags, commonest first. */
    this.labels = new Map();
    for (const { tag } of tags) this.add(tag);
  }

  add(tag) {
    const type = this.task === "entities" ? entityType(tag) : null;
    for (const added of type ? [`B-${type}`, `I-${type}`] : [tag]) {
      if (isWhole(added)) this.labels.set(added, parse(added));
    }
  }

  allows(tag) {
    if (this.labels.has(tag)) return true;
    const { head, features, open } = parse(tag);
    if (this.isOpen) return PARTS_OF_SPEECH.has(head) && !this.unknownFeatures(features).length;
    return open && this.matching(head, features).length > 0;
  }

  get heads() {
    if (this.task === "entities") {
      return [OUTSIDE, ...this.entityTypes.flatMap((type) => [`B-${type}`, `I-${type}`])];
    }
    const heads = [...new Set([...this.labels.values()].map((label) => label.head))];
    return heads.length > DIGITS ? heads.sort() : this.#inKeyOrder(heads);
  }

  get entityTypes() {
    return this.#inKeyOrder([...new Set([...this.labels.keys()].map(entityType))].filter(Boolean));
  }

  /** Whether these letters begin the name of a head or an entity type. */
  hasNameFrom(letters) {
    return this.heads.some((head) => (entityType(head) ?? head).toLowerCase().startsWith(letters));
  }

  /** The [name, value] pairs that neither UD nor this tag set has. */
  unknownFeatures(features) {
    const isKnown = ([name, value]) => {
      const known = this.valuesOf(name, null, true);
      return [BLANK, ...known].includes(value) || value.split(",").every((v) => known.includes(v));
    };
    return [...features].filter((pair) => !isKnown(pair));
  }

  /** Put names in the order that their digit keys have had in this browser; new ones go last. */
  #inKeyOrder(names) {
    const before = kept.get(`keys.${this.name}`) ?? [];
    const added = names.filter((name) => !before.includes(name)).sort();
    // A name that has gone, as by a rename, leaves its key to a new one.
    const order = before.map((name) => (names.includes(name) ? name : added.shift()));
    const now = [...order.filter(Boolean), ...added];
    if (String(now) !== String(before)) kept.set(`keys.${this.name}`, now);
    return now;
  }

  /** The tags with this head and these values; a value of null asks for the feature's absence. */
  matching(head, values = new Map()) {
    return [...this.labels.values()].filter(
      (label) =>
        label.head === head &&
        [...values].every(([name, value]) => (label.features.get(name) ?? null) === value),
    );
  }

  /** Of those tags, the features of the one most like `wanted`; null if there is none. */
  nearest(head, values, wanted) {
    const similarity = ({ features }) =>
      [...features].reduce(
        (sum, [name, value]) => sum + (wanted.get(name) === value ? 2 : -0.1),
        0,
      );
    const [best] = this.matching(head, values).sort((a, b) => similarity(b) - similarity(a));
    return best ? new Map(best.features) : null;
  }

  /** The features that occur beside the values chosen so far. */
  featuresOf(head, chosen) {
    const usual = this.isOpen ? (USUAL_FEATURES.get(head) ?? []) : [];
    return [...usual, ...namesIn(this.matching(head, this.isOpen ? undefined : chosen))];
  }

  get everyFeature() {
    return [...FEATURES.keys(), ...namesIn([...this.labels.values()])];
  }

  /** A feature's values in this tag set. `universal` adds all of UD's. */
  valuesOf(name, head, universal) {
    const labels = universal ? [...this.labels.values()] : this.matching(head);
    const seen = labels.map((label) => label.features.get(name)).filter(Boolean);
    const standard = FEATURES.get(name) ?? [];
    if (universal) return inOrder([...standard, ...seen], standard);
    // Nine have a digit each.
    return inOrder([...(this.isOpen ? standard.slice(0, 9) : []), ...seen], standard);
  }
}

/** Drop repeats, and put what `order` lists first. */
export function inOrder(items, order) {
  const present = new Set(items);
  const others = [...present].filter((item) => !order.includes(item)).sort();
  return [...order.filter((item) => present.has(item)), ...others];
}

const namesIn = (labels) => labels.flatMap((label) => [...label.features.keys()]);
