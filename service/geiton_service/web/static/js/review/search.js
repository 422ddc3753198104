// Review: find sentences by a word or a tag.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, field, form, input, select, submit } from "../parts/controls.js";
import { empty, loaded } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";
import { sentenceEditor } from "./sentence-editor.js";

const PAGE_SIZE = 20;
const STATES = { "": "Any", labelled: "Labelled", unlabelled: "Unlabelled" };
const ROLES = { "": "Any", train: "Training", dev: "Dev", test: "Test" };

export function searchView(page) {
  const names = ["form", "tag", "state", "role"];
  let terms = Object.fromEntries(names.map((name) => [name, page.query.get(name) ?? ""]));
  let cursor = 0;

  const results = loaded(async (reload) => {
    const found = await page.get("corpus/sentences", { ...terms, cursor, limit: PAGE_SIZE });
    if (!found.total) {
      return Object.values(terms).some(Boolean)
        ? empty("No sentence matches", "Try fewer terms, or * for any letters, as in *ing.")
        : empty("The corpus is empty", "Sentences appear here once a file has been added.");
    }
    const turn = async (to) => {
      cursor = to;
      await reload();
      results.scrollIntoView();
    };
    const range = `${cursor + 1}–${cursor + found.sentences.length}`;
    return [
      h(
        "p.hint",
        { role: "status" },
        `${range} of ${count(found.total, "sentence")}. Choose a word to mend it.`,
      ),
      h(
        "ul.card.items",
        found.sentences.map((sentence) => sentenceEditor(page, sentence, reload)),
      ),
      h(
        "div.row",
        cursor > 0 && button("Previous", () => turn(cursor - PAGE_SIZE)),
        found.next !== null && button("Next", () => turn(found.next)),
      ),
    ];
  });

  function search(values) {
    terms = Object.fromEntries(names.map((name) => [name, values[name].trim()]));
    cursor = 0;
    const given = Object.entries(terms).filter(([, value]) => value);
    history.replaceState(null, "", page.link("review/search", given.length ? given : null));
    return results.reload();
  }

  const word = input("form", { ...inCorpusLanguage(), value: terms.form, maxlength: 200 });
  const fields = h(
    "div.fields",
    field("Word", word, "Any case or accents; * for any letters"),
    field("Tag", input("tag", { value: terms.tag }), "Or parts of one, as NOUN|Case=Gen"),
    field("State", select("state", STATES, terms.state)),
    field("Role", select("role", ROLES, terms.role)),
    submit("Search"),
  );
  return h("div.stack", h("div", { role: "search" }, form(search, fields)), results);
}
