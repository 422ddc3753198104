// An answer in the making: a tag for each target, and a cursor among them.

import { candidatesOf } from "../parts/choices.js";
import { isDoubtful } from "../parts/sentence.js";
import { BLANK, OUTSIDE, entityType } from "../tags/labels.js";

export class Draft {
  changed = new Set();

  constructor(request, tagSet) {
    Object.assign(this, { request, tagSet });
    const { kind, targets, words, given } = request;
    this.isSentence = kind === "sentence";
    /** Entities are marked as runs of words, by type, and not tag by tag. */
    this.marksSpans = this.isSentence && tagSet.task === "entities";
    this.addsTags = request.addsTags ?? false;
    const suggested = (word) =>
      this.marksSpans && words[word].tag === BLANK ? OUTSIDE : words[word].tag;
    this.tags = new Map(targets.map((word, place) => [word, given?.[place] ?? suggested(word)]));
    this.moveTo(targets.find((word) => this.isDoubtful(word)) ?? targets[0]);
  }

  get word() {
    return this.request.words[this.cursor];
  }

  get tag() {
    return this.tags.get(this.cursor);
  }

  get firstBlank() {
    return this.request.targets.find((word) => this.tags.get(word) === BLANK);
  }

  /** The targets between the cursor and where the selection began. */
  get selection() {
    const [first, last] = [this.anchor, this.cursor].sort((a, b) => a - b);
    return this.request.targets.filter((word) => first <= word && word <= last);
  }

  /** What the digits choose, in order. */
  get choices() {
    if (this.marksSpans) {
      const types = this.tagSet.entityTypes.slice(0, 8);
      const typed = types.map((type) => ({ tag: `B-${type}`, label: type }));
      return [{ tag: OUTSIDE, label: "Not an entity" }, ...typed];
    }
    const choices = candidatesOf(this.word);
    const held = this.request.labels[this.cursor];
    const isReview = this.request.kind === "review";
    for (const tag of [isReview && held, this.tag]) {
      if (tag && tag !== BLANK && !choices.some((one) => one.tag === tag)) choices.push({ tag });
    }
    if (!isReview) return choices;
    const note = (tag) =>
      tag === held ? "its present label" : tag === this.word.tag && "suggested";
    return choices.map(({ tag }) => ({ tag, note: note(tag) }));
  }

  /** The choice that the cursor's word has now. */
  get chosen() {
    return this.marksSpans && entityType(this.tag) ? `B-${entityType(this.tag)}` : this.tag;
  }

  isDoubtful(word) {
    return this.isSentence && isDoubtful(this.request.words[word]) && !this.changed.has(word);
  }

  moveTo(word, extend = false) {
    this.cursor = word;
    if (!(extend && this.marksSpans)) this.anchor = word;
  }

  move(step, extend) {
    const { targets } = this.request;
    this.moveTo(targets[targets.indexOf(this.cursor) + step] ?? this.cursor, extend);
  }

  moveToNextDoubt() {
    const doubts = this.request.targets.filter((word) => this.isDoubtful(word));
    this.moveTo(doubts.find((word) => word > this.cursor) ?? doubts[0] ?? this.cursor);
  }

  /** Tag the selection, and go on to the word after it. */
  set(tag, isNew) {
    if (isNew) this.tagSet.add(tag);
    this.addsTags ||= isNew;
    const { selection } = this;
    const type = this.marksSpans ? entityType(tag) : null;
    selection.forEach((word, place) => {
      this.tags.set(word, type && place > 0 ? `I-${type}` : tag);
      this.changed.add(word);
    });
    if (this.marksSpans) this.#mendSpans();
    this.moveTo(selection.at(-1));
    this.move(1);
  }

  /** An entity that has lost its first word begins at the next. */
  #mendSpans() {
    for (const [word, tag] of this.tags) {
      const before = this.tags.get(word - 1) ?? this.request.labels[word - 1] ?? OUTSIDE;
      if (tag.startsWith("I-") && entityType(before) !== entityType(tag)) {
        this.tags.set(word, `B-${entityType(tag)}`);
      }
    }
  }
}
