// Try: tag any text, see why, and correct it on the spot.

import { fill, focus, h } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { digitOf, shortcuts } from "./lib/keys.js";
import { session } from "./lib/session.js";
import { candidatesOf, choiceList, neighbourFinder } from "./parts/choices.js";
import { button, form, keyButton, linkButton, submit } from "./parts/controls.js";
import { complain, notify } from "./parts/notices.js";
import { isDoubtful, sentenceView } from "./parts/sentence.js";
import { allowed, badge, empty } from "./parts/states.js";
import { corpusText, inCorpusLanguage } from "./parts/text.js";
import { openPicker } from "./tags/picker.js";
import { TagSet } from "./tags/tag-set.js";

const GREEK_EXAMPLE =
  "Η γειτόνισσα πότισε τα λουλούδια στην αυλή. Αύριο θα ταξιδέψουμε με το πρωινό πλοίο.";
const SENTENCES_AT_ONCE = 50;
const LEARNING_POLLS = 60;
/** Each model's text, kept while the person looks at other views. */
const drafts = new Map();

export function tryView(page) {
  if (page.model.live !== null) return new Trial(page).element;
  return empty(
    "This model cannot tag yet",
    "It needs a few labels first. Add a labelled file and train, or add plain text and annotate.",
    session.may("admin") && linkButton("Add files", page.link("model/data"), "primary"),
    session.may("annotate") && linkButton("Annotate", page.link("annotate")),
  );
}

function firstDoubt({ sentences }) {
  const indices = sentences.slice(0, SENTENCES_AT_ONCE).map((s) => s.words.findIndex(isDoubtful));
  const row = indices.findIndex((index) => index >= 0);
  return row < 0 ? null : { row, index: indices[row] };
}

class Trial {
  text = "";
  reply = null;
  /** The chosen word, as `{row, index}`. */
  chosen = null;
  shown = SENTENCES_AT_ONCE;
  corrected = new Set();
  results = h("section.card.stack.results", { "aria-label": "Tagged text" });
  inspector = h("aside.card.stack.inspector", { "aria-label": "The chosen word" });

