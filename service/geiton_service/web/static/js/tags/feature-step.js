// The picker's second step: a row for each feature that goes with the part of speech.

import { defined, fill, find, findAll, h, randomId, targetOf } from "../lib/dom.js";
import { KEYS, digitOf, keyOf, textOf } from "../lib/keys.js";
import { keyButton } from "../parts/controls.js";
import { tagView } from "../parts/text.js";
import { compose, headOnly } from "./labels.js";
import { beginningWith } from "./names.js";
import { inOrder } from "./tag-set.js";
import { FEATURES } from "./universal.js";

/** @import { Features } from "./labels.js" */
/** @import { TagSet } from "./tag-set.js" */

const NONE = "none";
const [ADD, SHOW_ALL] = ["Ctrl+Enter", "Alt+A"];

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
  /** The letters typed in the row that has the focus, and whether they begin none of its values. */
  let [typed, isUnknown] = ["", false];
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
    [typed, isUnknown] = ["", false];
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
          "data-value": value ?? NONE,
          onchange: () => choose(name, value),
        }),
        digit <= 9 && h("kbd", { "aria-hidden": true }, String(digit)),
        value ?? NONE,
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
      h(
        "div.row.buttons",
        isUnknown &&
          h("p.caution", { role: "alert" }, `No value in this row begins with “${typed}”.`),
        isNew && h("p.caution", "The tag set does not have this combination yet."),
        isNew
          ? keyButton("Add as a new tag", ADD, () => onPick(tag()), "primary")
          : keyButton("Use this tag", "Enter", () => onPick(tag()), "primary"),
        keyButton("Part of speech only", KEYS.headOnly, () => onPick(headOnly(head))),
        !showsAll && keyButton("All features", SHOW_ALL, showAll),
      ),
    );
  }

  function showAll() {
    showsAll = true;
    draw();
    focusRow(rows()[0]);
  }

  /**
   * Choose the row's value that begins with `text`.
   * @param {HTMLElement | undefined} row
   * @param {string} text
   */
  function type(row, text) {
    const radios = row ? findAll(row, "input") : [];
    const names = radios.map((radio) => defined(radio.dataset.value));
    const radio = text ? radios[names.indexOf(beginningWith(names, text)[0])] : undefined;
    press(radio);
    [typed, isUnknown] = [text, Boolean(text) && !radio];
    draw();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const key = keyOf(event);
    if (["Enter", "Space"].includes(key) && targetOf(event).closest("button")) return;
    const here = rows().find((row) => row.contains(targetOf(event)));
    /** @param {number} by */
    const step = (by) => {
      type(here, "");
      focusRow(rows()[rows().findIndex((r) => r.dataset.name === here?.dataset.name) + by]);
    };
    /** @param {string} picked */
    const confirm = (picked) => event.repeat || isUnknown || onPick(picked);
    /** @type {Record<string, Action>} */
    const actions = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      Space: () => isUnknown || step(1),
      Enter: () => tagSet.allows(tag()) && confirm(tag()),
      [ADD]: () => confirm(tag()),
      [KEYS.headOnly]: () => confirm(headOnly(head)),
      [SHOW_ALL]: showAll,
      Escape: onBack,
      Backspace: () => (typed ? type(here, typed.slice(0, -1)) : onBack()),
    };
    const text = textOf(event);
    if (digitOf(key) !== null) {
      if (press(here && find(here, `[data-digit="${key}"]`))) step(1);
    } else if (text !== null) type(here, typed + text);
    else if (key in actions) actions[key]();
    else return;
    event.preventDefault();
  }

  draw();
  return { element, focus: () => focusRow(rows()[0]) };
}

/**
 * A click on the checked radio would fire no change event, but it must count as a choice.
 * @param {HTMLElement | null | undefined} radio
 */
function press(radio) {
  radio?.focus();
  return radio?.dispatchEvent(new Event("change"));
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
