// The search form. Its terms are kept in the URL.

import { h } from "../lib/dom.js";
import { checkbox, field, form, input, select, submit } from "../parts/controls.js";
import { takesLemmas } from "../parts/lemma.js";
import { empty } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

const NAMES = ["form", "lemma", "tag", "exact", "state", "role", "document"];
const STATES = { "": "Any", labelled: "Labelled", unlabelled: "Unlabelled" };
const ROLES = { "": "Any", train: "Training", dev: "Dev", test: "Test" };

/**
 * @param {(name: string) => string | null | undefined} valueOf
 * @returns {FormValues}
 */
const given = (valueOf) =>
  Object.fromEntries(NAMES.map((name) => [name, valueOf(name)?.trim()]).filter(([, text]) => text));

/** @param {Page} page */
export const termsOf = (page) => given((name) => page.query.get(name));

export const noMatch = () =>
  empty("No sentence matches", "Try fewer terms, or * for any letters, as in *ing.");

/**
 * `view` is the route that shows the form. `onSearch` is called once the URL has the new terms.
 * @param {Page} page
 * @param {string} view
 * @param {Action} onSearch
 */
export function searchForm(page, view, onSearch) {
  const terms = termsOf(page);
  /** @param {string} name */
  const text = (name) => input(name, { ...inCorpusLanguage(), value: terms[name], maxlength: 200 });

  /** @param {FormValues} values */
  function search(values) {
    page.query = new URLSearchParams(given((name) => values[name]));
    history.replaceState(null, "", page.link(view, page.query));
    return onSearch();
  }

  const fields = [
    h(
      "div.fields",
      field("Word", text("form"), "Or a phrase. Any case or accents; * for any letters"),
      takesLemmas(page.model) && field("Lemma", text("lemma")),
      field("Tag", input("tag", { value: terms.tag }), "Or parts of one, as NOUN|Case=Gen"),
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
  return h("div", { role: "search" }, form(search, fields));
}
