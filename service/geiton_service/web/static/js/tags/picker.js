// Chooses one tag among hundreds: first the part of speech, then the features that go with it.

import { fill, h } from "../lib/dom.js";
import { featureStep } from "./feature-step.js";
import { headStep } from "./head-step.js";
import { BLANK, parse } from "./labels.js";

/**
 * Show the picker inside `place`. `hints` are likely tags, best first. `onPick` gets the tag, and
 * whether the person has asked to add it to the tag set. Without `onCancel` it cannot be closed.
 */
export function openPicker(place, { tagSet, hints, onPick, onCancel }) {
  const likely = hints.filter((tag) => tag && tag !== BLANK).map(parse);
  const element = h("div.picker", { role: "group", "aria-label": "Choose a tag" });
  const pick = (tag) => onPick(tag, !tagSet.allows(tag));

  function show(step) {
    fill(element, step.element);
    step.focus();
  }

  function showHeads(current) {
    show(headStep({ tagSet, current, onHead: showFeatures, onTag: pick, onCancel }));
  }

  function showFeatures(head) {
    if (!tagSet.featuresOf(head).length) return pick(head);
    const start = (likely.find((label) => label.head === head) ?? likely[0])?.features ?? new Map();
    show(featureStep({ tagSet, head, start, onPick: pick, onBack: () => showHeads(head) }));
  }

  fill(place, element);
  showHeads(likely[0]?.head);
}
