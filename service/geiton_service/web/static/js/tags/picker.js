// Chooses one tag among hundreds: first the part of speech, then the features that go with it.

import { fill, h } from "../lib/dom.js";
import { featureStep } from "./feature-step.js";
import { headStep } from "./head-step.js";
import { BLANK, headOnly, parse } from "./labels.js";
import { isMeant } from "./new-tag.js";

/** @import { TagSet } from "./tag-set.js" */

/**
 * Show the picker inside `place`.
 *
 * @param {HTMLElement} place
 * @param {object} options
 * @param {TagSet} options.tagSet
 * @param {(string | null)[]} options.hints Likely tags, best first.
 * @param {string} [options.letters] What the user has typed already.
 * @param {(tag: string, isNew: boolean) => void} options.onPick `isNew`: add it to the tag set.
 * @param {Action} [options.onCancel] Without it, the picker cannot be closed.
 */
export function openPicker(place, { tagSet, hints, letters, onPick, onCancel }) {
  const likely = hints.flatMap((tag) => (tag && tag !== BLANK ? [parse(tag)] : []));
  const element = h("div.picker", { role: "group", "aria-label": "Choose a tag" });

  /** @param {string} tag */
  async function pick(tag) {
    const isNew = !tagSet.allows(tag);
    if (!isNew || (await isMeant(tagSet, [tag]))) onPick(tag, isNew);
  }

  /** @param {{ element: HTMLElement, focus: () => void }} step */
  function show(step) {
    fill(element, step.element);
    step.focus();
  }

  /**
   * @param {string | undefined} current
   * @param {string} [letters]
   */
  function showHeads(current, letters) {
    show(headStep({ tagSet, current, letters, onHead: showFeatures, onTag: pick, onCancel }));
  }

  /**
   * @param {string} head
   * @param {boolean} [isAlone]
   */
  function showFeatures(head, isAlone) {
    if (!tagSet.featuresOf(head).length) return pick(head);
    if (isAlone) return pick(headOnly(head));
    const start = (likely.find((label) => label.head === head) ?? likely[0])?.features ?? new Map();
    show(featureStep({ tagSet, head, start, onPick: pick, onBack: () => showHeads(head) }));
  }

  fill(place, element);
  showHeads(likely[0]?.head, letters);
}
