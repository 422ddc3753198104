// Edits one sentence of the corpus: its tags, its lemmas, and its word and sentence boundaries.

import { documentLink } from "../documents/details.js";
import { fill, find, focus, h, targetOf } from "../lib/dom.js";
import {
  acceptanceAt,
  choiceAt,
  editsAt,
  guessesAt,
  labelAt,
  nameOf,
  shownAt,
} from "../lib/edits.js";
import { capitalised, time } from "../lib/format.js";
import { itemForDigit, keyOf } from "../lib/keys.js";
import { session } from "../lib/session.js";
import { choiceList } from "../parts/choices.js";
import { button, checkbox, field, input, table } from "../parts/controls.js";
import { Declined, ask, present } from "../parts/dialogs.js";
import { lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { complain } from "../parts/notices.js";
import { sentenceView } from "../parts/sentence.js";
import { badge, loaded } from "../parts/states.js";
import { corpusText, inCorpusLanguage, tagView } from "../parts/text.js";
import { originOf } from "../parts/word-table.js";
import { openPicker } from "../tags/picker.js";
import { authorOf } from "./history.js";

/** @import { Edit } from "../lib/corpus.js" */
/** @import { Spot } from "../lib/edits.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { TagSet } from "../tags/tag-set.js" */

/** @typedef {"split-word" | "merge-words" | "split" | "merge"} Reshaping */

/**
 * Open the editor in a dialog, which closes after any change.
 * @param {Page} page
 * @param {TagSet} tagSet
 * @param {Api.CorpusSentence} sentence
 */
export function askToMend(page, tagSet, sentence) {
  const editor = new SentenceEditor(page, tagSet, sentence, { onChange: () => dialog.close() });
  const content = [h("p.hint", "Choose a word."), h("ul.items", editor.element)];
  const dialog = present("Split, join or remove", content);
}

export class SentenceEditor {
  /**
   * The chosen word, and with Shift the last of a run that is to be one entity.
   * @type {{ index: number, last: number } | null}
   */
  #chosen = null;

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   * @param {Api.CorpusSentence} sentence
   * @param {object} options
   * @param {(made: string[]) => void} options.onChange Gets the ids of any new sentences.
   * @param {boolean} [options.hasLink] Whether it links to the sentence in its document.
   */
  constructor(page, tagSet, sentence, { onChange, hasLink = false }) {
    this.page = page;
    this.tagSet = tagSet;
    this.sentence = sentence;
    this.matches = sentence.matches ?? [];
    this.onChange = onChange;
    this.hasLink = hasLink;
    this.element = h("li.stack.tight", { onkeydown: (event) => this.#onKey(event) });
    this.#draw();
  }

  /**
   * Show a new reading of the sentence. An open picker stays, and rests on the old one.
   * @param {Api.CorpusSentence} sentence
   */
  show(sentence) {
    const isSame = JSON.stringify(sentence.words) === JSON.stringify(this.sentence.words);
    this.sentence = sentence;
    if ((this.#chosen || !isSame) && !find(this.element, ".picker")) this.#draw();
  }

  /** @returns {Spot | null} */
  get #spot() {
    return this.#chosen && { sentence: this.sentence, ...this.#chosen };
  }

  #draw() {
    const { page, sentence } = this;
    const spot = this.#spot;
    /**
     * @param {Api.CorpusWord} _
     * @param {number} index
     */
    const look = (_, index) => {
      const { value, isGuess, source } = shownAt(page, { sentence, index }, "tag");
      return {
        tag: isGuess && !source ? null : value,
        suggested: Boolean(source),
        found: this.matches.includes(index),
        selected: Boolean(
          this.#chosen && this.#chosen.index <= index && index <= this.#chosen.last,
        ),
      };
    };
    const { sent_id: name, document: id, role, place, words } = sentence;
    const word = String(spot?.index ?? this.matches[0] ?? 0);
    const href = documentLink(page, id, { start: place, word });
    const sources = new Set(
      words.map((_, index) => shownAt(page, { sentence, index }, "tag").source),
    );
    fill(
      this.element,
      h(
        "p.hint",
        [this.hasLink && h("a", { href }, h("bdi", name ?? id)), " "],
        role !== "train" && badge(role),
        [...sources].map((source) => source && [" ", badge(originOf({ source }))]),
      ),
      sentenceView(words, look, (index, event) => this.#choose(index, event.shiftKey)),
      spot && this.#panel(spot),
    );
  }

  #redraw() {
    this.#draw();
    focus(find(this.element, ".selected") ?? this.element);
  }

  /**
   * @param {number} index
   * @param {boolean} isExtending
   */
  #choose(index, isExtending) {
    const old = this.#chosen;
    if (old && isExtending && this.tagSet.kind === "span") {
      this.#chosen = { index: Math.min(old.index, index), last: Math.max(old.index, index) };
    } else this.#chosen = old?.index === index ? null : { index, last: index };
    this.#draw();
  }

  /**
   * The guesses for a word that has no label, each with the edits that accept it.
   * @param {Spot} spot
   */
  #offers(spot) {
    const { page } = this;
    if (labelAt(page, spot, "tag") || spot.last !== spot.index) return [];
    const byTag = [...Map.groupBy(guessesAt(page, spot, "tag"), ({ value }) => value)];
    return byTag.map(([value, guesses], rank) => {
      const tag = rank ? value : (shownAt(page, spot, "tag").value ?? value);
      const edits = () => (rank ? choiceAt(page, spot, tag) : acceptanceAt(page, spot, "tag"));
      const note = guesses.map((guess, at) => [at > 0 && " · ", originOf(guess)]);
      return { tag, note, accept: () => this.#save(spot, "tag", edits()) };
    });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const spot = this.#spot;
    if (!spot || event.defaultPrevented || targetOf(event).closest(".picker, dialog")) return;
    if (!event.repeat) itemForDigit(this.#offers(spot), keyOf(event))?.accept();
  }

  /**
   * @param {Spot} spot
   * @param {Api.Field} field
   * @param {Edit[]} edits
   * @param {boolean} [isNew]
   */
  #save(spot, field, edits, isNew) {
    const outcome = edits.some(({ value }) => !value) ? "cleared" : "saved";
    const message = `The ${field === "tag" ? "label" : "lemma"} is ${outcome}.`;
    const about = `The ${nameOf(spot, field)}`;
    this.page.corpus.label(edits, { about, isNew, message }).catch(complain);
    this.#redraw();
    this.onChange([]);
  }

  /** @param {Spot} spot */
  #panel(spot) {
    const { page, tagSet } = this;
    const { sentence, index, last = index } = spot;
    const [tag, lemma] = [labelAt(page, spot, "tag"), labelAt(page, spot, "lemma")];
    const offers = this.#offers(spot);
    const onCancel = () => this.#redraw();
    /**
     * @param {Api.Field} field
     * @param {string | null} value
     * @param {boolean} [isNew]
     */
    const give = (field, value, isNew) => {
      if (isNew && value) tagSet.add(value);
      this.#save(spot, field, editsAt(page, spot, field, value), isNew);
    };
    const pick = () =>
      openPicker(place, {
        tagSet,
        hints: [tag, ...offers.map((offer) => offer.tag)],
        onPick: (tag, isNew) => give("tag", tag, isNew),
        onCancel,
      });
    const type = () =>
      openLemmaEditor(place, shownAt(page, spot, "lemma").value ?? sentence.words[index].form, {
        onSave: (lemma) => give("lemma", lemma),
        onCancel,
      });
    /** @param {string} chosen */
    const onChoose = (chosen) => offers.find((offer) => offer.tag === chosen)?.accept();
    const hasLemmas = takesLemmas(tagSet);
    /** @type {HTMLElement} */
    const place = h(
      "div.stack.tight",
      offers.length > 0 && choiceList(offers, { onChoose }),
      h(
        "div.row",
        button(tag ? "Change the label" : "Give a label", pick, "primary.small"),
        tag && button("Clear the label", () => give("tag", null), "small"),
        hasLemmas && button(lemma ? "Change the lemma" : "Give a lemma", type, "small"),
        hasLemmas && lemma && button("Clear the lemma", () => give("lemma", null), "small"),
        tagSet.kind === "span" && h("span.hint", "Shift and a second word choose a run of words."),
      ),
      last === index && this.#reshapings(index),
      loaded(async () => {
        const stored = await page.get(`corpus/sentences/${sentence.id}`);
        return wordHistory(page.layer, stored, index);
      }),
    );
    const forms = sentence.words.slice(index, last + 1).map(({ form }) => form);
    const title = h(
      "div.row",
      h("h3.headword", corpusText(forms.join(" "))),
      tagView(tag),
      hasLemmas && lemma && lemmaLine({ value: lemma }),
    );
    return h("div.panel.stack.tight", title, place);
  }

  /** @param {number} index */
  #reshapings(index) {
    const { words } = this.sentence;
    /**
     * @param {string} text
     * @param {Reshaping} action
     * @param {object} body
     * @param {string} message
     */
    const mend = (text, action, body, message) =>
      button(text, () => this.#reshape(action, body, message), "small");
    /** @param {object} body */
    const split = (body) =>
      this.#reshape("split-word", { word: index, ...body }, "The word is split.");
    return h(
      "div.row",
      button("Split the word…", () => askForPieces(words[index], split), "small"),
      index + 1 < words.length &&
        mend("Join with the next word", "merge-words", { word: index }, "The words are joined."),
      index > 0 &&
        mend("Start a sentence here", "split", { word: index }, "The sentence is split."),
      mend("Join with the next sentence", "merge", {}, "The sentences are joined."),
      session.may("admin") && button("Remove the sentence", () => this.#remove(), "small"),
    );
  }

  /**
   * @param {Reshaping} action
   * @param {object} body
   * @param {string} message
   */
  #reshape(action, body, message) {
    const { page, sentence } = this;
    /** @type {string[]} A redo asks again only if it would lose more. */
    let accepted = [];
    return page.corpus.change(message, async (renewed) => {
      /** @type {`corpus/sentences/${string}/${Reshaping}`} */
      const path = `corpus/sentences/${renewed(sentence.id)}/${action}`;
      const { losses = [], confirm } = await page.record(path, { ...body, dry_run: true });
      const isNews = losses.some((loss) => !accepted.includes(loss));
      if (isNews && !(await askAboutLosses(losses))) throw new Declined();
      accepted = losses;
      const reply = await page.record(path, { ...body, confirm });
      this.onChange(reply.sentences ?? []);
      return reply;
    });
  }

  #remove() {
    const { page, sentence } = this;
    const was = Object.fromEntries(
      page.model.layer_details.map(({ name }) => [
        name,
        sentence.words.map((_, word) => page.corpus.labelOf(sentence, word, name)),
      ]),
    );
    this.onChange([]);
    return page.corpus.change("The sentence is removed.", (renewed) =>
      page.record(`corpus/sentences/${renewed(sentence.id)}`, { was }, "DELETE"),
    );
  }
}

