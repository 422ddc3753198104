// An answer being edited: one of the request's readings, the mends to it, and a cursor.

import { candidatesOf } from "../parts/choices.js";
import { isDoubtful } from "../parts/sentence.js";
import { BLANK, OUTSIDE, entityType } from "../tags/labels.js";
import { continues, range, relabelled, spanAt, wellFormed } from "../tags/spans.js";
import { DIGITS } from "../tags/tag-set.js";
import { draftKey, drafts, lettersOf } from "./drafts.js";
import { distinct, sourcesOf } from "./readings.js";

/** @import { Choice } from "../parts/choices.js" */
/** @import { TagSet } from "../tags/tag-set.js" */
/** @import { Mend, SavedDraft } from "./drafts.js" */

/**
 * Name each word so that it is found again when others have been split or joined.
 * @param {Api.LabelRequest} request
 */
function identitiesOf({ text, words }) {
  const characters = [...text];
  return words.map(
    ({ start, form }) => `${lettersOf(characters.slice(0, start).join("")).length} ${form}`,
  );
}

export class Draft {
  /** The selection runs from `anchor` to `cursor`, in either direction. */
  anchor = 0;
  cursor = 0;
  /** The index of the reading that is shown. */
  reading = 0;
  /** @type {Mend[]} Oldest first. */
  mends = [];
  /** @type {{ form: string, value: string }[]} Saved mends whose words have changed since. */
  outdated = [];

  // These follow from the reading and the mends.
  /** @type {string[]} */
  tags = [];
  /** @type {(string | null)[]} The labels that neither a review doubts nor a mend replaces. */
  standing = [];
  /** @type {Map<number, Mend>} The latest mend to have set each word's tag. */
  changed = new Map();
  /** @type {Map<number, Mend>} */
  lemmas = new Map();

  /**
   * @param {Api.Model} model
   * @param {Api.LabelRequest} request
   * @param {TagSet} tagSet
   */
  constructor(model, request, tagSet) {
    const { kind, asks, targets } = request;
    this.request = request;
    this.tagSet = tagSet;
    this.key = draftKey(model, request);
    this.isSentence = kind === "sentence" || kind === "partial";
    this.isReview = kind === "review";
    this.asksLemma = asks === "lemmas";
    /** Whether the user marks entity spans by type, instead of tagging each word. */
    this.marksSpans = tagSet.kind === "span" && !this.asksLemma;
    /** Arcs are not edited here: an answer is one of the readings. */
    this.asksArcs = tagSet.kind === "arc";
    this.takesTags = !this.asksLemma && !this.asksArcs;
    this.readings = distinct(request.readings);

    this.#restore();
    this.#replay();
    /** Whether the cursor may move to words that the request does not ask about. */
    this.roams =
      this.takesTags &&
      (this.isSentence ||
        this.marksSpans ||
        targets.length > 1 ||
        this.mends.some(({ first }) => !targets.includes(first)));
    this.moveTo(targets.find((word) => this.isDoubtful(word)) ?? targets[0]);
    if (this.marksSpans && !this.isSentence) {
      while (targets.includes(this.cursor + 1)) this.cursor = this.#unit(this.cursor + 1)[1];
    }
  }

  get word() {
    return this.request.words[this.cursor];
  }

  get tag() {
    return this.tags[this.cursor];
  }

  /** The cursor's lemma, and whether it is only a guess. */
  get lemma() {
    const present = this.asksLemma ? null : this.request.lemmas?.[this.cursor];
    const given = this.lemmas.get(this.cursor)?.value ?? present;
    const offered = this.asksLemma ? this.#offered(this.cursor) : null;
    return { value: given ?? offered ?? this.word.lemma ?? null, isGuess: !given };
  }

  /** The first word asked about whose tag cannot be stored: it has none, or a source's own. */
  get firstUnfit() {
    const isSuggested = this.readings[this.reading]?.offers.every((o) => o.kind === "suggestion");
    /** @param {string} tag */
    const isUnfit = (tag) => tag === BLANK || (isSuggested && !this.tagSet.allows(tag));
    const { targets } = this.request;
    return this.takesTags ? targets.find((word) => isUnfit(this.tags[word])) : undefined;
  }

