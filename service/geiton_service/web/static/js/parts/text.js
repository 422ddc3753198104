// Corpus text and tags on the screen.

import { h } from "../lib/dom.js";
import { BLANK, parse } from "../tags/labels.js";

let language = "";

/** @param {string | null} code */
export function setCorpusLanguage(code) {
  language = code?.replaceAll("_", "-") ?? "";
}

/** Attributes for anything that holds corpus text. */
export const inCorpusLanguage = () => ({ lang: language, dir: "auto" });

/** @param {...Content} text */
export const corpusText = (...text) => h("span.corpus", inCorpusLanguage(), text);

/**
 * A tag with its features. Those that differ from `rival` are highlighted.
 * @param {string | null} tag
 * @param {string | null} [rival]
 */
export function tagView(tag, rival) {
  if (!tag || tag === BLANK) return h("span.tag", h("i", "no label"));
  const { head, features, open } = parse(tag);
  const other = rival && rival !== BLANK ? parse(rival) : null;
  /**
   * @param {string} name
   * @param {string} value
   */
  const differs = (name, value) => other?.head === head && other.features.get(name) !== value;
  /** @param {[string, string]} pair */
  const feature = ([name, value]) => [
    " ",
    h("span.pair", { classes: { differs: differs(name, value) } }, h("span", `${name}=`), value),
  ];
  return h(
    "span.tag",
    { dir: "ltr" },
    h("b", head === BLANK ? "?" : head),
    [...features].map(feature),
    open && [" ", h("i", "features to come")],
  );
}