  constructor(page) {
    this.page = page;
    const example = /^el\b/i.test(page.model.language) ? GREEK_EXAMPLE : "";
    const area = h("textarea.corpus", {
      ...inCorpusLanguage(),
      name: "text",
      rows: 3,
      required: true,
      placeholder: "Paste or type some text",
      "aria-label": "Text to tag",
      oninput: () => drafts.set(page.model.name, area.value),
      onkeydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) entry.requestSubmit();
      },
    });
    area.value = drafts.get(page.model.name) ?? example;
    const tip = h("span.hint.keys", h("kbd", "Ctrl"), " + ", h("kbd", "Enter"));
    const entry = form(({ text }) => this.start(text), area, h("div.row", submit("Tag"), tip));
    this.element = h("div.split", h("div.stack", entry, this.results), this.inspector);
    this.draw();
    if (area.value) this.start(area.value).catch(complain);
    shortcuts(page.signal, (key) => this.onKey(key));
  }

  async start(text) {
    this.text = text;
    const reply = await this.tagged();
    if (text !== this.text) return;
    Object.assign(this, { reply, chosen: firstDoubt(reply), shown: SENTENCES_AT_ONCE });
    this.corrected.clear();
    this.draw();
  }

  tagged() {
    return this.page.tag({ text: this.text, alternatives: 3 });
  }

  get word() {
    return this.chosen && this.reply.sentences[this.chosen.row].words[this.chosen.index];
  }

  get isPicking() {
    return this.inspector.querySelector(".picker") !== null;
  }

  draw() {
    this.drawResults();
    this.drawInspector();
  }

  drawResults() {
    const sentences = this.reply?.sentences ?? [];
    this.rows = sentences.slice(0, this.shown).map((_, row) => fill(h("div"), this.sentence(row)));
    if (!sentences.length) {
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
      this.rows,
      sentences.length > this.shown && button("Show more sentences", more),
      h(
        "p.hint.foot",
        { role: "status" },
        `${count(words.length, "word")}, ${doubts} doubtful (marked ?) · version ${this.reply.version}`,
      ),
    );
  }

  sentence(row) {
    const look = (word, index) => ({
      tag: word.tag,
      doubtful: isDoubtful(word),
      changed: this.corrected.has(`${row} ${index}`),
      selected: row === this.chosen?.row && index === this.chosen.index,
    });
    return sentenceView(this.reply.sentences[row].words, look, (i) => this.choose(row, i));
  }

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
    const { words } = this.reply.sentences[this.chosen.row];
    const mayLabel = session.may("annotate");
    const onChoose = mayLabel ? (tag) => this.correct(tag).catch(complain) : null;
    this.editor = h(
      "div.stack.tight",
      choiceList(candidatesOf(word), { current: word.tag, onChoose }),
      mayLabel && [
        h(
          "div.row",
          keyButton("Another tag…", "E", () => this.edit()),
        ),
        h("p.hint", "Choosing a tag adds this sentence to the corpus, with that one label."),
      ],
    );
    fill(
      this.inspector,
      h("div.row", h("h2.lemma", corpusText(word.form)), !word.known && badge("new word")),
      this.editor,
      h("h3", "Nearest training examples"),
      allowed("annotate", "Seeing them, or correcting a tag,", () =>
        neighbourFinder(this.page, words)(this.chosen.index, word.tag),
      ),
    );
  }

  async edit() {
    const tagSet = await TagSet.of(this.page);
    openPicker(this.editor, {
      tagSet,
      hints: candidatesOf(this.word).map(({ tag }) => tag),
      onPick: (tag, isNew) => this.correct(tag, isNew).catch(complain),
      onCancel: () => {
        this.drawInspector();
        this.focusChosen();
      },
    });
  }

  focusChosen() {
    focus(this.results.querySelector(".selected") ?? this.results);
  }

  async correct(tag, isNew = false) {
    const { row, index } = this.chosen;
    const { text, words } = this.reply.sentences[row];
    const { change } = await this.page.record("corpus/sentences", {
      text,
      words: words.map(({ form }) => form),
      tags: words.map((_, other) => (other === index ? tag : null)),
      new_tags: isNew,
    });
    const undo = async () => {
      await this.page.undo(change);
      this.corrected.delete(`${row} ${index}`);
      this.showLearned().catch(complain);
    };
    this.corrected.add(`${row} ${index}`);
    notify(["Saved the label of ", corpusText(words[index].form), "."], undo);
    this.drawInspector();
    this.focusChosen();
    await this.showLearned();
  }

  /** Tag again, once a newer version has taken the change in. */
  async showLearned() {
    const before = this.reply;
    for (let poll = 0; poll < LEARNING_POLLS && (await this.page.stays(300)); poll += 1) {
      if ((await this.page.get("aliases")).aliases.live !== before.version) break;
    }
    const reply = await this.tagged();
    if (this.reply !== before && this.reply.version >= reply.version) return;
    const hadFocus = this.results.contains(document.activeElement);
    // A refit may cut the text into other words.
    const shape = ({ sentences }) => sentences.map(({ words }) => words.length).join();
    if (shape(reply) !== shape(this.reply)) this.chosen = null;
    this.reply = reply;
    this.drawResults();
    if (!this.isPicking || !this.chosen) this.drawInspector();
    if (hadFocus) this.focusChosen();
  }

  onKey(key) {
    if (!this.word || !session.may("annotate") || this.isPicking) return false;
    const candidate = candidatesOf(this.word)[digitOf(key) - 1];
    if (candidate) this.correct(candidate.tag).catch(complain);
    else if (key === "e") this.edit().catch(complain);
    else return false;
    return true;
  }
}
