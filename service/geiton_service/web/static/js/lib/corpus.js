// The one way in which a view reads and changes the corpus. A write says what it rests on, joins
// the view's history, and is followed by a new reading: no view keeps a copy of what it has sent.

import { Declined } from "../parts/dialogs.js";
import { complain, notify } from "../parts/notices.js";
import * as api from "./api.js";
import { session } from "./session.js";

/** @import { Page } from "./page.js" */

export const LEMMAS = "lemmas";
const LOOKED_UP_AT_ONCE = 1000;

/**
 * A word's new label in a layer, or null to clear it. `was` is the label that the user saw.
 * @typedef {object} Edit
 * @property {string} sentence
 * @property {number} word
 * @property {string} layer
 * @property {string | null} value
 * @property {string | null} was
 */

/**
 * @typedef {object} Labelling
 * @property {string} about Names the change when it is undone.
 * @property {boolean} [isNew] Admits tags that the tag set lacks.
 * @property {Content} [message] Announces it once it is saved.
 * @property {Action} [onSaved] Called before the view reads again.
 */

/** @typedef {{ change: number | null, sentences?: string[] }} Recorded */
/** @typedef {<T>(old: T) => T} Renewed Gives an id or a revision as it is after any redo. */

/** @param {Pick<Edit, "sentence" | "word" | "layer">} edit */
export const cellOf = ({ sentence, word, layer }) => `${sentence} ${word} ${layer}`;

/**
 * A sentence whose id is its words, so that it stays the same when the corpus gains it.
 * @param {Api.TaggedSentence} tagged
 * @param {Api.CorpusSentence | null} [held]
 * @returns {Api.CorpusSentence}
 */
function byWords({ text, words }, held) {
  const blank = words.map(({ form, start, end }) => ({ form, start, end, tag: null }));
  const id = JSON.stringify(words.map(({ form }) => form));
  return { sent_id: null, document: "", place: "", role: "train", words: blank, ...held, text, id };
}

/** Dispatches "change" when a write begins or ends. */
export class Corpus extends EventTarget {
  /** How many writes have not ended yet. */
  unsaved = 0;
  /** Whether any write was refused since the last time that all had ended. */
  hasFailed = false;
  /** How many writes have ended. */
  #ended = 0;
  /**
   * How many writes had ended when each sentence was asked for.
   * @type {WeakMap<Api.CorpusSentence, number>}
   */
  #readAt = new WeakMap();
  /**
   * Labels that have been sent, to show until a reading includes the outcome.
   * @type {Map<string, { value: string | null, outcome: { endedAt: number } }[]>}
   */
  #sent = new Map();
  /**
   * A redo is a new change, which makes sentences with new ids. Later steps name the old ones.
   * @type {Map<unknown, unknown>}
   */
  #successors = new Map();
  /**
   * The guesses first read for each sentence. The model learns from every label, and a guess must
   * not change under the key that is about to accept it.
   * @type {Map<string, Pick<Api.CorpusWord, "suggestion">[]>}
   */
  #guesses = new Map();
  /** @type {Action[]} */
  #watchers = [];

  /** @param {Page} page */
  constructor(page) {
    super();
    this.page = page;
    /** @param {Event} event */
    const warn = (event) => this.unsaved && event.preventDefault();
    addEventListener("beforeunload", warn, { signal: page.signal });
  }

  /**
   * Have `reread` called whenever the writes so far have ended, well or badly. So do undo and redo.
   * @param {Action} reread
   */
  watch(reread) {
    this.#watchers.push(reread);
  }

