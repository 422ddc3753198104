// Review: find sentences by a word, a phrase, a lemma or a tag.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { linkButton } from "../parts/controls.js";
import { Pager } from "../parts/paging.js";
import { empty, loaded } from "../parts/states.js";
import { noMatch, searchForm, termsOf } from "./search-form.js";
import { sentenceEditor } from "./sentence-editor.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export function searchView(page) {
  const pager = new Pager(20);
  const results = loaded(async (reload) => {
    const terms = termsOf(page);
    const found = await page.get("corpus/sentences", { ...terms, ...pager.query });
    const { sentences, total, total_is_exact: isExact } = found;
    if (!sentences.length && !pager.offset && found.next === null) {
      return Object.keys(terms).length
        ? noMatch()
        : empty("The corpus is empty", "Sentences appear here once a file has been added.");
    }
    const range = `${pager.offset + 1}–${pager.offset + sentences.length}`;
    const all = `${isExact === false ? "about " : ""}${count(total, "sentence")}`;
    return [
      h(
        "div.row.spread",
        h("p.hint", { role: "status" }, `${range} of ${all}. Choose a word to mend it.`),
        sentences.some(({ matches }) => matches?.length) &&
          linkButton("Open as a concordance", page.link("review/concordance", terms), "small"),
      ),
      h(
        "ul.card.items",
        sentences.map((sentence) => sentenceEditor(page, sentence, reload)),
      ),
      pager.buttons(found.next, reload),
    ];
  });
  const search = () => {
    pager.rewind();
    return results.reload();
  };
  return h("div.stack", searchForm(page, "review/search", search), results);
}
