// Try: tag any text, see why, and correct it on the spot.

import { documentLink } from "../documents/details.js";
import { defined, fill, find, focus, h } from "../lib/dom.js";
import { choiceAt, editsAt, guessesAt, labelAt, nameOf } from "../lib/edits.js";
import { count } from "../lib/format.js";
import { KEYS, itemForDigit, shortcuts } from "../lib/keys.js";
import { keptInTab, session } from "../lib/session.js";
import { building, readyButton } from "../model/ready.js";
import { candidatesOf, choiceList } from "../parts/choices.js";
import { button, form, keyButton, keyTips, linkButton, submit } from "../parts/controls.js";
import { evidenceFinder, hasOnlyPatterns, wordIn } from "../parts/evidence.js";
import { layerChooser } from "../parts/layers.js";
import { lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { complain } from "../parts/notices.js";
import { hasDoubtfulArc, isDoubtful, sentenceView } from "../parts/sentence.js";
import { allowed, badge, empty } from "../parts/states.js";
import { corpusText, inCorpusLanguage, tagView } from "../parts/text.js";
import { originOf } from "../parts/word-table.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";
import { addArcs } from "./arcs.js";
import { arcOf, layerEvidence, layerLines } from "./layers.js";

/** @import { Spot } from "../lib/edits.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Choice } from "../parts/choices.js" */

const GREEK_EXAMPLE =
  "Η γειτόνισσα πότισε τα λουλούδια στην αυλή. Αύριο θα ταξιδέψουμε με το πρωινό πλοίο.";
const FOREIGN =
  "This is unlike the text that the model has learned from, perhaps another language or " +
  "script. Do not rely on its tags.";
const SENTENCES_AT_ONCE = 50;
const LEARNING_POLLS = 60;

/** @param {Page} page */
export async function tryView(page) {
  if (page.model.live === null) return (await building(page)) ?? untrained(page);
  const ready = page.model.name === "demo" && readyButton("small");
  const toy = "The demo has learned only a few hundred sentences. A ready model knows far more.";
  return [
    ready && h("div.row", h("p.hint", toy), ready),
    layerChooser(page),
    new Trial(page, await TagSet.of(page, page.layer.name)).element,
  ];
}

/** @param {Page} page */
const untrained = (page) =>
  empty(
    "This model cannot tag yet",
    "It needs a few labels first. Add a labelled file and train, or add plain text and annotate.",
    session.may("admin") && linkButton("Add files", page.link("model/data"), "primary"),
    session.may("annotate") && linkButton("Annotate", page.link("annotate")),
    session.may("admin") && linkButton("Start from a base", page.link("model/sources")),
  );

/** @param {Api.Tagged} reply */
function firstDoubt({ sentences }) {
  const indices = sentences.slice(0, SENTENCES_AT_ONCE).map((s) => s.words.findIndex(isDoubtful));
  const row = indices.findIndex((index) => index >= 0);
  return row < 0 ? null : { row, index: indices[row], last: indices[row] };
}

class Trial {
  text = "";
  /** @type {Api.Tagged | null} */
  reply = null;
  /**
   * The selected word: its sentence's index, and its index in that sentence. In a layer of spans,
   * `last` may make it a run of words.
   * @type {{ row: number, index: number, last: number } | null}
   */
  chosen = null;
  shown = SENTENCES_AT_ONCE;
  /**
   * What the corpus holds of each sentence that is shown.
   * @type {Api.CorpusSentence[]}
   */
  held = [];
  /** @type {Promise<unknown> | null} */
  reading = null;
  /** @type {HTMLElement[]} */
  rows = [];
  editor = h("div");
  results = h("section.card.stack.results", { "aria-label": "Tagged text" });
  inspector = h("aside.card.stack.inspector", { "aria-label": "The chosen word" });

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   */
  constructor(page, tagSet) {
    this.page = page;
    this.tagSet = tagSet;
    const example = /^el\b/i.test(page.model.language ?? "") ? GREEK_EXAMPLE : "";
    const area = h("textarea.corpus", {
      ...inCorpusLanguage(),
      name: "text",
      rows: 3,
      required: true,
      placeholder: "Paste or type some text",
      "aria-label": "Text to tag",
      oninput: () => keptInTab.set(`try.${page.model.name}`, area.value),
      onkeydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) entry.requestSubmit();
      },
    });
    area.value = keptInTab.get(`try.${page.model.name}`) ?? example;
    const tip = keyTips({ "Ctrl+Enter": "" });
    const entry = form(({ text }) => this.start(text), area, h("div.row", submit("Tag"), tip));
    this.element = h("div.split", h("div.stack", entry, this.results), this.inspector);
    this.draw();
    if (area.value) this.start(area.value).catch(complain);
    /** @returns {{ tagSet: TagSet, open: (letters: string) => void } | null} */
    const typing = () => (this.mayEdit ? { tagSet, open: (letters) => this.edit(letters) } : null);
    shortcuts(page.signal, (key) => this.actionFor(key), typing);
    page.corpus.watch(() => this.reread().finally(() => page.corpus.hasFailed && this.redraw()));
    page.history.addEventListener("change", () => this.showLearned().catch(complain));
  }

  /** @param {string} text */
  async start(text) {
    this.text = text;
    const reply = await this.tagged();
    const held = await this.page.corpus.holding(reply.sentences.slice(0, SENTENCES_AT_ONCE));
    if (text !== this.text) return;
    [this.reply, this.held] = [reply, held];
    this.chosen = firstDoubt(reply);
    this.shown = SENTENCES_AT_ONCE;
    this.draw();
  }

  /** Tag the text. Each word's `tag` is then that of the view's layer. */
  async tagged() {
    const reply = await this.page.tag({ text: this.text, alternatives: 3 });
    for (const sentence of reply.sentences) {
      sentence.words = sentence.words.map((word) => wordIn(this.page.layer, word));
    }
    return reply;
  }

  get sentences() {
    return this.reply?.sentences ?? [];
  }

  get word() {
    return this.chosen && this.sentences[this.chosen.row].words[this.chosen.index];
  }

  /**
   * The chosen words in their sentence of the corpus.
   * @returns {Spot}
   */
  get chosenSpot() {
    const { row, index, last } = defined(this.chosen);
    return { sentence: this.held[row], index, last };
  }

  /** The model's candidates for the chosen word, and then any other that was uploaded for it. */
  get choices() {
    const word = defined(this.word);
    const uploaded = guessesAt(this.page, this.chosenSpot, "tag").filter(({ source }) => source);
    /** @type {Map<string, Choice>} */
    const choices = new Map(candidatesOf(word).map((choice) => [choice.tag, choice]));
    const matched = word.decided_by === "pattern" ? [{ value: word.tag, isPattern: true }] : [];
    for (const [tag, guesses] of Map.groupBy([...matched, ...uploaded], ({ value }) => value)) {
      const note = guesses.map((guess, at) => [at > 0 && " · ", originOf(guess)]);
      choices.set(tag, { ...choices.get(tag), tag, note });
    }
    return [...choices.values()];
  }

  /** In a layer of spans, the tags already show them. */
  get marksEntities() {
    return this.page.layer.kind !== "span";
  }

  get isEditing() {
    return this.inspector.querySelector(".picker") !== null;
  }

  get mayEdit() {
    return this.word && session.may("annotate") && !this.isEditing;
  }

  draw() {
    this.drawResults();
    this.drawInspector();
  }

  drawResults() {
    const { reply, sentences } = this;
    this.rows = this.held.map((_, row) => fill(h("div"), this.sentence(row)));
    if (!reply || !sentences.length) {
      fill(this.results, empty("Nothing tagged yet", "Each word will show its tag here."));
      return;
    }
    const words = sentences.flatMap((sentence) => sentence.words);
    const doubts = words.filter(isDoubtful).length;
    const more = () => {
      this.shown = this.held.length + SENTENCES_AT_ONCE;
      return this.reread();
    };
    fill(
      this.results,
      // The first warning is of foreign sentences, if there are any, and each of those says so.
      reply.warnings
        ?.slice(Number(sentences.some(({ foreign }) => foreign)))
        .map((warning) => h("p.caution", warning)),
      this.rows,
      sentences.length > this.held.length && button("Show more sentences", more),
      h(
        "p.hint.foot",
        { role: "status" },
        `${count(words.length, "word")}, ${doubts} doubtful (marked ?) · version ${reply.version}`,
      ),
    );
  }

  /**
   * A sentence's labels, and the model's tags where it has none.
   * @param {number} row
   */
  tagsShown(row) {
    const [sentence, { words }] = [this.held[row], this.sentences[row]];
    return words.map(({ tag }, index) => labelAt(this.page, { sentence, index }, "tag") ?? tag);
  }

  /** @param {number} row */
  sentence(row) {
    const { page, chosen } = this;
    const { words, foreign } = this.sentences[row];
    const sentence = this.held[row];
    /** @param {number} index */
    const isChosen = (index) =>
      row === chosen?.row && chosen.index <= index && index <= chosen.last;
    /**
     * @param {Api.Word} word
     * @param {number} index
     */
    const look = (word, index) => {
      const label = labelAt(page, { sentence, index }, "tag");
      const entity = page.corpus.labelOf(sentence, index, "entities") ?? word.entity;
      return {
        tag: label ?? word.tag,
        lemma: labelAt(page, { sentence, index }, "lemma") ?? word.lemma,
        entity: this.marksEntities ? entity : null,
        arc: arcOf(word, words),
        doubtful: !label && isDoubtful(word),
        labelled: Boolean(label),
        selected: isChosen(index),
      };
    };
    const view = sentenceView(words, look, (index, event) => this.choose(row, index, event));
    if (words[0].deprel) {
      addArcs(view, words, (at) => ({ selected: isChosen(at), unsure: hasDoubtfulArc(words[at]) }));
    }
    return [view, foreign && h("p.caution.foreign", FOREIGN)];
  }

  /**
   * @param {number} row
   * @param {number} index
   * @param {MouseEvent} event
   */
  choose(row, index, { shiftKey }) {
    const before = this.chosen?.row ?? row;
    const isRun = shiftKey && this.tagSet.kind === "span" && before === row;
    const from = (isRun ? this.chosen?.index : null) ?? index;
    this.chosen = { row, index: Math.min(from, index), last: Math.max(from, index) };
    for (const changed of new Set([before, row])) fill(this.rows[changed], this.sentence(changed));
    this.drawInspector();
    this.inspector.scrollIntoView({ block: "nearest" });
  }

  drawInspector() {
    const { word } = this;
    if (!word) {
      const advice = "See its other possible tags, and the training sentences behind its tag.";
      fill(this.inspector, empty("Choose a word", advice));
      return;
    }
    const { page, tagSet } = this;
    const { row, index, last } = defined(this.chosen);
    const spot = this.chosenSpot;
    const mayLabel = session.may("annotate");
    /** @param {string} tag */
    const onChoose = (tag) => this.correct(spot, "tag", tag);
    const [label, lemma] = [labelAt(page, spot, "tag"), labelAt(page, spot, "lemma")];
    const { role, document: id, place } = spot.sentence;
    const href = documentLink(page, id, { start: place, word: String(index) });
    const advice = id
      ? ["It is in ", h("a", { href }, h("bdi", id)), role !== "train" && ` (${role})`, "."]
      : "A correction adds this sentence to the corpus, with that one label.";
    this.editor = h(
      "div.stack.tight",
      label && h("p.row.held", h("span.hint", "Label in the corpus"), tagView(label)),
      choiceList(this.choices, {
        current: label ?? word.tag,
        onChoose: mayLabel ? onChoose : null,
        hasKeys: tagSet.hasDigitKeys,
      }),
      takesLemmas(tagSet) &&
        lemmaLine({
          value: lemma ?? word.lemma,
          isGuess: !lemma,
          confidence: word.lemma_confidence,
          onEdit: mayLabel && (() => this.editLemma()),
        }),
      mayLabel && [
        h(
          "div.row.spread",
          h("p.hint", advice),
          keyButton("Another tag…", KEYS.picker, () => this.edit()),
        ),
        tagSet.kind === "span" && h("p.hint", "Shift and a second word choose a run of words."),
      ],
    );
    const { words } = this.sentences[row];
    const { marksEntities } = this;
    const finder = evidenceFinder(page, words, this.reply?.version, page.layer);
    const isUntrained = hasOnlyPatterns(page, page.layer);
    const forms = words.slice(index, last + 1).map(({ form }) => form);
    const evidence = () => finder(index, word.tag, (own) => layerEvidence(own, marksEntities));
    fill(
      this.inspector,
      h(
        "div.row",
        h("h2.headword", corpusText(forms.join(" "))),
        !word.known && !isUntrained && index === last && badge("new word"),
      ),
      this.editor,
      layerLines(word, this.sentences[row], marksEntities),
      h("h3", isUntrained ? "Why this tag" : "Nearest training examples"),
      allowed("annotate", "Seeing them, or correcting a tag,", evidence),
    );
  }

  /** @param {string} [letters] */
  edit(letters) {
    const spot = this.chosenSpot;
    openPicker(this.editor, {
      tagSet: this.tagSet,
      hints: [labelAt(this.page, spot, "tag"), ...this.choices.map(({ tag }) => tag)],
      letters,
      onPick: (tag, isNew) => this.correct(spot, "tag", tag, isNew),
      onCancel: () => this.closeEditor(),
    });
  }

  editLemma() {
    const [spot, { lemma, form }] = [this.chosenSpot, defined(this.word)];
    openLemmaEditor(this.editor, labelAt(this.page, spot, "lemma") ?? lemma ?? form, {
      onSave: (lemma) => this.correct(spot, "lemma", lemma),
      onCancel: () => this.closeEditor(),
    });
  }

  closeEditor() {
    this.drawInspector();
    focus(find(this.results, ".selected") ?? this.results);
  }

  /**
   * Save a tag or a lemma for the chosen word, or for the chosen run of words as one entity.
   * @param {Spot} spot The word as it was when the user began to correct it.
   * @param {Api.Field} field
   * @param {string} value
   * @param {boolean} [isNew]
   */
  correct(spot, field, value, isNew = false) {
    const { page } = this;
    const shown = this.tagsShown(defined(this.chosen).row);
    const what = nameOf(spot, field);
    const edits =
      field === "tag" ? choiceAt(page, spot, value, shown) : editsAt(page, spot, field, value);
    if (isNew) this.tagSet.add(value);
    const options = { about: `The ${what}`, isNew, message: `Saved the ${what}.` };
    page.corpus.labelText(spot.sentence, edits, options).catch(complain);
    this.drawResults();
    this.closeEditor();
  }

  /** Read again what the corpus holds of the sentences that are shown. */
  async reread() {
    const { reply } = this;
    const reading = (this.reading = this.page.corpus.holding(this.sentences.slice(0, this.shown)));
    const held = await reading;
    if (reply !== this.reply || reading !== this.reading) return;
    this.held = held;
    this.redraw();
  }

  /** Draw again, and leave the focus and any open editor where they are. */
  redraw() {
    const hadFocus = this.results.contains(document.activeElement);
    this.drawResults();
    if (!this.isEditing || !this.chosen) this.drawInspector();
    if (hadFocus) focus(find(this.results, ".selected") ?? this.results);
  }

  /** Wait for a newer version, which includes the correction, and tag the text again. */
  async showLearned() {
    const before = defined(this.reply);
    for (let poll = 0; poll < LEARNING_POLLS && (await this.page.stays(300)); poll += 1) {
      if ((await this.page.get("aliases")).aliases.live !== before.version) break;
    }
    const { text } = this;
    const reply = await this.tagged();
    const held = await this.page.corpus.holding(reply.sentences.slice(0, this.shown));
    const shown = defined(this.reply);
    if (text !== this.text || shown.version >= reply.version) return;
    // A refit may tokenize the text differently.
    /** @param {Api.Tagged} tagged */
    const shape = ({ sentences }) => sentences.map(({ words }) => words.length).join();
    if (shape(reply) !== shape(shown)) this.chosen = null;
    [this.reply, this.held] = [reply, held];
    this.redraw();
  }

  /** @param {string} key */
  actionFor(key) {
    if (!this.mayEdit) return null;
    const candidate = itemForDigit(this.choices, key);
    if (candidate) return () => this.correct(this.chosenSpot, "tag", candidate.tag);
    if (key === KEYS.picker) return () => this.edit();
    if (key === KEYS.lemma && takesLemmas(this.tagSet)) return () => this.editLemma();
    return null;
  }
}
