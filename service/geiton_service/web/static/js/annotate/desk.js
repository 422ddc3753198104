// The annotation desk. It shows one request at a time, with what is on offer and the shortcuts.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { historyButtons } from "../lib/history.js";
import { KEYS, shortcuts } from "../lib/keys.js";
import { choiceFor, choiceList } from "../parts/choices.js";
import { button, keyButton, keyTips } from "../parts/controls.js";
import { lemmaInput, lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { announce, complain } from "../parts/notices.js";
import { stepOf } from "../parts/sentence.js";
import { badge, failure, loading } from "../parts/states.js";
import { corpusText, tagView } from "../parts/text.js";
import { BLANK, headOnly, parse } from "../tags/labels.js";
import { openPicker } from "../tags/picker.js";
import { Draft } from "./draft.js";
import { Queue, about } from "./queue.js";
import { readingChoices } from "./readings.js";
import { kindOf, requestEvidence, requestNotes, requestSentence } from "./request-parts.js";
import { Sight } from "./sight.js";

/** @import { Typing } from "../lib/keys.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { TagSet } from "../tags/tag-set.js" */

/** A sentence of more words takes the evidence's room in a low window. */
const LONG_SENTENCE = 24;
const [SKIP, KEEP, CLEAR] = ["Space", "Shift+Enter", "Backspace"];

export class Desk {
  /** @type {Draft | null} */
  draft = null;
  /**
   * Which editor is open in place of the likely tags, if any.
   * @type {Api.Field | null}
   */
  editing = null;
  #card = h("section.card.desk", { "aria-label": "Request", "data-first": true });
  #footer = h("footer.row.foot");
  #evidence = h("aside.card.stack", { "aria-label": "Nearest training examples" });
  #last = h("span.hint.clipped");
  /** @type {string | null} */
  #shownState = null;
  /** @type {() => Content} */
  #evidenceOf = () => null;
  #sight = new Sight(this.#card);
  /** How many of the words that an answer would store have not been on the screen. */
  #unseen = 0;
  /** The picker's height changes between its steps, which can push the word out of view. */
  #resizes = new ResizeObserver(() => this.#keepInSight());

  /**
   * @param {Page} page
   * @param {TagSet} tagSet That of the main layer.
   * @param {object} options
   * @param {string[]} options.kinds The kinds of request to claim.
   * @param {(queue: Queue) => Content} options.whenEmpty What to show when there is nothing to ask.
   */
  constructor(page, tagSet, { kinds, whenEmpty }) {
    this.page = page;
    this.whenEmpty = whenEmpty;
    this.queue = new Queue(page, tagSet, kinds, () => this.#onQueue());
    const past = h("div.row.last", historyButtons(page), this.#last);
    this.element = h("div.split", h("div.stack.tight", this.#card, past), this.#evidence);
    // Enter must accept the request that comes back, and not press Undo again.
    page.history.addEventListener("change", () => past.matches(":focus-within") && this.focus());
    const { signal } = page;
    for (const type of ["scroll", "resize"]) {
      addEventListener(type, () => this.#noteSight(), { signal, capture: true });
    }
    shortcuts(
      signal,
      (key, event) => this.#actionFor(key, event),
      () => this.#typing,
    );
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
    const draft = (this.draft = new Draft(this.page.model, request, this.queue.tagSetOf(request)));
    this.#evidenceOf = requestEvidence(this.page, draft);
    this.#card.dataset.request = request.id;
    this.#card.classList.toggle("long", draft.isSentence && request.words.length > LONG_SENTENCE);
    this.#sight.forget();
    this.#unseen = 0;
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
    const { layer, reason } = draft.request;
    const hadFocus = this.#card.contains(document.activeElement);
    this.editing = editing;
    const place = h("div.stack.tight.answering", !editing && this.#offers());
    /**
     * @param {number} word
     * @param {MouseEvent} event
     */
    const choose = (word, event) => this.#change(() => draft.moveTo(word, event.shiftKey));
    const { main, title } = this.page.layerNamed(layer);
    const scrolled = find(this.#card, ".sentence")?.scrollTop ?? 0;
    const sentence = requestSentence(draft, choose);
    fill(
      this.#card,
      h(
        "header.row",
        badge(kindOf(draft), "accent"),
        !main && !draft.asksLemma && badge(title),
        h("p.hint.reason", reason),
      ),
      sentence,
      place,
      fill(this.#footer, this.#actions()),
    );
    sentence.scrollTop = scrolled;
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
    this.#noteSight();
  }

  #noteSight() {
    if (!this.draft || !this.#card.isConnected) return;
    const before = this.#unseen;
    this.#unseen = this.#sight.unseen(this.draft.answered).length;
    if (this.#unseen !== before) fill(this.#footer, this.#actions());
  }

  #offers() {
    const draft = this.#draft;
    const { tagSet, choices } = draft;
    const hasKeys = tagSet.hasDigitKeys;
    const readings =
      draft.listsReadings &&
      choiceList(readingChoices(draft), {
        name: "Readings",
        current: String(draft.reading),
        onChoose: (index) => this.#take(Number(index)),
        hasKeys: hasKeys && !draft.asksLemma,
      });
    if (draft.asksLemma) {
      const keys = { onSave: () => this.#accept(), onCancel: () => focus(this.#card) };
      const field = lemmaInput(draft.lemma.value ?? draft.word.form, keys);
      field.addEventListener("input", () => guarded(() => draft.setLemma(field.value.trim())));
      return [h("p", tagView(draft.tag)), requestNotes(draft), field, readings];
    }
    if (draft.asksArcs) return readings;
    const lacksTypes = draft.marksSpans && !tagSet.entityTypes.length;
    const lemma = { confidence: draft.word.lemma_confidence, onEdit: () => this.#draw("lemma") };
    const tags = choiceList(choices, {
      current: draft.chosen,
      onChoose: (tag) => this.#set(tag),
      hasKeys,
    });
    tags.classList.toggle("types", draft.marksSpans);
    return [
      requestNotes(draft),
      choices.length > 0
        ? tags
        : h("p.hint", "The model has no suggestion yet. It learns from your first answers."),
      lacksTypes && h("p.hint", "There are no entity types yet. Add one with “Another tag…”."),
      readings,
      this.#takesLemmas && lemmaLine({ ...draft.lemma, ...lemma }),
    ];
  }

  #actions() {
    const draft = this.#draft;
    if (this.editing) return button("Skip", () => this.#settle());
    const { asksLemma, request } = draft;
    /** @type {Record<string, string>} */
    const all = { sentence: "Accept the sentence", partial: "Accept the marked words" };
    let accept = all[request.kind] ?? "Accept";
    if (this.#unseen) accept = `Show ${count(this.#unseen, "more word")}`;
    if (draft.firstUnfit !== undefined) accept = "Choose a tag";
    const commands = this.#commands;
    /**
     * @param {string} label
     * @param {string} key
     * @param {string} [kind]
     */
    const offer = (label, key, kind) => commands[key] && keyButton(label, key, commands[key], kind);
    const extend = () => this.#change(() => draft.move(1, true));
    const doubt = () => this.#change(() => draft.moveToDoubt(1));
    return [
      offer(accept, "Enter", "primary"),
      draft.isReview
        ? offer(`Keep its ${asksLemma ? "lemma" : "label"}`, KEEP)
        : offer("Part of speech only", KEYS.headOnly),
      draft.tag !== BLANK && offer("Another tag…", KEYS.picker),
      offer("Clear the mend", CLEAR),
      offer("Skip", SKIP),
      draft.marksSpans && button("Add the next word", extend, "small.repeatable"),
      draft.isSentence && button("Next doubt", doubt, "small.repeatable"),
      keyTips({
        ...(draft.roams && { "← →": "another word" }),
        ...(draft.marksSpans && { "Shift+← →": "more or fewer words" }),
        ...(draft.isSentence && { "Ctrl+← →": "a doubtful word" }),
        ...(commands.ArrowDown && { "↑ ↓": "another reading" }),
        ...(asksLemma && { Esc: "leaves the field, for the other keys" }),
      }),
    ];
  }

  /**
   * What the keys and their buttons can do now.
   * @returns {Record<string, KeyAction>}
   */
  get #commands() {
    const draft = this.#draft;
    const { head, features } = parse(draft.tag);
    const { tags, lemmas } = draft.unchanged;
    const isLabelled = (tags ?? lemmas)?.some(Boolean);
    const hasFeatures = draft.takesTags && features.size > 0;
    const { length } = draft.readings;
    /** @param {number} step */
    const another = (step) =>
      draft.listsReadings &&
      length > 1 &&
      (() => this.#read((draft.reading + step + length) % length));
    return {
      Enter: () => this.#accept(),
      [SKIP]: () => this.#settle(),
      ...(draft.isReview
        ? { [KEEP]: isLabelled && (() => this.#settle(draft.unchanged)) }
        : { [KEYS.headOnly]: hasFeatures && (() => this.#set(headOnly(head))) }),
      [KEYS.picker]: draft.takesTags && (() => this.#draw("tag")),
      [KEYS.lemma]: this.#takesLemmas && (() => this.#draw("lemma")),
      [CLEAR]:
        draft.takesTags && draft.mends.length > 0 && (() => this.#change(() => draft.clear())),
      ArrowDown: another(1),
      ArrowUp: another(-1),
    };
  }

  get #takesLemmas() {
    const { takesTags, tagSet } = this.#draft;
    return takesTags && tagSet.layer === this.page.model.task && takesLemmas(tagSet);
  }

  #drawEvidence() {
    // With several annotators for each request, the neighbours would reveal the others' answers.
    const isBlind = !this.#draft.isReview && this.page.model.loop.answers_per_request > 1;
    const content = !isBlind && this.#evidenceOf();
    this.#evidence.hidden = !content;
    fill(this.#evidence, content);
  }

  #drawLast() {
    const { request, answer } = this.queue.past.at(-1) ?? {};
    const isRefused = request && this.queue.isRefused(request);
    const shown = `${request?.id} ${isRefused}`;
    if (this.#last.dataset.shown === shown) return;
    this.#last.dataset.shown = shown;
    const given =
      answer?.tags?.map((tag) => tagView(tag)) ?? answer?.lemmas?.map((one) => corpusText(one));
    const outcome = given ? (given.length === 1 ? given : "labelled") : "skipped";
    fill(this.#last, request && [corpusText(about(request)), " → ", isRefused ? "refused" : outcome]);
  }

  /**
   * @param {HTMLElement} place
   * @param {string} letters
   */
  #openPicker(place, letters) {
    const draft = this.#draft;
    if (draft.asksArcs) {
      // Were the letters ignored, the Enter after them would accept another arc than the one typed.
      const back = keyButton("Back", "Esc", () => this.#draw());
      fill(
        place,
        h("div.row", h("p.caution", "An arc cannot be typed. Choose a reading, or skip."), back),
      );
      return focus(place);
    }
    const likely = draft.marksSpans ? [] : draft.choices.map(({ tag }) => tag);
    openPicker(place, {
      tagSet: draft.tagSet,
      hints: [draft.chosen ?? null, ...likely],
      letters,
      onPick: (tag, isNew) => this.#set(tag, isNew),
      onCancel: () => this.#draw(),
    });
  }

  /** @param {HTMLElement} place */
  #openLemma(place) {
    const draft = this.#draft;
    openLemmaEditor(place, draft.lemma.value ?? draft.word.form, {
      onSave: (lemma) => this.#change(() => draft.setLemma(lemma)),
      onCancel: () => this.#draw(),
    });
  }

  /** @param {() => void} change */
  #change(change) {
    guarded(change);
    this.#draw();
  }

  /** @param {number} reading */
  #read(reading) {
    if (reading !== this.#draft.reading) this.#sight.forget();
    this.#change(() => this.#draft.read(reading));
  }

  /**
   * A reading of a few words answers at once, as a tag does. A sentence's is read first.
   * @param {number} reading
   */
  #take(reading) {
    const draft = this.#draft;
    if (draft.asksLemma) guarded(() => draft.setLemma(""));
    this.#read(reading);
    if (draft.isSentence || draft.mends.length) return;
    this.#keepInSight();
    this.#accept();
  }

  /**
   * @param {string} tag
   * @param {boolean} [isNew]
   */
  #set(tag, isNew = false) {
    const draft = this.#draft;
    const isAnswer = guarded(() => draft.set(tag, isNew));
    if (isAnswer && !this.#sight.unseen(draft.answered).length) this.#settle(draft.answer);
    else this.#draw(draft.tag === BLANK && !draft.marksSpans ? "tag" : null);
  }

  #accept() {
    const draft = this.#draft;
    if (draft.asksLemma) {
      const lemma = defined(this.#card.querySelector("input")).value.trim();
      if (!lemma) return this.focus();
      guarded(() => draft.setLemma(lemma));
    } else if (draft.firstUnfit !== undefined) {
      if (draft.tag !== BLANK) draft.moveTo(draft.firstUnfit);
      return this.#draw("tag", draft.tag === BLANK ? "" : draft.tags[draft.selection[0]]);
    }
    const [hidden] = this.#sight.unseen(draft.answered);
    if (hidden === undefined) return this.#settle(draft.answer);
    this.#sight.reveal(hidden);
    this.#noteSight();
    focus(this.#card);
    announce("More words are shown now. Enter accepts once all have been shown.");
  }

  /** @param {Api.Answer} [answer] Without one, the request is skipped. */
  #settle(answer) {
    guarded(() => this.queue.settle(this.#draft.saved, answer));
  }

  /** @returns {Typing | null} */
  get #typing() {
    const { draft } = this;
    if (!draft || this.editing) return null;
    if (!draft.asksLemma) return { tagSet: draft.tagSet, open: (text) => this.#draw("tag", text) };
    /** @param {string} text */
    const open = (text) => {
      this.focus();
      const field = defined(this.#card.querySelector("input"));
      field.value = text;
      field.dispatchEvent(new Event("input"));
    };
    return { open };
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
    const command = this.#commands[key === "Delete" ? CLEAR : key];
    if (command) return command;
    const choice = choiceFor(draft.choices, key);
    if (choice) return () => this.#set(choice.tag);
    const reading = draft.listsReadings && choiceFor(readingChoices(draft), key);
    if (reading) return () => this.#take(Number(reading.tag));
    const step =
      draft.roams && !event.altKey && stepOf(event.key, defined(find(this.#card, ".sentence")));
    if (!step) return null;
    if (key.startsWith("Ctrl")) return () => this.#change(() => draft.moveToDoubt(step));
    return () => this.#change(() => draft.move(step, event.shiftKey));
  }
}

/** @type {ScrollIntoViewOptions} */
const NEAREST = { block: "nearest" };

/**
 * Run an action that writes to browser storage. If that is full, report it and keep the request.
 * @template T
 * @param {() => T} act
 */
function guarded(act) {
  try {
    return act();
  } catch (error) {
    complain(error);
    return undefined;
  }
}
