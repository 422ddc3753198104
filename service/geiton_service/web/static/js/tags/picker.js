// Chooses one tag among hundreds: first the part of speech, then the features that go with it.

import { fill, h } from "../lib/dom.js";
import { featureStep } from "./feature-step.js";
import { headStep } from "./head-step.js";
import { BLANK, parse } from "./labels.js";
import { isMeant } from "./new-tag.js";

/**
 * Show the picker inside `place`. `hints` are likely tags, best first. `onPick` gets the tag, and
 * whether the person has asked to add it to the tag set. `letters` have been typed already.
 * Without `onCancel` it cannot be closed.
 */
export function openPicker(place, { tagSet, hints, letters, onPick, onCancel }) {
  const likely = hints.filter((tag) => tag && tag !== BLANK).map(parse);
  const element = h("div.picker", { role: "group", "aria-label": "Choose a tag" });

  async function pick(tag) {
    const isNew = !tagSet.allows(tag);
    if (!isNew || (await isMeant(tagSet, [tag]))) onPick(tag, isNew);
  }

  function show(step) {
    fill(element, step.element);
    step.focus();
  }

  function showHeads(current, letters) {
    show(headStep({ tagSet, current, letters, onHead: showFeatures, onTag: pick, onCancel }));
  }

  function showFeatures(head) {
    if (!tagSet.featuresOf(head).length) return pick(head);
    const start = (likely.find((label) => label.head === head) ?? likely[0])?.features ?? new Map();
    show(featureStep({ tagSet, head, start, onPick: pick, onBack: () => showHeads(head) }));
  }

  fill(place, element);
  showHeads(likely[0]?.head, letters);
}
