// Try: tag any text, see why, and correct it on the spot.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { KEYS, itemForDigit, shortcuts } from "../lib/keys.js";
import { keptInTab, session } from "../lib/session.js";
import { building, readyButton } from "../model/ready.js";
import { candidatesOf, choiceList } from "../parts/choices.js";
import { button, form, keyButton, keyTips, linkButton, submit } from "../parts/controls.js";
import { evidenceFinder } from "../parts/evidence.js";
import { lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { complain } from "../parts/notices.js";
import { hasDoubtfulArc, isDoubtful, sentenceView } from "../parts/sentence.js";
import { allowed, badge, empty } from "../parts/states.js";
import { corpusText, inCorpusLanguage } from "../parts/text.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";
import { addArcs } from "./arcs.js";
import { Corrections } from "./corrections.js";
import { arcOf, layerEvidence, layerLines } from "./layers.js";

/** @import { Page } from "../lib/page.js" */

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
    new Trial(page, await TagSet.of(page)).element,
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
  return row < 0 ? null : { row, index: indices[row] };
}

class Trial {
  text = "";
  /** @type {Api.Tagged | null} */
  reply = null;
  /**
   * The selected word: its sentence's index, and its index in that sentence.
   * @type {{ row: number, index: number } | null}
   */
  chosen = null;
  shown = SENTENCES_AT_ONCE;
  isSaving = false;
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
    this.given = this.newCorrections();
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
  }

  /** @param {string} text */
  async start(text) {
    this.text = text;
    const reply = await this.tagged();
    if (text !== this.text) return;
    this.reply = reply;
    this.chosen = firstDoubt(reply);
    this.shown = SENTENCES_AT_ONCE;
    this.given = this.newCorrections();
    this.draw();
  }

  tagged() {
    return this.page.tag({ text: this.text, alternatives: 3 });
  }

  get sentences() {
    return this.reply?.sentences ?? [];
  }

  get word() {
    return this.chosen && this.sentences[this.chosen.row].words[this.chosen.index];
  }

  /** Where they are the main layer, the tags already show them. */
  get marksEntities() {
    return this.page.model.task !== "entities";
  }

  get isEditing() {
    return this.inspector.querySelector(".picker") !== null;
  }

  get mayEdit() {
    return this.word && session.may("annotate") && !this.isEditing;
  }

  newCorrections() {
    return new Corrections(this.page, () => {
      this.draw();
      this.showLearned().catch(complain);
    });
  }

  draw() {
    this.drawResults();
    this.drawInspector();
  }

  drawResults() {
    const { reply, sentences } = this;
    this.rows = sentences.slice(0, this.shown).map((_, row) => fill(h("div"), this.sentence(row)));
    if (!reply || !sentences.length) {
      fill(this.results, empty("Nothing tagged yet", "Each word will show its tag here."));
      return;
    }
    const words = sentences.flatMap((sentence) => sentence.words);
    const doubts = words.filter(isDoubtful).length;
    const more = () => {
      this.shown += SENTENCES_AT_ONCE;
      this.draw();
    };
    fill(
      this.results,
      // The first warning is of foreign sentences, if there are any, and each of those says so.
      reply.warnings
        ?.slice(Number(sentences.some(({ foreign }) => foreign)))
        .map((warning) => h("p.caution", warning)),
      this.rows,
      sentences.length > this.shown && button("Show more sentences", more),
      h(
        "p.hint.foot",
        { role: "status" },
        `${count(words.length, "word")}, ${doubts} doubtful (marked ?) · version ${reply.version}`,
      ),
    );
  }

  /** @param {number} row */
  sentence(row) {
    const { words, foreign } = this.sentences[row];
    /** @param {number} index */
    const isChosen = (index) => row === this.chosen?.row && index === this.chosen.index;
    /**
     * @param {Api.Word} word
     * @param {number} index
     */
    const look = (word, index) => ({
      tag: this.given.of(row, index, "tag") ?? word.tag,
      lemma: this.given.of(row, index, "lemma") ?? word.lemma,
      entity: this.marksEntities ? word.entity : null,
      arc: arcOf(word, words),
      doubtful: isDoubtful(word),
      changed: Boolean(this.given.of(row, index, "tag")),
      selected: isChosen(index),
    });
    const view = sentenceView(words, look, (index) => this.choose(row, index));
    if (words[0].deprel) {
      addArcs(view, words, (at) => ({ selected: isChosen(at), unsure: hasDoubtfulArc(words[at]) }));
    }
    return [view, foreign && h("p.caution.foreign", FOREIGN)];
  }

  /**
   * @param {number} row
   * @param {number} index
   */
  choose(row, index) {
    const before = this.chosen?.row ?? row;
    this.chosen = { row, index };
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
    const { row, index } = defined(this.chosen);
    const mayLabel = session.may("annotate");
    /** @param {string} tag */
    const onChoose = (tag) => this.correct("tag", tag);
    const lemma = this.given.of(row, index, "lemma");
    const current = this.given.of(row, index, "tag") ?? word.tag;
    this.editor = h(
      "div.stack.tight",
      choiceList(candidatesOf(word), { current, onChoose: mayLabel ? onChoose : null }),
      takesLemmas(this.tagSet) &&
        lemmaLine({
          value: lemma ?? word.lemma,
          isGuess: !lemma,
          confidence: word.lemma_confidence,
          onEdit: mayLabel && (() => this.editLemma()),
        }),
      mayLabel &&
        h(
          "div.row.spread",
          h("p.hint", "A correction adds this sentence to the corpus, with that one label."),
          keyButton("Another tag…", KEYS.picker, () => this.edit()),
        ),
    );
    const { words } = this.sentences[row];
    const { marksEntities } = this;
    const finder = evidenceFinder(this.page, words, this.reply?.version);
    const evidence = () => finder(index, word.tag, (own) => layerEvidence(own, marksEntities));
    fill(
      this.inspector,
      h("div.row", h("h2.headword", corpusText(word.form)), !word.known && badge("new word")),
      this.editor,
      layerLines(word, this.sentences[row], marksEntities),
      h("h3", "Nearest training examples"),
      allowed("annotate", "Seeing them, or correcting a tag,", evidence),
    );
  }

  /** @param {string} [letters] */
  edit(letters) {
    openPicker(this.editor, {
      tagSet: this.tagSet,
      hints: candidatesOf(defined(this.word)).map(({ tag }) => tag),
      letters,
      onPick: (tag, isNew) => this.correct("tag", tag, isNew),
      onCancel: () => this.closeEditor(),
    });
  }

  editLemma() {
    const { lemma, form } = defined(this.word);
    openLemmaEditor(this.editor, lemma ?? form, {
      onSave: (lemma) => this.correct("lemma", lemma),
      onCancel: () => this.closeEditor(),
    });
  }

  closeEditor() {
    this.drawInspector();
    focus(find(this.results, ".selected") ?? this.results);
  }

  /**
   * Save a tag or a lemma. A repeat is ignored: it would be a second change, which Undo would miss.
   * @param {Api.Field} field
   * @param {string} value
   * @param {boolean} [isNew]
   */
  async correct(field, value, isNew = false) {
    const { row, index } = defined(this.chosen);
    if (this.isSaving) return;
    if (this.given.of(row, index, field) === value) return this.closeEditor();
    this.isSaving = true;
    const saving = this.given.save(this.sentences[row], { row, index }, field, value, isNew);
    const isSaved = await saving.catch(complain);
    if (isSaved && isNew) this.tagSet.add(value);
    this.isSaving = false;
    this.drawResults();
    this.closeEditor();
    if (isSaved) await this.showLearned().catch(complain);
  }

  /** Wait for a newer version, which includes the correction, and tag the text again. */
  async showLearned() {
    const before = defined(this.reply);
    for (let poll = 0; poll < LEARNING_POLLS && (await this.page.stays(300)); poll += 1) {
      if ((await this.page.get("aliases")).aliases.live !== before.version) break;
    }
    const { text } = this;
    const reply = await this.tagged();
    const shown = defined(this.reply);
    if (text !== this.text || shown.version >= reply.version) return;
    const hadFocus = this.results.contains(document.activeElement);
    // A refit may tokenize the text differently.
    /** @param {Api.Tagged} tagged */
    const shape = ({ sentences }) => sentences.map(({ words }) => words.length).join();
    if (shape(reply) !== shape(shown)) {
      this.chosen = null;
      this.given = this.newCorrections();
    }
    this.reply = reply;
    this.drawResults();
    if (!this.isEditing || !this.chosen) this.drawInspector();
    if (hadFocus) focus(find(this.results, ".selected") ?? this.results);
  }

  /** @param {string} key */
  actionFor(key) {
    if (!this.mayEdit) return null;
    const candidate = itemForDigit(candidatesOf(defined(this.word)), key);
    if (candidate) return () => this.correct("tag", candidate.tag);
    if (key === KEYS.picker) return () => this.edit();
    if (key === KEYS.lemma && takesLemmas(this.tagSet)) return () => this.editLemma();
    return null;
  }
}
