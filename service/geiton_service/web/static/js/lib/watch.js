// Follows a model and its jobs for one view, so that the view shows what anyone has changed.

import * as api from "./api.js";
import { session } from "./session.js";

/** @import { Page } from "./page.js" */

const POLL_MS = 2000;
const RECENT_JOBS = 20;

/** Open the present address anew. */
export const reopen = () => dispatchEvent(new Event("hashchange"));

export class Watch {
  /** @type {Action[]} */
  #listeners = [];
  /** @type {Promise<unknown> | null} */
  #looking = null;
  #seen = "";

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /**
   * Call `listener` once, and again whenever the model or the state of one of its jobs has changed.
   * `page.model` is up to date by then.
   * @param {Action} listener
   */
  async add(listener) {
    if (!this.#looking) this.#poll();
    await this.#looking;
    this.#listeners.push(listener);
    listener();
  }

  /** Look now, if anything listens, as after a write of the view's own. */
  async hurry() {
    if (this.#looking) await this.#look();
  }

  /** One look never overtakes another. */
  #look() {
    const look = () => this.#compare().catch(() => {}); // The next one tries again.
    return (this.#looking = Promise.resolve(this.#looking).then(look));
  }

  async #poll() {
    await this.#look();
    while (await this.page.stays(POLL_MS)) if (!document.hidden) await this.#look();
  }

  async #compare() {
    const { page } = this;
    const query = { model: page.model.name, limit: RECENT_JOBS };
    /** @param {api.ApiError} error */
    const gone = (error) => (error.status === 404 ? null : Promise.reject(error));
    // Jobs come first, so that the model holds the work of any that is seen to have ended.
    const listed = session.may("annotate") ? await api.get("jobs", query).catch(gone) : null;
    const model = await api.get(page.path()).catch(gone);
    if (page.signal.aborted) return;
    if (model?.id !== page.model.id) {
      reopen();
      return;
    }
    page.model = model;
    const seen = JSON.stringify([model, listed?.jobs.map(({ id, state }) => [id, state])]);
    if (seen === this.#seen) return;
    this.#seen = seen;
    await Promise.all(this.#listeners.map((listener) => listener()));
  }
}
