// The likeliest tags of a word.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { BLANK } from "../tags/labels.js";
import { DIGITS } from "../tags/tag-set.js";
import { tagView } from "./text.js";

/**
 * @typedef {object} Choice
 * @property {string} tag
 * @property {number} [confidence]
 * @property {Content} [label] Shown instead of the tag.
 * @property {string | null} [key] The digit that chooses it; by default its place in the list.
 * @property {Content} [note]
 */

/**
 * A tagged word's own tag and its runners-up.
 * @param {Api.Word} word
 * @returns {Choice[]}
 */
export const candidatesOf = (word) =>
  word.tag === BLANK
    ? []
    : [{ tag: word.tag, confidence: word.confidence }, ...(word.alternatives ?? [])];

/**
 * @param {Pick<Choice, "key">} choice
 * @param {number} index
 */
const keyAt = ({ key }, index) => (key === undefined && index < DIGITS ? `${index + 1}` : key);

/**
 * The choice that a key selects, if any.
 * @param {Choice[]} choices
 * @param {string} key
 */
export const choiceFor = (choices, key) => choices.find((one, index) => keyAt(one, index) === key);

/**
 * A numbered list of tags with their probabilities. Without `onChoose` it is read-only.
 * @param {Choice[]} choices
 * @param {object} options
 * @param {string} [options.current]
 * @param {((tag: string) => void) | null} [options.onChoose]
 * @param {boolean} [options.hasKeys] False where digits type names: see `TagSet.hasDigitKeys`.
 * @param {string} [options.name] What the list is, for screen readers.
 */
export function choiceList(choices, { current, onChoose, hasKeys = true, name = "Likely tags" }) {
  /**
   * @param {Choice} choice
   * @param {number} index
   */
  const item = ({ tag, confidence, note, label, ...choice }, index) => {
    const key = hasKeys ? keyAt(choice, index) : null;
    const rival = index > 0 ? choices[0].tag : null;
    const content = [
      onChoose && key && h("kbd", { "aria-hidden": true }, key),
      h("span.what", label ?? tagView(tag, rival), note && h("small", note)),
      confidence !== undefined && [
        h("span.meter", { "--share": confidence }),
        h("span.chance", chance(confidence)),
      ],
    ];
    const classes = { current: tag === current };
    if (!onChoose) return h("li", h("div.choice", { classes }, content));
    const attributes = {
      type: "button",
      "aria-current": tag === current,
      "aria-keyshortcuts": key,
      "data-focus": `${name} ${index}`,
      onclick: () => onChoose(tag),
    };
    return h("li", h("button.choice", { ...attributes, classes }, content));
  };
  return h("ol.choices", { "aria-label": name }, choices.map(item));
}
