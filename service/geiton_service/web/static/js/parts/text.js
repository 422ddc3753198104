// Corpus text and tags on the screen.

import { h } from "../lib/dom.js";
import { BLANK, parse } from "../tags/labels.js";

let language = "";

export function setCorpusLanguage(code) {
  language = code?.replaceAll("_", "-") ?? "";
}

/** Attributes for anything that holds corpus text. */
export const inCorpusLanguage = () => ({ lang: language, dir: "auto" });

export const corpusText = (...text) => h("span.corpus", inCorpusLanguage(), text);

/** A tag in full. Beside a `rival`, what differs from that one stands out. */
export function tagView(tag, rival) {
  if (!tag || tag === BLANK) return h("span.tag", h("i", "no label"));
  const { head, features, open } = parse(tag);
  const other = rival && rival !== BLANK ? parse(rival) : null;
  const differs = (name, value) => other?.head === head && other.features.get(name) !== value;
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
