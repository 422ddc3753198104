// The search form. Its terms are kept in the URL.

import { h } from "../lib/dom.js";
import { checkbox, field, form, input, select, submit } from "../parts/controls.js";
import { hasTags, layerChooser } from "../parts/layers.js";
import { takesLemmas } from "../parts/lemma.js";
import { empty } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

const NAMES = ["form", "lemma", "tag", "exact", "state", "role", "document"];
const STATES = { "": "Any", labelled: "Labelled", unlabelled: "Unlabelled" };
const TAG_HINTS = { tag: "Or parts of one, as NOUN|Case=Gen", span: "Or a type, as PERSON" };
const ROLES = { "": "Any", train: "Training", dev: "Dev", test: "Test" };

/**
 * @param {Page} page
 * @returns {FormValues}
 */
export const termsOf = ({ query }) =>
  Object.fromEntries(NAMES.map((name) => [name, query.get(name)?.trim()]).filter(([, is]) => is));

export const noMatch = () =>
  empty("No sentence matches", "Try fewer terms, or * for any letters, as in *ing.");

/**
 * `onSearch` is called once the URL has the new terms.
 * @param {Page} page
 * @param {Action} onSearch
 */
export function searchForm(page, onSearch) {
  const terms = termsOf(page);
  /** @param {string} name */
  const text = (name) => input(name, { ...inCorpusLanguage(), value: terms[name], maxlength: 200 });

  /** @param {FormValues} values */
  function search(values) {
    const typed = NAMES.map((name) => [name, values[name]?.trim()]);
    page.remember({ ...Object.fromEntries(typed), start: null });
    page.corpus.forgetGuesses();
    return onSearch();
  }

  const isSpan = page.layer.kind === "span";
  const fields = [
    h(
      "div.fields",
      field("Word", text("form"), "Or a phrase. Any case or accents; * for any letters"),
      takesLemmas(page.model) && field("Lemma", text("lemma")),
      field("Tag", input("tag", { value: terms.tag }), TAG_HINTS[isSpan ? "span" : "tag"]),
      submit("Search"),
    ),
    h(
      "details",
      { open: ["exact", "state", "role", "document"].some((name) => name in terms) },
      h("summary", "More terms"),
      h(
        "div.fields",
        field("State", select("state", STATES, terms.state)),
        field("Role", select("role", ROLES, terms.role)),
        field("Document", input("document", { value: terms.document })),
        checkbox("exact", "Exactly this tag, with no other feature", "exact" in terms),
      ),
    ),
  ];
  const layers = layerChooser(page, hasTags, ["tag", "exact", "start"]);
  return [layers, h("div", { role: "search" }, form(search, fields))];
}
