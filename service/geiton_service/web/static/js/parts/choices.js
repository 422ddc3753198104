// The likeliest tags of a word.

import { h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { BLANK } from "../tags/labels.js";
import { tagView } from "./text.js";

/** A tagged word's own tag and its runners-up. */
export const candidatesOf = (word) =>
  word.tag === BLANK
    ? []
    : [{ tag: word.tag, confidence: word.confidence }, ...(word.alternatives ?? [])];

/** Numbered tags with their chances. Without `onChoose` they are only shown. */
export function choiceList(choices, { current, onChoose }) {
  const item = ({ tag, confidence, note, label }, index) => {
    const rival = index > 0 ? choices[0].tag : null;
    const content = [
      onChoose && h("kbd", { "aria-hidden": true }, index + 1),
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
      "aria-keyshortcuts": index + 1,
      "data-focus": `choice ${index}`,
      onclick: () => onChoose(tag),
    };
    return h("li", h("button.choice", { ...attributes, classes }, content));
  };
  return h("ol.choices", { "aria-label": "Likely tags" }, choices.map(item));
}
