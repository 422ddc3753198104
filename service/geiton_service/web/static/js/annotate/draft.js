// An answer being edited: a tag for each word, the lemmas given, and a cursor among the words.

import { candidatesOf } from "../parts/choices.js";
import { isDoubtful } from "../parts/sentence.js";
import { BLANK, OUTSIDE, entityType } from "../tags/labels.js";
import { marked, range, spanAt } from "../tags/spans.js";
import { DIGITS } from "../tags/tag-set.js";
import { drafts } from "./drafts.js";

/** @import { Choice } from "../parts/choices.js" */
/** @import { TagSet } from "../tags/tag-set.js" */
/** @import { SavedDraft } from "./drafts.js" */

export class Draft {
  /** The selection runs from `anchor` to `cursor`, in either direction. */
  anchor = 0;
  cursor = 0;
  /**
   * @param {Api.LabelRequest} request
   * @param {TagSet} tagSet
   */
  constructor(request, tagSet) {
    this.request = request;
    this.tagSet = tagSet;
    const { kind, asks, targets, words, labels } = request;
    this.isSentence = kind === "sentence" || kind === "partial";
    this.isReview = kind === "review";
    this.asksLemma = asks === "lemmas";
    /** Whether the user marks entity spans by type, instead of tagging each word. */
    this.marksSpans = tagSet.kind === "span" && !this.asksLemma;
    /** Whether the cursor may move to words that the request does not ask about. */
    this.roams = this.isSentence || this.marksSpans;

    const saved = drafts.get(request);
    /** @param {Api.Word} word */
    const suggested = ({ tag }) => (this.marksSpans && tag === BLANK ? OUTSIDE : tag);
    /** @param {number} word */
    const isOpen = (word) => targets.includes(word) && !this.asksLemma;
    this.tags = words.map((word, at) => (!isOpen(at) && labels[at]) || suggested(word));
    for (const [word, tag] of saved?.tags ?? []) this.tags[word] = tag;
    this.lemmas = new Map(saved?.lemmas);
    this.changed = new Set(saved?.changed);
    this.addsTags = saved?.addsTags ?? false;
    if (this.marksSpans) this.#mendSpans();
    if (this.isSentence) this.moveTo(targets.find((word) => this.isDoubtful(word)) ?? targets[0]);
    else {
      this.anchor = this.#unit(targets[0])[0];
      this.cursor = this.#unit(targets[targets.length - 1])[1];
    }
  }

  get word() {
    return this.request.words[this.cursor];
  }

  get tag() {
    return this.tags[this.cursor];
  }

  /** The cursor's lemma, and whether it is only the model's guess. */
  get lemma() {
    const present = this.asksLemma ? null : this.request.lemmas?.[this.cursor];
    const given = this.lemmas.get(this.cursor) ?? present;
    return { value: given ?? this.word.lemma ?? null, isGuess: !given };
  }

  get firstBlank() {
    return this.request.targets.find((word) => this.tags[word] === BLANK);
  }

