// One request after another: the sentence, the likely tags, and the keys that answer.

import { fill, focus, h } from "../lib/dom.js";
import { digitOf, shortcuts } from "../lib/keys.js";
import { choiceList, neighbourFinder } from "../parts/choices.js";
import { button, keyButton } from "../parts/controls.js";
import { announce, complain } from "../parts/notices.js";
import { sentenceView, stepOf } from "../parts/sentence.js";
import { badge, failure, loading } from "../parts/states.js";
import { corpusText, examples, tagView } from "../parts/text.js";
import { BLANK, headOnly, parse } from "../tags/labels.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";
import { Draft } from "./draft.js";
import { Queue, about } from "./queue.js";

const KINDS = { word: "One word", sentence: "Whole sentence", review: "Suspected error" };

/** A double click would answer the next request too, unread. */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest(".choice, .option, .primary"))
    event.stopPropagation();
}

export class Desk {
  draft = null;
  isPicking = false;
  #card = h("section.card.stack.desk", { "aria-label": "Request", "data-first": true });
  #evidence = h("aside.card.stack", { "aria-label": "Nearest training examples" });
  #last = h("div.row.last");
  #shownState = null;

  /** `whenEmpty` gives what to show when there is nothing to ask. */
  static async open(page, options) {
    return new Desk(page, await TagSet.of(page), options);
  }