  /**
   * Read sentences, so that `labelOf` can tell which writes they include.
   * @template {{ sentences: (Api.CorpusSentence | null)[] }} Reply
   * @param {() => Promise<Reply>} get
   */
  async read(get) {
    const ended = this.#ended;
    const reply = await get();
    for (const sentence of reply.sentences.filter((one) => one !== null)) {
      this.#readAt.set(sentence, ended);
      const guesses = this.#guesses.get(sentence.id);
      if (guesses) sentence.words.forEach((word, at) => Object.assign(word, guesses[at]));
      else if (sentence.words[0].suggestion) {
        const fresh = sentence.words.map(({ suggestion }) => ({ suggestion }));
        this.#guesses.set(sentence.id, fresh);
      }
    }
    return reply;
  }

  /** Let the next reading bring the model's latest guesses. */
  forgetGuesses() {
    this.#guesses.clear();
  }

  /**
   * Search in the view's layer, with guesses.
   * @param {Api.Query} query
   */
  search(query) {
    const layer = this.page.layer.name;
    return this.read(() => this.page.get("corpus/sentences", { layer, suggest: true, ...query }));
  }

  /**
   * Read the sentences that have these ids, if they are still there.
   * @param {string[]} ids
   */
  async lookUp(ids) {
    if (!ids.length) return [];
    const { sentences } = await this.read(() => this.#lookUp({ ids, suggest: true }));
    return sentences.filter((sentence) => sentence !== null);
  }

  /**
   * Give tagged sentences as the corpus holds them, or else without labels, for `labelText`.
   * @param {Api.TaggedSentence[]} tagged
   * @returns {Promise<Api.CorpusSentence[]>}
   */
  async holding(tagged) {
    const { sentences } = await this.read(async () => {
      /** @type {(Api.CorpusSentence | null)[]} */
      const found = [];
      const forms = tagged.map(({ words }) => words.map(({ form }) => form));
      for (let at = 0; at < forms.length && session.may("annotate"); at += LOOKED_UP_AT_ONCE) {
        const words = forms.slice(at, at + LOOKED_UP_AT_ONCE);
        found.push(...(await this.#lookUp({ words })).sentences);
      }
      return { sentences: tagged.map((one, row) => byWords(one, found[row])) };
    });
    return sentences;
  }

  /** @param {Api.Schemas["Lookup"]} body */
  #lookUp(body) {
    const layer = this.page.layer.name;
    return api.post(this.page.path("corpus/lookup"), { layer, ...body }, { key: null });
  }

  /**
   * A word's label: the one that is on its way to the service, or else the stored one.
   * @param {Api.CorpusSentence} sentence
   * @param {number} word
   * @param {string} layer
   * @returns {string | null}
   */
  labelOf(sentence, word, layer) {
    const sent = this.#sent
      .get(cellOf({ sentence: sentence.id, word, layer }))
      ?.findLast(({ outcome }) => outcome.endedAt > (this.#readAt.get(sentence) ?? 0));
    if (sent) return sent.value;
    const { tag, lemma, labels } = sentence.words[word];
    if (layer === this.page.model.task) return tag ?? null;
    return (layer === LEMMAS ? lemma : labels?.[layer]) ?? null;
  }

  /**
   * Save labels as one change. Of two edits of one cell, the later counts.
   * @param {Edit[]} edits
   * @param {Labelling} options
   */
  label(edits, options) {
    const last = [...new Map(edits.map((edit) => [cellOf(edit), edit])).values()];
    return this.#label(last, options, (renewed, common) => {
      const labels = last.map(({ sentence, word, layer, value, was }) => ({
        sentence: renewed(sentence),
        word,
        ...(layer === LEMMAS ? { lemma: value, was_lemma: was } : { layer, tag: value, was }),
      }));
      return this.page.record("corpus/labels", { labels, ...common });
    });
  }

  /**
   * Save labels of one layer for a sentence that is known by its words, and may be new.
   * @param {Api.CorpusSentence} sentence
   * @param {Edit[]} edits
   * @param {Labelling} options
   */
  labelText({ text, words }, edits, options) {
    const byWord = new Map(edits.map((edit) => [edit.word, edit]));
    /** @param {"value" | "was"} key */
    const column = (key) => words.map((_, word) => byWord.get(word)?.[key] ?? null);
    const [layer, values, was] = [edits.at(0)?.layer, column("value"), column("was")];
    const body = {
      text,
      words: words.map(({ form }) => form),
      ...(layer === LEMMAS ? { lemmas: values, was_lemmas: was } : { layer, tags: values, was }),
    };
    return this.#label(edits, options, (_, common) =>
      this.page.record("corpus/sentences", { ...body, ...common }),
    );
  }

  /**
   * @param {Edit[]} edits
   * @param {Labelling} options
   * @param {(renewed: Renewed, common: object) => Promise<Recorded>} send
   */
  #label(edits, { about, isNew = false, message, onSaved }, send) {
    // The label chosen is the one on the screen. A new reading shows whether it still stands.
    if (!edits.length) return this.#write(async () => null);
    const outcome = { endedAt: Infinity };
    for (const edit of edits) {
      const earlier = this.#sent.get(cellOf(edit)) ?? [];
      this.#sent.set(cellOf(edit), [...earlier, { value: edit.value, outcome }]);
    }
    // The user has seen the old label, so a partial one replaces it rather than adding to it.
    const common = { new_tags: isNew, replace: true };
    return this.#write(async () => {
      try {
        const reply = await this.#step(about, (renewed) => send(renewed, common), message);
        outcome.endedAt = this.#ended + 1;
        onSaved?.();
        return reply;
      } catch (error) {
        outcome.endedAt = 0; // No reading is that old, so the labels are not shown.
        throw error;
      }
    });
  }

  /**
   * Make any other change, which `message` announces. `send` is called again for a redo.
   * @template {Recorded} Reply
   * @param {string} message
   * @param {(renewed: Renewed) => Promise<Reply>} send
   */
  change(message, send) {
    return this.#write(() => this.#step(message, send, message));
  }

  /**
   * Undo a change by its number, whoever made it. It cannot be redone from here.
   * @param {number} change
   */
  revert(change) {
    return this.#write(() => this.page.record(`corpus/changes/${change}/undo`));
  }

  /**
   * @template {Recorded} Reply
   * @param {string} about
   * @param {(renewed: Renewed) => Promise<Reply>} send
   * @param {Content} message
   */
  async #step(about, send, message) {
    /** @type {Renewed} */
    const renewed = (old) =>
      this.#successors.has(old) ? renewed(/** @type {any} */ (this.#successors.get(old))) : old;
    let reply = await send(renewed);
    const undo = async () => {
      if (reply.change) await this.page.record(`corpus/changes/${reply.change}/undo`);
    };
    const redo = async () => {
      const before = [reply.change, ...(reply.sentences ?? [])];
      reply = await send(renewed);
      [reply.change, ...(reply.sentences ?? [])].forEach((now, place) => {
        if (now && before[place] && now !== before[place]) this.#successors.set(before[place], now);
      });
    };
    const step = { about, undo: () => this.#counted(undo), redo: () => this.#counted(redo) };
    if (this.page.signal.aborted) return reply;
    if (reply.change) this.page.history.add(step, message);
    else if (message) notify("Nothing has changed: that is what the corpus holds already.");
    return reply;
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #write(work) {
    return this.#counted(() => this.page.history.inTurn(work));
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  async #counted(work) {
    this.hasFailed &&= this.unsaved > 0;
    this.unsaved += 1;
    this.dispatchEvent(new Event("change"));
    try {
      return await work();
    } catch (error) {
      this.hasFailed ||= !(error instanceof Declined);
      throw error;
    } finally {
      this.#ended += 1;
      this.unsaved -= 1;
      if (!this.unsaved && !this.page.signal.aborted) {
        await Promise.all(this.#watchers.map((reread) => reread())).catch(complain);
      }
      this.dispatchEvent(new Event("change"));
    }
  }
}