  /** The words between the cursor and where the selection began. */
  get selection() {
    return range(Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor));
  }

  /** Whether one choice answers the whole request. */
  get isOneChoice() {
    const { selection } = this;
    return !this.isSentence && this.request.targets.every((word) => selection.includes(word));
  }

  /**
   * The choices for the digit keys, in order.
   * @returns {Choice[]}
   */
  get choices() {
    if (this.marksSpans) {
      const types = this.tagSet.entityTypes.slice(0, DIGITS - 1);
      const typed = types.map((type) => ({ tag: `B-${type}`, label: type }));
      return [{ tag: OUTSIDE, label: "Not an entity" }, ...typed];
    }
    const choices = candidatesOf(this.word);
    const held = this.request.labels[this.cursor];
    for (const tag of [this.isReview && held, this.tag]) {
      if (tag && tag !== BLANK && !choices.some((one) => one.tag === tag)) choices.push({ tag });
    }
    if (!this.isReview) return choices;
    /** @param {string} tag */
    const note = (tag) =>
      tag === held ? "its present label" : tag === this.word.tag && "suggested";
    return choices.map(({ tag }) => ({ tag, note: note(tag) }));
  }

  /** The choice that the cursor's word has now. */
  get chosen() {
    return this.marksSpans && entityType(this.tag) ? `B-${entityType(this.tag)}` : this.tag;
  }

  /**
   * The body of the answer. It omits guesses for words that the request did not ask about.
   * @returns {Api.Answer}
   */
  get answer() {
    const { targets } = this.request;
    if (this.asksLemma) return { lemmas: targets.map((word) => this.lemmas.get(word) ?? null) };
    const tagged = new Set(this.#answered);
    const others = [...new Set([...tagged, ...this.lemmas.keys()])]
      .filter((word) => !targets.includes(word))
      .map((word) => ({
        word,
        tag: tagged.has(word) ? this.tags[word] : undefined,
        lemma: this.lemmas.get(word) ?? undefined,
      }));
    const lemmas = targets.map((word) => this.lemmas.get(word) ?? null);
    return {
      tags: targets.map((word) => this.tags[word]),
      new_tags: this.addsTags,
      ...(lemmas.some(Boolean) && { lemmas }),
      ...(others.length > 0 && { others }),
    };
  }

  /**
   * The state needed to restore this draft.
   * @returns {SavedDraft}
   */
  get saved() {
    return {
      tags: this.#answered.map((word) => [word, this.tags[word]]),
      lemmas: [...this.lemmas],
      changed: [...this.changed],
      addsTags: this.addsTags,
    };
  }

  /** @param {number} word */
  isDoubtful(word) {
    const { kind, targets, words } = this.request;
    if (!this.isSentence || !targets.includes(word) || this.changed.has(word)) return false;
    return kind === "partial" || isDoubtful(words[word]);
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

  moveToNextDoubt() {
    const doubts = this.request.targets.filter((word) => this.isDoubtful(word));
    this.moveTo(doubts.find((word) => word > this.cursor) ?? doubts[0] ?? this.cursor);
  }

  /**
   * Tag the selection, and go on to the next word that is asked about.
   * @param {string} tag
   * @param {boolean} isNew
   */
  set(tag, isNew) {
    if (isNew) this.tagSet.add(tag);
    this.addsTags ||= isNew;
    const { selection } = this;
    const [first, last] = [selection[0], selection[selection.length - 1]];
    if (this.marksSpans) {
      // Remove the whole of any entity that the new one overlaps.
      this.tags.fill(OUTSIDE, this.#unit(first)[0], this.#unit(last)[1] + 1);
      for (const [word, one] of marked(first, last, entityType(tag))) this.tags[word] = one;
    } else this.tags[first] = tag;
    for (const word of selection) this.changed.add(word);
    this.moveTo(this.request.targets.find((word) => word > last) ?? last);
    drafts.keep(this.request, this.saved);
  }

  /** @param {string} lemma */
  setLemma(lemma) {
    this.lemmas.set(this.cursor, lemma);
    drafts.keep(this.request, this.saved);
  }

  /** Answer a review with the labels that the words have now. */
  keepLabels() {
    const { targets, labels, lemmas } = this.request;
    this.changed.clear();
    if (this.asksLemma) this.lemmas = new Map(targets.map((word) => [word, lemmas[word]]));
    else this.tags = labels.map((label) => label ?? (this.marksSpans ? OUTSIDE : BLANK));
  }

  /**
   * The words whose tags are sent: those asked about or changed, and the rest of their entities.
   */
  get #answered() {
    const { targets, labels } = this.request;
    const overruled = labels.flatMap((label, at) => (label && label !== this.tags[at] ? at : []));
    const words = [...targets, ...this.changed, ...(this.marksSpans ? overruled : [])];
    return [...new Set(words.flatMap((word) => range(...this.#unit(word))))];
  }

  /**
   * The first and last word of the entity at `word`, or the word alone.
   * @param {number} word
   * @returns {[number, number]}
   */
  #unit(word) {
    return this.marksSpans ? spanAt(this.tags, word) : [word, word];
  }

  /** Make every entity start with a `B-` tag. */
  #mendSpans() {
    this.tags.forEach((tag, word) => {
      if (entityType(tag) && this.#unit(word)[0] === word) this.tags[word] = `B-${entityType(tag)}`;
    });
  }
}
