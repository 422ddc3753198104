// Review: find sentences by a word, a phrase, a lemma or a tag.

import { inLayer } from "../documents/details.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { linkButton } from "../parts/controls.js";
import { SentencePager } from "../parts/paging.js";
import { empty, loaded } from "../parts/states.js";
import { TagSet } from "../tags/tag-set.js";
import { noMatch, searchForm, termsOf } from "./search-form.js";
import { SentenceEditor } from "./sentence-editor.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export const searchView = async (page) =>
  new Search(page, await TagSet.of(page, page.layer.name)).element;

class Search {
  /**
   * The sentences that this page has shown or made. They stay, though a mend makes them no hits.
   * @type {Set<string>}
   */
  ids = new Set();
  /** @type {Map<string, SentenceEditor>} */
  editors = new Map();
  list = h("ul.card.items");
  /** @type {Api.SentenceList | null} The page as it was first read. */
  first = null;

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   */
  constructor(page, tagSet) {
    this.page = page;
    this.tagSet = tagSet;
    this.pager = new SentencePager(page, 20, () => termsOf(page));
    this.results = loaded(() => this.load());
    this.element = h("div.stack", searchForm(page, this.results.reload), this.results);
    page.corpus.watch(() => this.reread());
  }

  async load() {
    const found = (this.first = await this.pager.read());
    const { sentences, offset, total, total_is_exact: isExact } = found;
    const terms = termsOf(this.page);
    this.ids.clear();
    this.editors.clear();
    this.show(sentences);
    if (!sentences.length) {
      return Object.keys(terms).length
        ? noMatch()
        : empty("The corpus is empty", "Sentences appear here once a file has been added.");
    }
    const range = `${number(offset + 1)}–${number(offset + sentences.length)}`;
    const all = `${isExact ? "" : "at least "}${count(total, "sentence")}`;
    const concordance = this.page.link("review/concordance", { ...terms, ...inLayer(this.page) });
    return [
      h(
        "div.row.spread",
        h("p.hint", { role: "status" }, `${range} of ${all}. Choose a word to mend it.`),
        found.total_matches > 0 && linkButton("Open as a concordance", concordance, "small"),
      ),
      this.list,
      h("div.row", this.pager.buttons(found, this.results.reload)),
    ];
  }

  async reread() {
    const { first } = this;
    const sentences = await this.page.corpus.lookUp([...this.ids]);
    if (first !== this.first) return;
    if (!sentences.length) return this.results.reload();
    this.show(sentences.sort((a, b) => (a.place < b.place ? -1 : 1)));
  }

  /** @param {Api.CorpusSentence[]} sentences */
  show(sentences) {
    /** @param {string[]} made */
    const onChange = (made) => made.forEach((id) => this.ids.add(id));
    const elements = sentences.map((sentence) => {
      const known = this.editors.get(sentence.id);
      known?.show(sentence);
      const editor =
        known ?? new SentenceEditor(this.page, this.tagSet, sentence, { onChange, hasLink: true });
      this.ids.add(sentence.id);
      this.editors.set(sentence.id, editor);
      return editor.element;
    });
    const shown = [...this.list.children];
    const isSame = shown.length === elements.length && shown.every((e, at) => e === elements[at]);
    if (!isSame) fill(this.list, elements);
  }
}
