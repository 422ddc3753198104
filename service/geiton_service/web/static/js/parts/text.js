// Corpus text and tags on the screen.

import { h } from "../lib/dom.js";
import { BLANK, parse } from "../tags/labels.js";

const CONTEXT_WORDS = 7;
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

/** A word of a training sentence, marked amid its nearest words. */
export function inContext({ words, index }) {
  const first = Math.max(index - CONTEXT_WORDS, 0);
  const end = index + 1 + CONTEXT_WORDS;
  const spaced = (form) => (/^[.,;:!?·»)\]…]+$/.test(form) ? form : ` ${form}`);
  return corpusText(
    first > 0 && "…",
    words.slice(first, index).map(spaced).join(""),
    " ",
    h("mark", words[index]),
    words
      .slice(index + 1, end)
      .map(spaced)
      .join(""),
    end < words.length && " …",
  );
}

/** Training examples, each saying in words whether it has the tag `against`. */
export function examples(list, against) {
  const verdict = (agrees) =>
    h("span.verdict", { classes: { agrees } }, agrees ? "✓ agrees" : "≠ differs");
  const item = (example) =>
    h(
      "li",
      h("p", inContext(example)),
      h(
        "p.under",
        tagView(example.tag, example.predicted ?? against),
        example.predicted && h("span.hint", "was tagged ", tagView(example.predicted, example.tag)),
        against && verdict(example.tag === against),
      ),
    );
  return h("ul.examples", list.map(item));
}
