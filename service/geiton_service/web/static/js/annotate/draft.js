// An answer in the making: a tag for each word, the lemmas given, and a cursor among the words.

import { candidatesOf } from "../parts/choices.js";
import { isDoubtful } from "../parts/sentence.js";
import { BLANK, OUTSIDE, entityType } from "../tags/labels.js";
import { marked, range, spanAt } from "../tags/spans.js";
import { DIGITS } from "../tags/tag-set.js";
import { drafts } from "./drafts.js";

export class Draft {
  constructor(request, tagSet) {
    Object.assign(this, { request, tagSet });
    const { kind, asks, targets, words, labels } = request;
    this.isSentence = kind === "sentence" || kind === "partial";
    this.isReview = kind === "review";
    this.asksLemma = asks === "lemmas";
    /** Entities are marked as runs of words, by type, and not tag by tag. */
    this.marksSpans = tagSet.task === "entities" && !this.asksLemma;
    /** Whether the cursor may go to any word, to mend one that was not asked about. */
    this.roams = this.isSentence || this.marksSpans;

    const saved = drafts.get(request) ?? {};
    const suggested = ({ tag }) => (this.marksSpans && tag === BLANK ? OUTSIDE : tag);
    const isOpen = (word) => targets.includes(word) && !this.asksLemma;
    this.tags = words.map((word, at) => (!isOpen(at) && labels[at]) || suggested(word));
    for (const [word, tag] of saved.tags ?? []) this.tags[word] = tag;
    this.lemmas = new Map(saved.lemmas);
    this.changed = new Set(saved.changed);
    this.addsTags = saved.addsTags ?? false;
    if (this.marksSpans) this.#mendSpans();
    if (this.isSentence) this.moveTo(targets.find((word) => this.isDoubtful(word)) ?? targets[0]);
    else [this.anchor, this.cursor] = [this.#unit(targets[0])[0], this.#unit(targets.at(-1))[1]];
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

  /** What the digits choose, in order. */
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
    const note = (tag) =>
      tag === held ? "its present label" : tag === this.word.tag && "suggested";
    return choices.map(({ tag }) => ({ tag, note: note(tag) }));
  }

  /** The choice that the cursor's word has now. */
  get chosen() {
    return this.marksSpans && entityType(this.tag) ? `B-${entityType(this.tag)}` : this.tag;
  }

  /** The body of the answer. Guesses that nobody was asked about are left out. */
  get answer() {
    const { targets } = this.request;
    if (this.asksLemma) return { lemmas: targets.map((word) => this.lemmas.get(word)) };
    const tagged = new Set(this.#answered);
    const others = [...new Set([...tagged, ...this.lemmas.keys()])]
      .filter((word) => !targets.includes(word))
      .map((word) => ({
        word,
        tag: tagged.has(word) ? this.tags[word] : undefined,
        lemma: this.lemmas.get(word),
      }));
    const lemmas = targets.map((word) => this.lemmas.get(word) ?? null);
    return {
      tags: targets.map((word) => this.tags[word]),
      new_tags: this.addsTags,
      ...(lemmas.some(Boolean) && { lemmas }),
      ...(others.length > 0 && { others }),
    };
  }

  /** What it takes to bring this draft back. */
  get saved() {
    return {
      tags: this.#answered.map((word) => [word, this.tags[word]]),
      lemmas: [...this.lemmas],
      changed: [...this.changed],
      addsTags: this.addsTags,
    };
  }

  isDoubtful(word) {
    const { kind, targets, words } = this.request;
    if (!this.isSentence || !targets.includes(word) || this.changed.has(word)) return false;
    return kind === "partial" || isDoubtful(words[word]);
  }

  moveTo(word, extend = false) {
    if (extend && this.marksSpans) this.cursor = word;
    else [this.anchor, this.cursor] = this.#unit(word);
  }

  move(step, extend) {
    const edge = step < 0 ? this.selection[0] : this.selection.at(-1);
    const word = (extend ? this.cursor : edge) + step;
    if (word in this.tags) this.moveTo(word, extend);
  }

  moveToNextDoubt() {
    const doubts = this.request.targets.filter((word) => this.isDoubtful(word));
    this.moveTo(doubts.find((word) => word > this.cursor) ?? doubts[0] ?? this.cursor);
  }

  /** Tag the selection, and go on to the next word that is asked about. */
  set(tag, isNew) {
    if (isNew) this.tagSet.add(tag);
    this.addsTags ||= isNew;
    const { selection } = this;
    const [first, last] = [selection[0], selection.at(-1)];
    if (this.marksSpans) {
      // An entity that the new one overlaps goes whole.
      this.tags.fill(OUTSIDE, this.#unit(first)[0], this.#unit(last)[1] + 1);
      for (const [word, one] of marked(first, last, entityType(tag))) this.tags[word] = one;
    } else this.tags[first] = tag;
    for (const word of selection) this.changed.add(word);
    this.moveTo(this.request.targets.find((word) => word > last) ?? last);
    drafts.keep(this.request, this.saved);
  }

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

  /** The words whose tags the answer gives: those asked about, mended, or in an entity with one. */
  get #answered() {
    const { targets, labels } = this.request;
    const overruled = labels.flatMap((label, at) => (label && label !== this.tags[at] ? at : []));
    const words = [...targets, ...this.changed, ...(this.marksSpans ? overruled : [])];
    return [...new Set(words.flatMap((word) => range(...this.#unit(word))))];
  }

  #unit(word) {
    return this.marksSpans ? spanAt(this.tags, word) : [word, word];
  }

  /** An entity that lacks its first word begins at the next. */
  #mendSpans() {
    this.tags.forEach((tag, word) => {
      if (entityType(tag) && this.#unit(word)[0] === word) this.tags[word] = `B-${entityType(tag)}`;
    });
  }
}
