// The picker's second step: a row for each feature that goes with the part of speech.

import { defined, fill, find, findAll, h, randomId, targetOf } from "../lib/dom.js";
import { digitOf, hasModifier, keyOf } from "../lib/keys.js";
import { keyButton } from "../parts/controls.js";
import { tagView } from "../parts/text.js";
import { compose, headOnly } from "./labels.js";
import { inOrder } from "./tag-set.js";
import { FEATURES } from "./universal.js";

/** @import { Features } from "./labels.js" */
/** @import { TagSet } from "./tag-set.js" */

/**
 * @param {object} options
 * @param {TagSet} options.tagSet
 * @param {string} options.head
 * @param {Features} options.start The likeliest tag's features.
 * @param {(tag: string) => void} options.onPick
 * @param {Action} options.onBack
 */
export function featureStep({ tagSet, head, start, onPick, onBack }) {
  const id = randomId();
  const element = h("div.stack.tight", { tabindex: -1, onkeydown: onKey });
  /**
   * The user's choices, with null for "none". The other features are derived from them.
   * @type {Map<string, string | null>}
   */
  const chosen = new Map();
  let showsAll = false;
  let features = startingFeatures(tagSet, head, start);

  const tag = () => compose(head, features);
  const rows = () => findAll(element, ".feature");
  /** @param {HTMLElement | undefined} row */
  const focusRow = (row) => row && find(row, "input:checked")?.focus();

  /**
   * @param {string} name
   * @param {string | null} value
   */
  function choose(name, value) {
    chosen.set(name, value);
    if (value === null) features.delete(name);
    else features.set(name, value);
    if (!tagSet.isOpen && !showsAll) features = tagSet.nearest(head, chosen, features) ?? features;
    draw();
  }

  /** @param {string} name */
  function row(name) {
    const current = features.get(name) ?? null;
    const values = tagSet.valuesOf(name, head, showsAll);
    if (current !== null && !values.includes(current)) values.push(current);
    /**
     * @param {string | null} value
     * @param {number} digit
     */
    const radio = (value, digit) =>
      h(
        "label.value",
        h("input.unseen", {
          type: "radio",
          name: `${id} ${name}`,
          checked: value === current,
          "data-focus": `${name}=${value}`,
          "data-digit": digit,
          onchange: () => choose(name, value),
        }),
        digit <= 9 && h("kbd", { "aria-hidden": true }, String(digit)),
        value ?? "none",
      );
    return h(
      "div.feature",
      { role: "radiogroup", "aria-label": name, "data-name": name },
      h("span.name", name),
      h(
        "div.values",
        values.map((value, index) => radio(value, index + 1)),
        radio(null, 0),
      ),
    );
  }

  function draw() {
    const fitting = showsAll ? tagSet.everyFeature : tagSet.featuresOf(head, chosen);
    const names = [...fitting, ...features.keys(), ...chosen.keys()];
    const isNew = !tagSet.allows(tag());
    fill(
      element,
      h("div.row.spread", tagView(tag()), keyButton("Back", "Esc", onBack)),
      h("div.features", inOrder(names, [...FEATURES.keys()]).map(row)),
      isNew && h("p.caution", "The tag set does not have this combination yet."),
      h(
        "div.row",
        isNew
          ? keyButton("Add as a new tag", "N", () => onPick(tag()), "primary")
          : keyButton("Use this tag", "Enter", () => onPick(tag()), "primary"),
        keyButton("Part of speech only", "P", () => onPick(headOnly(head))),
        !showsAll && keyButton("All features", "A", showAll),
      ),
    );
  }

  function showAll() {
    showsAll = true;
    draw();
    focusRow(rows()[0]);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const key = keyOf(event);
    if (hasModifier(event) || (key === "Enter" && targetOf(event).closest("button"))) return;
    const here = rows().find((row) => row.contains(targetOf(event)));
    /** @param {number} by */
    const step = (by) =>
      focusRow(rows()[rows().findIndex((r) => r.dataset.name === here?.dataset.name) + by]);
    const confirm = () => event.repeat || onPick(tag());
    /** @type {Record<string, Action>} */
    const actions = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      Enter: () => tagSet.allows(tag()) && confirm(),
      n: () => tagSet.allows(tag()) || confirm(),
      p: () => onPick(headOnly(head)),
      a: showAll,
      Escape: onBack,
      Backspace: onBack,
    };
    if (digitOf(key) !== null) {
      const radio = here && find(here, `[data-digit="${key}"]`);
      radio?.focus();
      // A click on the checked radio would fire no change event, but it must count as a choice.
      if (radio?.dispatchEvent(new Event("change"))) step(1);
    } else if (key in actions) actions[key]();
    else return;
    event.preventDefault();
  }

  draw();
  return { element, focus: () => focusRow(rows()[0]) };
}

/**
 * The features of the likeliest tag that are valid for this part of speech.
 * @param {TagSet} tagSet
 * @param {string} head
 * @param {Features} start
 */
function startingFeatures(tagSet, head, start) {
  if (!tagSet.isOpen) return defined(tagSet.nearest(head, new Map(), start));
  const fitting = tagSet.featuresOf(head);
  return new Map([...start].filter(([name]) => fitting.includes(name)));
}
