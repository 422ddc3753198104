// A word in its context, with the spelling and spacing of the original text.

import { h } from "../lib/dom.js";
import { corpusText } from "./text.js";

const CONTEXT_WORDS = 7;
const NOISE = /<[^<>]+>|&#?\w+;|[-\u2010\u2011\u2212\u00ad¬][ \t]*[\n\r\x85\u2028]/;

/**
 * The text before, of and after the words `first` to `last`, cut to a few words each side.
 * @param {string} given
 * @param {string[]} forms
 * @param {number} first
 * @param {number} [last]
 */
export function around(given, forms, first, last = first) {
  const text = readable(given, forms);
  const spans = locate(text, forms);
  const [from, to] = [first - CONTEXT_WORDS, last + CONTEXT_WORDS];
  const [start, end] = [spans[first][0], spans[last][1]];
  return [
    from > 0 ? `… ${text.slice(spans[from][0], start)}` : text.slice(0, start),
    text.slice(start, end),
    to < forms.length - 1 ? `${text.slice(end, spans[to][1])} …` : text.slice(end),
  ];
}

/**
 * A word of a training sentence, marked. If the example is an arc, its head is underlined.
 * @param {Api.Example} example
 */
export function inContext({ words, index, head, text: given }) {
  const text = readable(given, words);
  const other = head ? head - 1 : index;
  const [first, last] = [Math.min(index, other), Math.max(index, other)];
  const [before, whole, after] = around(text, words, first, last);
  const spans = locate(text, words);
  if (spans[first][0] === spans[last][0]) return corpusText(before, h("mark", whole), after);
  /** @param {number} at */
  const end = (at) => h(at === index ? "mark" : "u", text.slice(...spans[at]));
  const between = text.slice(spans[first][1], spans[last][0]);
  return corpusText(before, end(first), between, end(last), after);
}

/**
 * A text with leftover HTML, or with a word broken at a line's end, does not spell its words.
 * @param {string | null | undefined} text
 * @param {string[]} forms
 */
function readable(text, forms) {
  const isCleaned = text && NOISE.test(text) && text.replace(/\s/g, "") !== forms.join("");
  return text && !isCleaned ? text : forms.join(" ");
}

/**
 * Each word's [start, end] in the text. The words of a multiword token, such as di and la in della,
 * share the token's span.
 * @param {string} text
 * @param {string[]} forms
 */
function locate(text, forms) {
  /** @type {[number, number][]} */
  const spans = [];
  /**
   * @param {RegExp} pattern
   * @param {number} at
   */
  const endOf = (pattern, at) => {
    pattern.lastIndex = at;
    return at + (pattern.exec(text)?.[0].length ?? 0);
  };
  for (let end = 0; spans.length < forms.length;) {
    const start = endOf(/\s+/y, end);
    const isSpelled = text.startsWith(forms[spans.length], start);
    end = isSpelled ? start + forms[spans.length].length : endOf(/[\p{L}\p{M}]+|./uy, start);
    spans.push([start, end]);
    const next = endOf(/\s+/y, end);
    while (!isSpelled && spans.length < forms.length && !text.startsWith(forms[spans.length], next))
      spans.push([start, end]);
  }
  return spans;
}