  constructor(page, tagSet, { kinds, whenEmpty }) {
    Object.assign(this, { page, tagSet, whenEmpty });
    this.queue = new Queue(page, kinds, () => this.#onQueue());
    this.element = h("div.split", h("div.stack.tight", this.#card, this.#last), this.#evidence);
    this.#card.addEventListener("click", ignoreSecondClick, { capture: true });
    shortcuts(page.signal, (key, event) => this.#onKey(key, event));
    this.queue.restart();
  }

  focus() {
    focus(this.#card);
  }

  #onQueue() {
    const { current, state } = this.queue;
    this.#drawLast();
    if (current && current === this.draft?.request) return;
    if (current) return this.#begin(current);
    if (!this.draft && String(state) === this.#shownState) return;
    [this.draft, this.isPicking, this.#shownState] = [null, false, String(state)];
    this.#evidence.hidden = true;
    delete this.#card.dataset.request;
    if (state instanceof Error)
      fill(
        this.#card,
        failure(state, () => this.queue.refill()),
      );
    else if (state === "empty") fill(this.#card, this.whenEmpty());
    else fill(this.#card, loading(state === "selecting" ? "Choosing what to ask…" : undefined));
  }

  #begin(request) {
    this.draft = new Draft(request, this.tagSet);
    this.neighboursOf = neighbourFinder(this.page, request.words);
    this.#card.dataset.request = request.id;
    this.#draw();
    const suggestion = this.draft.tag === BLANK ? "No suggestion" : `Suggested: ${this.draft.tag}`;
    announce(`${KINDS[request.kind]}: ${about(request)}. ${suggestion}.`);
  }

  #draw({ picking = false } = {}) {
    const { draft } = this;
    const { request } = draft;
    const hadFocus = this.#card.contains(document.activeElement);
    this.isPicking = picking;
    const place = h("div.stack.tight", !picking && this.#choices());
    fill(
      this.#card,
      h("header.row", badge(KINDS[request.kind], "accent"), h("p.hint.reason", request.reason)),
      this.#sentence(),
      place,
      this.#actions(),
    );
    // Enter must accept next, and not press whichever button was last clicked.
    if (hadFocus) focus(this.#card.querySelector(`[data-focus="word ${draft.cursor}"]`));
    if (picking) this.#openPicker(place);
    this.#drawEvidence();
  }

  #sentence() {
    const { draft } = this;
    const { words, labels, kind } = draft.request;
    const selection = new Set(draft.selection);
    const look = (word, index) => {
      if (!draft.tags.has(index)) return { tag: labels[index] ?? word.tag, context: true };
      return {
        tag: kind === "review" ? labels[index] : draft.tags.get(index),
        selected: selection.has(index),
        doubtful: draft.isDoubtful(index),
        changed: draft.changed.has(index),
      };
    };
    return sentenceView(words, look, (index, event) => {
      this.#moved(() => draft.moveTo(index, event.shiftKey));
    });
  }

  #choices() {
    const { draft } = this;
    if (!draft.choices.length) {
      return h("p.hint", "The model has no suggestion yet. It learns from your first answers.");
    }
    const lacksTypes = draft.marksSpans && !this.tagSet.entityTypes.length;
    return [
      choiceList(draft.choices, { current: draft.chosen, onChoose: (tag) => this.#set(tag) }),
      lacksTypes && h("p.hint", "There are no entity types yet. Add one with “Another tag…”."),
    ];
  }

  #actions() {
    const { draft, isPicking } = this;
    const isBlank = draft.firstBlank !== undefined;
    const accept = draft.isSentence ? "Accept the sentence" : "Accept";
    const skip = () => this.queue.skip();
    const extend = () => this.#moved(() => draft.move(1, true));
    return h(
      "footer.row.foot",
      !isPicking && [
        keyButton(isBlank ? "Choose a tag" : accept, "Enter", () => this.#accept(), "primary"),
        this.#presentLabel && keyButton("Keep its label", "K", () => this.#set(this.#presentLabel)),
        draft.marksSpans && button("Add the next word", extend),
        draft.tag !== BLANK && keyButton("Another tag…", "E", () => this.#draw({ picking: true })),
        this.#headAlone && keyButton("Part of speech only", "P", () => this.#set(this.#headAlone)),
      ],
      isPicking ? button("Skip", skip) : keyButton("Skip", "S", skip),
      draft.isSentence && !isPicking && this.#movingTip(),
    );
  }

  #movingTip() {
    const [shift, doubt] = [h("kbd", "Shift"), h("kbd", "D")];
    return h(
      "p.hint.keys.tip",
      [h("kbd", "←"), " ", h("kbd", "→"), " another word · ", doubt, " next doubtful word"],
      this.draft.marksSpans && [" · with ", shift, " several words"],
    );
  }

  get #presentLabel() {
    const { request, cursor } = this.draft;
    return request.kind === "review" ? request.labels[cursor] : null;
  }

  get #headAlone() {
    const { head, features } = parse(this.draft.tag);
    return features.size && this.draft.request.kind !== "review" ? headOnly(head) : null;
  }

  #drawEvidence() {
    const { request, word, cursor } = this.draft;
    const isReview = request.kind === "review";
    // Where several people answer, the neighbours would give away what the others have said.
    const isBlind = !isReview && this.page.model.loop.answers_per_request > 1;
    this.#evidence.hidden = isBlind || word.tag === BLANK;
    if (this.#evidence.hidden) return;
    const against = this.#presentLabel ?? word.tag;
    fill(
      this.#evidence,
      h("h2", "Nearest training examples"),
      isReview && h("p.hint", "Compared with its present label."),
      word.neighbors ? examples(word.neighbors, against) : this.neighboursOf(cursor, against),
    );
  }

  #drawLast() {
    const { request, tags } = this.queue.past.at(-1) ?? {};
    if (this.#last.dataset.request === (request?.id ?? "")) return;
    this.#last.dataset.request = request?.id ?? "";
    const outcome = tags ? (tags.length === 1 ? tagView(tags[0]) : "labelled") : "skipped";
    fill(
      this.#last,
      request && [
        keyButton("Undo", "U", () => this.#undo(), "small"),
        h("span.hint.clipped", corpusText(about(request)), " → ", outcome),
      ],
    );
  }

  #undo() {
    this.queue.undo();
    this.focus();
  }

  #openPicker(place) {
    const { draft } = this;
    openPicker(place, {
      tagSet: this.tagSet,
      hints: [draft.tag, draft.request.labels[draft.cursor], ...draft.choices.map((c) => c.tag)],
      onPick: (tag, isNew) => this.#set(tag, isNew),
      onCancel: () => this.#draw(),
    });
  }

  #moved(move) {
    move();
    this.#draw();
  }

  #set(tag, isNew = false) {
    const { draft } = this;
    draft.set(tag, isNew);
    if (draft.isSentence) this.#draw({ picking: draft.tag === BLANK });
    else this.#accept();
  }

  #accept() {
    const { draft } = this;
    if (draft.firstBlank !== undefined) {
      if (draft.tag !== BLANK) draft.moveTo(draft.firstBlank);
      return this.#draw({ picking: true });
    }
    try {
      this.queue.answer([...draft.tags.values()], draft.addsTags);
    } catch (error) {
      complain(error); // The browser's storage is full, so the request stays on the desk.
    }
  }

  #onKey(key, event) {
    const { draft } = this;
    if (this.isPicking) {
      // The picker handles its own keys, unless a click has taken the focus out of it.
      if (key === "Escape") this.#draw();
      return key === "Escape";
    }
    const action = key === "u" ? () => this.#undo() : draft && this.#actionFor(key, event);
    action?.();
    return Boolean(action);
  }

  #actionFor(key, event) {
    const { draft } = this;
    const choice = draft.choices[digitOf(key) - 1]?.tag;
    const tag = choice ?? { k: this.#presentLabel, p: this.#headAlone }[key];
    if (tag) return () => this.#set(tag);
    const step = draft.isSentence && stepOf(key, this.#card.querySelector(".sentence"));
    if (step) return () => this.#moved(() => draft.move(step, event.shiftKey));
    return {
      Enter: () => this.#accept(),
      e: () => this.#draw({ picking: true }),
      s: () => this.queue.skip(),
      d: () => this.#moved(() => draft.moveToNextDoubt()),
    }[key];
  }
}