/** @param {string[]} losses */
const askAboutLosses = (losses) =>
  ask({
    title: "This cannot be kept",
    content: losses.map((loss) => h("p.caution", capitalised(loss))),
    confirm: "Go on",
  });

/**
 * @param {Api.Layer} layer
 * @param {Api.CorpusSentence} sentence
 * @param {number} index
 */
function wordHistory({ name, main }, sentence, index) {
  const tags = (main ? sentence.history : sentence.layer_history?.[name]) ?? [];
  const lemmas = sentence.lemma_history ?? [];
  const events = [...tags, ...lemmas].filter((one) => one.word === index && !one.is_suggestion);
  events.sort((a, b) => b.change - a.change);
  /** @param {Api.LabelEvent} event */
  const given = (event) =>
    lemmas.includes(event) ? ["lemma ", corpusText(event.lemma ?? "–")] : tagView(event.tag);
  /** @param {Api.LabelEvent} event */
  const row = (event) => [
    [given(event), " ", event.undone && badge("undone")],
    [authorOf(event), h("small.line", event.source)],
    time(event.at),
  ];
  return (
    events.length > 0 && table("The word's labels", ["Label", "From", "When"], events.map(row))
  );
}

/**
 * @param {Api.CorpusWord} word
 * @param {(body: object) => unknown} split
 */
function askForPieces(word, split) {
  const pieces = input("forms", { ...inCorpusLanguage(), value: word.form, required: true });
  return ask({
    title: "Split the word",
    content: [
      field("Its words, with spaces between", pieces, "They start without labels."),
      checkbox("multiword", "They stay one token, as σ and την in στην"),
    ],
    confirm: "Split",
    act(values) {
      const forms = values.forms.trim().split(/\s+/);
      if (forms.length < 2) throw new Error("Put a space where the word should be split.");
      return split({ forms, multiword: "multiword" in values });
    },
  });
}
