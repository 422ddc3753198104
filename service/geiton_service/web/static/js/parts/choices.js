// The likeliest tags of a word.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { BLANK } from "../tags/labels.js";
import { tagView } from "./text.js";

/**
 * @typedef {object} Choice
 * @property {string} tag
 * @property {number} [confidence]
 * @property {string} [label] Shown instead of the tag.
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
 * A numbered list of tags with their probabilities. Without `onChoose` it is read-only.
 * @param {Choice[]} choices
 * @param {object} options
 * @param {string} [options.current]
 * @param {((tag: string) => void) | null} [options.onChoose]
 * @param {boolean} [options.hasKeys] False where digits type names: see `TagSet.hasDigitKeys`.
 */
export function choiceList(choices, { current, onChoose, hasKeys = true }) {
  /**
   * @param {Choice} choice
   * @param {number} index
   */
  const item = ({ tag, confidence, note, label }, index) => {
    const rival = index > 0 ? choices[0].tag : null;
    const content = [
      onChoose && hasKeys && h("kbd", { "aria-hidden": true }, String(index + 1)),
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
      "aria-keyshortcuts": hasKeys ? index + 1 : null,
      "data-focus": `choice ${index}`,
      onclick: () => onChoose(tag),
    };
    return h("li", h("button.choice", { ...attributes, classes }, content));
  };
  return h("ol.choices", { "aria-label": "Likely tags" }, choices.map(item));
}
