// A file of patterns on its way in: telling it from a text, its options, and what came of it.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { checkbox, field, input, linkButton, select } from "../parts/controls.js";
import { badge, cautions } from "../parts/states.js";
import { corpusText } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

/** @typedef {Api.Schemas["PatternChange"]} Change */

const HEAD_BYTES = 32_000;
const LABELS_NAMED = 12;
const LONGEST_NAME = 6;
/** Running text with this many words would have had punctuation. */
const MANY_ROWS = 25;
const CORPUS_HEADING = /^"?(text|sentence|word|token|form)s?"?$/i;

/**
 * Whether a file starts like patterns. It only chooses the first preview, which people may change.
 * @param {File} file
 */
export async function looksLikePatterns(file) {
  const head = decoded(new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer())).trim();
  if (head.includes("\0")) return false; // A workbook, or packed.
  if (/^[[{]/.test(head)) {
    const record = firstRecord(head.replace(/^\[/, ""));
    return "label" in record && ("pattern" in record || "regex" in record) && !("text" in record);
  }
  const lines = head.split(/\r\n?|\n/).slice(0, file.size > HEAD_BYTES ? -1 : undefined);
  return isList(lines.map((line) => line.trim()));
}

/**
 * Any encoding of single bytes keeps the rows apart, which is all that matters here.
 * @param {Uint8Array} bytes
 */
function decoded(bytes) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]];
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: true });
  } catch {
    return new TextDecoder("windows-1253").decode(bytes);
  }
}

/**
 * @param {string} json
 * @returns {object}
 */
function firstRecord(json) {
  for (const { index } of [...json.matchAll(/}/g)].slice(0, 100)) {
    try {
      return JSON.parse(json.slice(0, index + 1));
    } catch {
      // That brace closes something inside the record.
    }
  }
  return {};
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => unknown} test
 */
const mostly = (items, test) => items.filter(test).length >= 0.8 * items.length;

/**
 * Names alone or beside their labels, as opposed to the words of sentences beside their tags.
 * @param {string[]} lines
 */
function isList(lines) {
  const filled = lines.filter((line) => /[^\s,;]/.test(line));
  const separator = ["\t", ";", ","].find((one) => mostly(filled, (line) => line.includes(one)));
  const rows = filled.map((line) => (separator ? line.split(separator) : [line]));
  const pairs = rows.filter((cells) => cells.length === 2);
  if (rows.length < 2 || rows[0].some((cell) => CORPUS_HEADING.test(cell))) return false;
  if (!separator) {
    const isPlain = rows.length > 4 && !filled.some((line) => /[\t<=]| (O|[BI]-\S+)$/.test(line));
    return isPlain && mostly(filled, isName) && areDistinct(filled);
  }
  if (pairs.length < 0.8 * rows.length) return false;
  const [first, second] = [0, 1].map((at) => pairs.map((cells) => cells[at].trim()));
  const isLong = rows.length >= MANY_ROWS && filled.length > 0.98 * lines.length;
  /**
   * @param {string[]} phrases
   * @param {string[]} labels
   */
  const fits = (phrases, labels) =>
    areLabels(labels) &&
    areDistinct(phrases) &&
    !phrases.some((phrase) => /^\p{P}+$/u.test(phrase)) &&
    mostly(phrases.slice(1), isLong ? isShort : isName);
  return fits(first, second) || fits(second, first);
}

/** @param {string} phrase */
const isShort = (phrase) => phrase.split(" ").length <= LONGEST_NAME && !/[.!?;,]$/.test(phrase);

/** @param {string} phrase */
const isName = (phrase) => isShort(phrase) && !/^\p{Ll}/u.test(phrase);

/** @param {string[]} phrases */
const areDistinct = (phrases) => new Set(phrases).size >= 0.8 * phrases.length;

/** @param {string[]} cells The first may be a heading. */
function areLabels([, ...cells]) {
  if (cells.some((cell) => /^(O|[BI]-.*|.*\s.*)$/.test(cell))) return false;
  return (
    cells.every((cell) => /^"?[A-Z][A-Z_\d]+"?$/.test(cell)) ||
    new Set(cells).size * 3 <= cells.length
  );
}

export const patternFields = () => [
  field("Earlier patterns", select("add", { true: "Keep them", "": "Replace them" })),
  field("Label, if it has none", input("label", { placeholder: "LOC" })),
  checkbox("follow_lemmas", "Match other forms of the words"),
];

/** @param {Api.Schemas["PatternText"]} pattern */
export const patternView = ({ text, is_regex }) =>
  is_regex ? [h("code", { dir: "ltr" }, text), " ", badge("expression")] : corpusText(text);

/** @param {Record<string, number>} labels */
export function labelCounts(labels) {
  const sorted = Object.entries(labels).sort(([, a], [, b]) => b - a);
  const named = sorted.slice(0, LABELS_NAMED).map(([label, size]) => `${number(size)} ${label}`);
  return named.join(", ") + (sorted.length > named.length ? ", and more" : "");
}

/**
 * @param {Page} page
 * @param {Change} change
 */
const totals = (page, { layer, count: size, labels }) =>
  `${count(size, "pattern")} for ${page.layerNamed(layer).title}: ${labelCounts(labels)}.`;

/**
 * @param {Page} page
 * @param {Change} change
 */
export function patternPreview(page, change) {
  const { replaced, sample = [], warnings = [] } = change;
  /** @param {Api.Schemas["PatternText"]} one */
  const item = (one) => h("span", patternView(one), " ", badge(one.label, "accent"));
  return [
    h(
      "p",
      { role: "status" },
      h("b", "Not added yet. "),
      `It reads as patterns. The model will then have ${totals(page, change)}`,
    ),
    cautions([replaced > 0 && `It replaces ${count(replaced, "earlier pattern")}.`, ...warnings]),
    h("div.panel.row.sample.spaced", sample.map(item)),
  ];
}

/**
 * @param {Page} page
 * @param {Change} change
 */
export const patternReport = (page, change) => [
  h("p", { role: "status" }, h("b", "Added. "), `The model has ${totals(page, change)}`),
  cautions([change.replaced > 0 && `It has replaced ${count(change.replaced, "pattern")}.`]),
  cautions(change.warnings ?? []),
  h(
    "div.row",
    linkButton("Try them on a text", page.link("try"), "small"),
    linkButton("See the patterns", page.link("model/patterns", { layer: change.layer }), "small"),
  ),
];
