// What the user has done in one view, to undo and redo. Steps and writes run one at a time.

import { h, targetOf } from "./dom.js";
import { KEYS, keyOf } from "./keys.js";
import { button } from "../parts/controls.js";
import { complain, notify, withdrawOffer } from "../parts/notices.js";

/** @import { Page } from "./page.js" */

/**
 * @typedef {object} Step
 * @property {string} about What was done, for the notice that says it is undone.
 * @property {Action} undo If it throws, the step stays done.
 * @property {Action} redo If it throws, the step stays undone.
 */

/** Dispatches "change" when what can be undone or redone has changed. */
export class History extends EventTarget {
  /** @type {Step[]} */
  #done = [];
  /** @type {Step[]} */
  #undone = [];
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
  }

  get canUndo() {
    return this.#done.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  /**
   * Run `work` after all that came before it, so that an undo never overtakes its write.
   * @template T
   * @param {() => T | Promise<T>} work
   */
  inTurn(work) {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }

  /**
   * Record a step that has just been taken. A `message` is shown with an Undo button.
   * @param {Step} step
   * @param {Content} [message]
   */
  add(step, message) {
    this.#done.push(step);
    this.#undone = [];
    // An earlier notice's button would now act on another step than the one that it names.
    if (message) notify(message, { label: "Undo", act: () => this.undo() });
    else withdrawOffer();
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Forget steps that no longer apply.
   * @param {(step: Step) => boolean} isObsolete
   */
  drop(isObsolete) {
    this.#done = this.#done.filter((step) => !isObsolete(step));
    this.#undone = this.#undone.filter((step) => !isObsolete(step));
    this.dispatchEvent(new Event("change"));
  }

  undo() {
    return this.inTurn(async () => {
      const step = this.#done.at(-1);
      if (!step) return notify("Nothing is left to undo here. Older changes are under History.");
      await step.undo();
      this.#done = this.#done.filter((other) => other !== step);
      this.#undone.push(step);
      this.#report("Undone.", step, { label: "Redo", act: () => this.redo() });
    });
  }

  redo() {
    return this.inTurn(async () => {
      const step = this.#undone.at(-1);
      if (!step) return notify("There is nothing to redo.");
      await step.redo();
      this.#undone = this.#undone.filter((other) => other !== step);
      this.#done.push(step);
      this.#report("Redone.", step, { label: "Undo", act: () => this.undo() });
    });
  }

  /**
   * @param {string} outcome
   * @param {Step} step
   * @param {{ label: string, act: Action }} action
   */
  #report(outcome, { about }, action) {
    notify([h("b", outcome), " ", h("bdi", about)], action);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const key = keyOf(event);
    // A text field has its own undo, and a dialog is about something else.
    const isElsewhere = targetOf(event).closest("input:not([type=checkbox]), textarea, dialog");
    if ((key !== KEYS.undo && key !== KEYS.redo) || event.repeat || isElsewhere) return;
    event.preventDefault();
    (key === KEYS.redo ? this.redo() : this.undo()).catch(complain);
  }
}

/**
 * Buttons to undo and to redo.
 * @param {Page} page
 */
export function historyButtons({ history }) {
  const undo = button("Undo", () => history.undo(), "small.repeatable");
  const redo = button("Redo", () => history.redo(), "small.repeatable");
  [undo.title, redo.title] = [KEYS.undo, KEYS.redo];
  // Not `disabled`, which would take the focus from a button that has just been used.
  const update = () => {
    undo.ariaDisabled = String(!history.canUndo);
    redo.ariaDisabled = String(!history.canRedo);
  };
  history.addEventListener("change", update);
  update();
  return h("div.row", undo, redo);
}