  /** The words between the cursor and where the selection began. */
  get selection() {
    return range(Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor));
  }

  /** Whether the readings get a list of their own. Those of one tag are among the choices. */
  get listsReadings() {
    const isOneTag = this.takesTags && !this.marksSpans && this.request.targets.length === 1;
    return !isOneTag && this.request.readings.some(({ kind }) => kind !== "model");
  }

  /**
   * The tags that the selection can be given with one key.
   * @returns {Choice[]}
   */
  get choices() {
    if (!this.takesTags) return [];
    return this.marksSpans ? this.#types : this.#likelyTags;
  }

  /** The choice that would leave the selection as it is, if any. */
  get chosen() {
    const [first, ...rest] = this.selection;
    const tag = this.tags[first];
    const following = entityType(tag) ? `I-${entityType(tag)}` : tag;
    return rest.every((word) => this.tags[word] === following) ? tag : undefined;
  }

  /** The words whose tags an answer stores: those asked about or mended, with their entities. */
  get answered() {
    const words = new Set([...this.request.targets, ...this.changed.keys()]);
    for (const word of this.marksSpans ? [...words] : []) {
      if (!this.standing[word]) range(...this.#unit(word)).forEach((one) => words.add(one));
    }
    return [...words].sort((a, b) => a - b);
  }

  /**
   * The body of the answer. It omits guesses for words that the request did not ask about.
   * @returns {Api.Answer}
   */
  get answer() {
    const { targets } = this.request;
    const lemmas = targets.map((word) => this.lemmas.get(word)?.value ?? null);
    if (this.asksLemma) return { lemmas };
    const tagged = new Set(this.answered);
    const others = [...new Set([...tagged, ...this.lemmas.keys()])]
      .filter((word) => !targets.includes(word))
      .map((word) => ({
        word,
        tag: tagged.has(word) ? this.tags[word] : undefined,
        lemma: this.lemmas.get(word)?.value,
      }));
    return {
      tags: targets.map((word) => (this.tags[word] === BLANK ? null : this.tags[word])),
      new_tags: [...tagged].some((word) => this.tagSet.isAdded(this.tags[word])),
      ...(lemmas.some(Boolean) && { lemmas }),
      ...(others.length > 0 && { others }),
    };
  }

  /**
   * The answer to a review that leaves its words as they are.
   * @returns {Api.Answer}
   */
  get unchanged() {
    const { targets, labels, lemmas } = this.request;
    return this.asksLemma
      ? { lemmas: targets.map((word) => lemmas[word]) }
      : { tags: targets.map((word) => labels[word]) };
  }

  /**
   * The state needed to restore this draft.
   * @returns {SavedDraft}
   */
  get saved() {
    const { labels: tag, lemmas: lemma } = this.request;
    return {
      key: this.key,
      mends: this.mends,
      words: identitiesOf(this.request),
      labels: { tag, lemma },
    };
  }

  /** @param {number} word */
  isDoubtful(word) {
    const { kind, targets, words } = this.request;
    if (!this.isSentence || !targets.includes(word) || this.changed.has(word)) return false;
    const place = targets.indexOf(word);
    const isDisputed = this.readings.some(
      ({ tags }) => tags[place] && tags[place] !== this.tags[word],
    );
    // A source has one confidence for all its words, which would single out none of them.
    const isUnsure = words[word].decided_by !== "suggestion" && isDoubtful(words[word]);
    return kind === "partial" || isDisputed || isUnsure;
  }

  /**
   * @param {number} word
   * @param {boolean} [extend]
   */
  moveTo(word, extend = false) {
    if (extend && this.marksSpans) this.cursor = word;
    else [this.anchor, this.cursor] = this.#unit(word);
  }

  /**
   * @param {number} step
   * @param {boolean} extend
   */
  move(step, extend) {
    const edge = step < 0 ? Math.min(this.anchor, this.cursor) : Math.max(this.anchor, this.cursor);
    const word = (extend ? this.cursor : edge) + step;
    if (word in this.tags) this.moveTo(word, extend);
  }

  /** @param {number} step 1 for the next doubtful word, and -1 for the one before. */
  moveToDoubt(step) {
    const doubts = this.request.targets.filter((word) => this.isDoubtful(word));
    if (step < 0) doubts.reverse();
    const { selection } = this;
    const ahead = doubts.find(
      (word) => step * (word - this.cursor) > 0 && !selection.includes(word),
    );
    this.moveTo(ahead ?? doubts[0] ?? this.cursor);
  }

  /**
   * Show another reading, with the mends laid over it.
   * @param {number} reading
   */
  read(reading) {
    this.reading = reading;
    this.#replay();
    if (this.isSentence) this.moveTo(this.cursor);
  }

  /**
   * Tag the selection, and go on to the next word that is asked about. Tells whether that choice
   * is the whole answer: it covers what is asked, and has changed no word beyond the selection.
   * @param {string} tag
   * @param {boolean} isNew
   */
  set(tag, isNew) {
    if (isNew) this.tagSet.add(tag);
    const { selection } = this;
    const [first, last] = [selection[0], selection[selection.length - 1]];
    const mend = this.#add({
      first,
      last,
      field: "tag",
      value: tag,
      isNew: this.tagSet.isAdded(tag),
    });
    const { targets } = this.request;
    this.moveTo(targets.find((word) => word > last) ?? last);
    const touched = [...this.changed].flatMap(([word, by]) => (by === mend ? word : []));
    return !this.isSentence && [...targets, ...touched].every((word) => selection.includes(word));
  }

  /** @param {string} lemma */
  setLemma(lemma) {
    if (lemma) this.#add({ first: this.cursor, last: this.cursor, field: "lemma", value: lemma });
    else this.#keep(this.mends.filter((mend) => mend !== this.lemmas.get(this.cursor)));
  }

  /** Take back the selection's mends or, if it has none, the latest one. */
  clear() {
    const own = this.selection.flatMap((word) => [this.changed.get(word), this.lemmas.get(word)]);
    const cleared = own.some(Boolean) ? own : this.mends.slice(-1);
    this.#keep(this.mends.filter((mend) => !cleared.includes(mend)));
    this.moveTo(cleared.find(Boolean)?.first ?? this.cursor);
  }

  /** @returns {Choice[]} */
  get #types() {
    const types = this.tagSet.entityTypes.slice(0, DIGITS - 1);
    const own = this.chosen?.startsWith("B-") && entityType(this.chosen);
    if (own && !types.includes(own)) types.push(own);
    /** @type {Choice[]} */
    const choices = types.map((type) => ({ tag: `B-${type}`, label: type }));
    const before = this.selection[0] - 1;
    const open = entityType(this.tags[before]);
    if (open) {
      const words = range(spanAt(this.tags, before)[0], before);
      const name = words.map((word) => this.request.words[word].form).join(" ");
      choices.push({ tag: `I-${open}`, label: `Part of “${name}”`, key: "0" });
    }
    return [{ tag: OUTSIDE, label: "Not an entity" }, ...choices];
  }

  /** @returns {Choice[]} */
  get #likelyTags() {
    const place = this.request.targets.indexOf(this.cursor);
    const { readings } = this.request;
    // The model's odds would read as a verdict on what people or other sources have said.
    const isModels = readings.every(({ kind }) => kind === "model");
    const candidates = candidatesOf(this.word).map((one) => (isModels ? one : { tag: one.tag }));
    const offered = [
      ...readings.map(({ tags }) => tags[place]),
      ...candidates.map(({ tag }) => tag),
    ];
    const tags = new Set(
      [...offered, this.tag].flatMap((tag) => (tag && tag !== BLANK ? tag : [])),
    );
    return [...tags].map((tag) => ({
      ...(candidates.find((one) => one.tag === tag) ?? { tag }),
      note: !isModels && sourcesOf(readings.filter(({ tags }) => tags[place] === tag)),
    }));
  }

  /**
   * What the present reading says of a word.
   * @param {number} word
   */
  #offered(word) {
    return this.readings[this.reading]?.tags[this.request.targets.indexOf(word)];
  }

  /** @param {Mend} mend */
  #add(mend) {
    /** @param {Mend} old */
    const isReplaced = ({ field, first, last }) =>
      field === mend.field && first >= mend.first && last <= mend.last;
    this.#keep([...this.mends.filter((old) => !isReplaced(old)), mend]);
    return mend;
  }

  /** @param {Mend[]} mends */
  #keep(mends) {
    this.mends = mends;
    this.#replay();
    drafts.keep(this.saved, this.request);
  }

  /** Take up the sentence's saved mends, but none that rests on a word or label since changed. */
  #restore() {
    const saved = drafts.get(this.key);
    if (!saved) return;
    const now = this.saved;
    for (const mend of saved.mends) {
      const first = now.words.indexOf(saved.words[mend.first]);
      const shift = first - mend.first;
      const [before, after] = [saved.labels[mend.field], now.labels[mend.field]];
      /** @param {number} word */
      const isIntact = (word) =>
        saved.words[word] === now.words[word + shift] &&
        [before[word], mend.value].includes(after[word + shift]);
      if (range(mend.first, mend.last).every(isIntact)) {
        if (mend.isNew) this.tagSet.add(mend.value);
        this.mends.push({ ...mend, first, last: mend.last + shift });
      } else {
        const form = saved.words[mend.first].replace(/^\d+ /, "");
        this.outdated.push({ form, value: mend.value });
      }
    }
  }

  #replay() {
    const { words, labels, targets } = this.request;
    /** @param {number} word */
    const isOpen = (word) =>
      targets.includes(word) && !this.asksLemma && (this.isReview || !this.marksSpans);
    this.standing = labels.map((label, word) => (isOpen(word) ? null : label));
    this.tags = words.map(({ tag }, word) => {
      const isAsked = targets.includes(word) && !this.asksLemma;
      const guess = isAsked && this.readings.length ? this.#offered(word) : tag;
      // A review is about labels, so it shows no guess that could pass for a part of one.
      const shown = this.standing[word] ?? (this.isReview && !isAsked ? null : guess) ?? BLANK;
      return this.marksSpans && shown === BLANK && (isAsked || !this.isReview) ? OUTSIDE : shown;
    });
    if (this.marksSpans) this.tags = wellFormed(this.tags);
    [this.changed, this.lemmas] = [new Map(), new Map()];
    for (const mend of this.mends) {
      if (mend.field === "lemma") this.lemmas.set(mend.first, mend);
      else if (this.marksSpans) this.#mark(mend);
      else this.#put(mend.first, mend.value, mend);
    }
  }

  /** @param {Mend} mend */
  #mark(mend) {
    const { first, last, value } = mend;
    const pairs = relabelled(this.tags, this.standing, first, value, last);
    if (entityType(value)) {
      // A guess whose boundary has been corrected is replaced, and leaves no piece behind.
      const rest = [
        ...(value.startsWith("B-") && continues(this.tags, first) ? [first - 1] : []),
        ...(continues(this.tags, last + 1) ? [last + 1] : []),
      ];
      for (const [from, to] of rest.filter((w) => !this.standing[w]).map((w) => this.#unit(w))) {
        this.tags.fill(OUTSIDE, from, to + 1);
      }
    }
    for (const [word, tag] of pairs) this.#put(word, tag ?? OUTSIDE, mend);
    this.tags = wellFormed(this.tags);
  }

  /**
   * @param {number} word
   * @param {string} tag
   * @param {Mend} mend
   */
  #put(word, tag, mend) {
    this.tags[word] = tag;
    this.changed.set(word, mend);
    if (word >= mend.first && word <= mend.last) this.standing[word] = null;
  }

  /**
   * The words that are selected together with `word`: its entity, or the word alone.
   * @param {number} word
   * @returns {[number, number]}
   */
  #unit(word) {
    return this.marksSpans ? spanAt(this.tags, word, this.standing) : [word, word];
  }
}
