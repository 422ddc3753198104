// The annotation desk. It shows one request at a time, with its likely tags and shortcuts.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { historyButtons } from "../lib/history.js";
import { KEYS, itemForDigit, shortcuts } from "../lib/keys.js";
import { choiceList } from "../parts/choices.js";
import { button, keyButton, keyTips } from "../parts/controls.js";
import { evidenceFinder } from "../parts/evidence.js";
import { lemmaInput, lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { announce, complain } from "../parts/notices.js";
import { stepOf } from "../parts/sentence.js";
import { badge, failure, loading } from "../parts/states.js";
import { corpusText, tagView } from "../parts/text.js";
import { BLANK, headOnly, parse } from "../tags/labels.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";
import { Draft } from "./draft.js";
import { Queue, about } from "./queue.js";
import { kindOf, presentLabels, requestEvidence, requestSentence } from "./request-parts.js";

/** @import { Page } from "../lib/page.js" */
/** @import { EvidenceOf } from "../parts/evidence.js" */

/**
 * @typedef {object} DeskOptions
 * @property {string[]} kinds The kinds of request to claim.
 * @property {(queue: Queue) => Content} whenEmpty What to show when there is nothing to ask.
 */

export class Desk {
  /** @type {Draft | null} */
  draft = null;
  /**
   * Which editor is open in place of the likely tags, if any.
   * @type {Api.Field | null}
   */
  editing = null;
  #card = h("section.card.desk", { "aria-label": "Request", "data-first": true });
  #evidence = h("aside.card.stack", { "aria-label": "Nearest training examples" });
  #last = h("span.hint.clipped");
  /** @type {string | null} */
  #shownState = null;
  /** @type {EvidenceOf} */
  #evidenceOf = () => null;
  /** The picker's height changes between its steps, which can push the word out of view. */
  #resizes = new ResizeObserver(() => this.#keepInSight());

  /**
   * @param {Page} page
   * @param {DeskOptions} options
   */
  static async open(page, options) {
    return new Desk(page, await TagSet.of(page), options);
  }

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   * @param {DeskOptions} options
   */
  constructor(page, tagSet, { kinds, whenEmpty }) {
    this.page = page;
    this.tagSet = tagSet;
    this.whenEmpty = whenEmpty;
    this.queue = new Queue(page, kinds, () => this.#onQueue());
    const past = h("div.row.last", historyButtons(page), this.#last);
    this.element = h("div.split", h("div.stack.tight", this.#card, past), this.#evidence);
    // Enter must accept the request that comes back, and not press Undo again.
    page.history.addEventListener("change", () => past.matches(":focus-within") && this.focus());
    /** @returns {{ tagSet: TagSet, open: (letters: string) => void } | null} */
    const typing = () =>
      this.draft && !this.editing && !this.draft.asksLemma
        ? { tagSet, open: (letters) => this.#draw("tag", letters) }
        : null;
    shortcuts(page.signal, (key, event) => this.#actionFor(key, event), typing);
    this.queue.restart();
  }

  /** The draft, for methods that only run while a request is shown. */
  get #draft() {
    return defined(this.draft);
  }

  focus() {
    focus(find(this.#card, "[name=lemma]") ?? this.#card);
  }

  #onQueue() {
    const { current, state, skipped } = this.queue;
    this.#drawLast();
    if (current && current === this.draft?.request) return;
    if (current) return this.#begin(current);
    if (!this.draft && `${state} ${skipped}` === this.#shownState) return;
    [this.draft, this.editing, this.#shownState] = [null, null, `${state} ${skipped}`];
    this.#evidence.hidden = true;
    delete this.#card.dataset.request;
    const retry = () => this.queue.refill();
    if (state instanceof Error) fill(this.#card, failure(state, retry));
    else if (state === "empty") fill(this.#card, this.whenEmpty(this.queue));
    else fill(this.#card, loading(state === "selecting" ? "Choosing what to ask…" : undefined));
  }

  /** @param {Api.LabelRequest} request */
  #begin(request) {
    const draft = (this.draft = new Draft(request, this.tagSet));
    this.#evidenceOf = evidenceFinder(this.page, request.words);
    this.#card.dataset.request = request.id;
    this.#draw();
    const offer = draft.asksLemma ? draft.lemma.value : draft.tag !== BLANK && draft.tag;
    announce(
      `${kindOf(draft)}: ${about(request)}. ${offer ? `Suggested: ${offer}` : "No suggestion"}.`,
    );
  }

  /**
   * @param {Api.Field | null} [editing]
   * @param {string} [letters]
   */
  #draw(editing = null, letters = "") {
    const draft = this.#draft;
    const hadFocus = this.#card.contains(document.activeElement);
    this.editing = editing;
    const place = h("div.stack.tight.answering", !editing && this.#offers());
    /**
     * @param {number} word
     * @param {MouseEvent} event
     */
    const choose = (word, event) => this.#moved(() => draft.moveTo(word, event.shiftKey));
    fill(
      this.#card,
      h("header.row", badge(kindOf(draft), "accent"), h("p.hint.reason", draft.request.reason)),
      requestSentence(draft, choose),
      place,
      this.#actions(),
    );
    // Move focus to the word, so that Enter accepts instead of pressing the last button clicked.
    if (hadFocus) focus(this.#wordAtCursor());
    if (editing === "tag") this.#openPicker(place, letters);
    else if (editing === "lemma") this.#openLemma(place);
    else if (draft.asksLemma && !matchMedia("(pointer: coarse)").matches) this.focus();
    this.#drawEvidence();
    this.#resizes.disconnect();
    this.#resizes.observe(place);
  }

  #wordAtCursor() {
    return defined(find(this.#card, `[data-focus="word ${this.#draft.cursor}"]`));
  }

  #keepInSight() {
    if (!this.draft) return;
    this.#wordAtCursor().scrollIntoView(NEAREST);
    this.#card.scrollIntoView(NEAREST);
  }

  #offers() {
    const draft = this.#draft;
    if (draft.asksLemma) {
      const keys = { onSave: () => this.#accept(), onCancel: () => focus(this.#card) };
      const field = lemmaInput(draft.lemma.value ?? draft.word.form, keys);
      field.addEventListener("input", () => draft.setLemma(field.value.trim()));
      return [h("p", tagView(draft.tag)), presentLabels(draft), field];
    }
    const lacksTypes = draft.marksSpans && !this.tagSet.entityTypes.length;
    const lemma = { confidence: draft.word.lemma_confidence, onEdit: () => this.#draw("lemma") };
    return [
      presentLabels(draft),
      draft.choices.length > 0
        ? choiceList(draft.choices, { current: draft.chosen, onChoose: (tag) => this.#set(tag) })
        : h("p.hint", "The model has no suggestion yet. It learns from your first answers."),
      lacksTypes && h("p.hint", "There are no entity types yet. Add one with “Another tag…”."),
      takesLemmas(this.tagSet) && lemmaLine({ ...draft.lemma, ...lemma }),
    ];
  }

  #actions() {
    const draft = this.#draft;
    const skip = () => this.queue.skip();
    if (this.editing) return h("footer.row.foot", button("Skip", skip));
    const { asksLemma, request } = draft;
    /** @type {Record<string, string>} */
    const all = { sentence: "Accept the sentence", partial: "Accept the marked words" };
    const isBlank = !asksLemma && draft.firstBlank !== undefined;
    const accept = isBlank ? "Choose a tag" : (all[request.kind] ?? "Accept");
    const headAlone = this.#headAlone;
    const extend = () => this.#moved(() => draft.move(1, true));
    return h(
      "footer.row.foot",
      keyButton(accept, "Enter", () => this.#accept(), "primary"),
      draft.isReview &&
        keyButton(`Keep its ${asksLemma ? "lemma" : "label"}`, KEYS.headOnly, () => this.#keep()),
      draft.marksSpans && button("Add the next word", extend, "repeatable"),
      !asksLemma && draft.tag !== BLANK && keyButton("Another tag…", KEYS.picker, () => this.#draw("tag")),
      headAlone && keyButton("Part of speech only", KEYS.headOnly, () => this.#set(headAlone)),
      keyButton("Skip", "Space", skip),
      draft.roams && this.#movingTip(),
      asksLemma && keyTips({ Esc: "leaves the field, for the other keys" }),
    );
  }

  #movingTip() {
    return keyTips({
      "← →": "another word",
      ...(this.#draft.marksSpans && { "Shift+← →": "more or fewer words" }),
      ...(this.#draft.isSentence && { "↓": "next doubtful word" }),
    });
  }

  get #headAlone() {
    const { tag, isReview, asksLemma } = this.#draft;
    const { head, features } = parse(tag);
    return features.size && !isReview && !asksLemma ? headOnly(head) : null;
  }

  #drawEvidence() {
    const draft = this.#draft;
    // With several annotators for each request, the neighbours would reveal the others' answers.
    const isBlind = !draft.isReview && this.page.model.loop.answers_per_request > 1;
    this.#evidence.hidden = isBlind || draft.word.tag === BLANK;
    if (!this.#evidence.hidden) fill(this.#evidence, requestEvidence(draft, this.#evidenceOf));
  }

  #drawLast() {
    const { request, answer } = this.queue.past.at(-1) ?? {};
    if (this.#last.dataset.request === (request?.id ?? "")) return;
    this.#last.dataset.request = request?.id ?? "";
    const given =
      answer?.tags?.map((tag) => tagView(tag)) ?? answer?.lemmas?.map((one) => corpusText(one));
    const outcome = given ? (given.length === 1 ? given : "labelled") : "skipped";
    fill(this.#last, request && [corpusText(about(request)), " → ", outcome]);
  }

  /**
   * @param {HTMLElement} place
   * @param {string} letters
   */
  #openPicker(place, letters) {
    const draft = this.#draft;
    openPicker(place, {
      tagSet: this.tagSet,
      hints: [draft.tag, draft.request.labels[draft.cursor], ...draft.choices.map((c) => c.tag)],
      letters,
      onPick: (tag, isNew) => this.#set(tag, isNew),
      onCancel: () => this.#draw(),
    });
  }

  /** @param {HTMLElement} place */
  #openLemma(place) {
    const draft = this.#draft;
    openLemmaEditor(place, draft.lemma.value ?? draft.word.form, {
      onSave: (lemma) => this.#moved(() => draft.setLemma(lemma)),
      onCancel: () => this.#draw(),
    });
  }

  /** @param {() => void} move */
  #moved(move) {
    guarded(move);
    this.#draw();
  }

  /**
   * @param {string} tag
   * @param {boolean} [isNew]
   */
  #set(tag, isNew = false) {
    const draft = this.#draft;
    const isAnswer = draft.isOneChoice;
    guarded(() => draft.set(tag, isNew));
    if (isAnswer) this.#accept();
    else this.#draw(draft.tag === BLANK ? "tag" : null);
  }

  #keep() {
    this.#draft.keepLabels();
    guarded(() => this.queue.answer(this.#draft));
  }

  #accept() {
    const draft = this.#draft;
    if (draft.asksLemma) {
      const lemma = defined(this.#card.querySelector("input")).value.trim();
      if (!lemma) return this.focus();
      guarded(() => draft.setLemma(lemma));
    } else if (draft.firstBlank !== undefined) {
      if (draft.tag !== BLANK) draft.moveTo(draft.firstBlank);
      return this.#draw("tag");
    }
    guarded(() => this.queue.answer(draft));
  }

  /**
   * @param {string} key
   * @param {KeyboardEvent} event
   */
  #actionFor(key, event) {
    const { draft } = this;
    // An editor handles its own keys, unless a click has taken the focus out of it.
    if (this.editing) return key === "Escape" && (() => this.#draw());
    if (!draft) return null;
    /** @type {Record<string, KeyAction>} */
    const always = {
      Enter: () => this.#accept(),
      Space: () => this.queue.skip(),
      [KEYS.headOnly]: draft.isReview && (() => this.#keep()),
    };
    if (always[key]) return always[key];
    if (draft.asksLemma) return null;
    const tag = key === KEYS.headOnly ? this.#headAlone : itemForDigit(draft.choices, key)?.tag;
    if (tag) return () => this.#set(tag);
    const step = draft.roams && stepOf(event.key, defined(find(this.#card, ".sentence")));
    if (step) return () => this.#moved(() => draft.move(step, event.shiftKey));
    /** @type {Record<string, KeyAction>} */
    const actions = {
      [KEYS.picker]: () => this.#draw("tag"),
      [KEYS.lemma]: takesLemmas(this.tagSet) && (() => this.#draw("lemma")),
      ArrowDown: draft.isSentence && (() => this.#moved(() => draft.moveToNextDoubt())),
    };
    return actions[key];
  }
}

/** @type {ScrollIntoViewOptions} */
const NEAREST = { block: "nearest" };

/**
 * Run an action that writes to browser storage. If that is full, report it and keep the request.
 * @param {() => void} act
 */
function guarded(act) {
  try {
    act();
  } catch (error) {
    complain(error);
  }
}
