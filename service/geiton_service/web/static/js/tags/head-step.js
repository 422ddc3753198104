// The picker's first step: a part of speech, or the whole tag where tags have no features.

import { fill, focus, h, randomId } from "../lib/dom.js";
import { KEYS, digitOf, itemForDigit, keyOf } from "../lib/keys.js";
import { keyButton } from "../parts/controls.js";
import { OUTSIDE, compose, entityType, parse } from "./labels.js";
import { beginningWith, containing } from "./names.js";
import { DIGITS } from "./tag-set.js";
import { PARTS_OF_SPEECH } from "./universal.js";

/** @import { TagSet } from "./tag-set.js" */

const MOST_SHOWN = 60;
/** @type {Record<string, number>} */
const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

/**
 * @typedef {object} Option
 * @property {string} name
 * @property {string | false} [gloss]
 * @property {boolean} [isNew]
 * @property {(isAlone?: boolean) => void} choose `isAlone` leaves the features open.
 */

/**
 * @param {object} options
 * @param {TagSet} options.tagSet
 * @param {string} [options.current] The head to highlight.
 * @param {string} [options.letters] What the user has typed already.
 * @param {(head: string, isAlone?: boolean) => void} options.onHead
 * @param {(tag: string) => void} options.onTag Called with a tag that was typed in full.
 * @param {Action} [options.onCancel]
 */
export function headStep({ tagSet, current, letters, onHead, onTag, onCancel }) {
  const id = randomId();
  const heads = tagSet.heads;
  const title = ["morphology", "upos"].includes(tagSet.layer) ? "Part of speech" : "Tag";
  /** @type {Option[]} */
  let options = [];
  let active = -1;

  const list = h("div.options", { id, role: "listbox", "aria-label": title });
  const note = h("p.hint");
  const input = h("input", {
    role: "combobox",
    "aria-label": title,
    "aria-controls": id,
    "aria-expanded": true,
    value: letters,
    placeholder: "Type its first letters",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: filter,
    onkeydown: onKey,
  });
  const element = h(
    "div.stack.tight",
    h("div.row", h("strong", title), input, onCancel && keyButton("Close", "Esc", onCancel)),
    list,
    note,
  );

  const hasDigits = () => !input.value && heads.length <= DIGITS && tagSet.hasDigitKeys;

  function filter() {
    const typed = input.value.trim();
    const begun = typed ? beginningWith(heads, typed) : heads;
    const found = [...new Set([...begun, ...containing(heads, typed)])];
    options = found.slice(0, MOST_SHOWN).map((head) => ({
      name: head,
      gloss: PARTS_OF_SPEECH.get(head),
      choose: (isAlone) => onHead(head, isAlone),
    }));
    // Enter must not take a tag that merely has the typed letters somewhere in it.
    active = typed ? (begun.length ? 0 : -1) : options.findIndex(({ name }) => name === current);
    if (typed && found[0]?.toLowerCase() !== typed.toLowerCase()) offerTyped(typed);
    const hidden = found.length - MOST_SHOWN;
    fill(note, hidden > 0 ? `${hidden} more; keep typing.` : "To add a tag, type it in full.");
    draw();
  }

  /**
   * Offer the typed text as a tag. A new tag is never preselected, so Enter cannot add it by
   * accident.
   * @param {string} typed
   */
  function offerTyped(typed) {
    const { head, features, open } = parse(typed);
    const isType = tagSet.kind === "span" && typed !== OUTSIDE && !entityType(typed);
    const tag = isType ? `B-${typed}` : compose(head, features) + (open ? "|*" : "");
    const isNew = !tagSet.allows(tag);
    if (options.some(({ name }) => name === tag)) return;
    if (!isNew && active < 0) active = options.length;
    options.push({
      name: tag,
      gloss: isNew && "add as a new tag",
      isNew,
      choose: () => onTag(tag),
    });
  }

  function draw() {
    /**
     * @param {Option} option
     * @param {number} index
     */
    const option = ({ name, gloss, isNew, choose }, index) =>
      h(
        "div.option",
        {
          id: `${id}-${index}`,
          role: "option",
          "aria-selected": index === active,
          classes: { new: isNew },
          onclick: () => choose(),
        },
        hasDigits() && h("kbd", { "aria-hidden": true }, String(index + 1)),
        h("b", name),
        gloss && [" ", h("small", gloss)],
      );
    fill(list, options.map(option));
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `${id}-${active}`);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.isComposing) return;
    const key = keyOf(event);
    const movesCaret = input.value && ["ArrowLeft", "ArrowRight"].includes(key);
    if (key in MOVES && !movesCaret) {
      active = Math.min(Math.max(active + MOVES[key], 0), options.length - 1);
      draw();
    } else if (key === "Enter" || key === KEYS.headOnly) {
      if (!event.repeat) options[active]?.choose(key === KEYS.headOnly);
    } else if (key === "Escape") onCancel?.();
    else if (hasDigits() && digitOf(key)) itemForDigit(options, key)?.choose();
    else return;
    event.preventDefault();
  }

  filter();
  // On a phone, focus would bring up a keyboard over the options.
  const first = !letters && matchMedia("(pointer: coarse)").matches ? element : input;
  input.setSelectionRange(input.value.length, input.value.length);
  return { element, focus: () => focus(first) };
}
