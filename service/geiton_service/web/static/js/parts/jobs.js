// Starts jobs and shows their progress.

import * as api from "../lib/api.js";
import { defined, fill, h } from "../lib/dom.js";
import { capitalised, percent, time, withoutHints } from "../lib/format.js";
import { button } from "./controls.js";

/** @import { Page } from "../lib/page.js" */

const POLL_MS = 500;

/** @typedef {ReturnType<typeof jobPanel>} JobPanel */

/** @param {Api.Job} job */
export const isActive = (job) => ["queued", "running"].includes(job.state);

/**
 * Erasing blanks the results of earlier jobs, which may quote the text.
 * @param {Pick<Api.Job, "result">} job
 */
export const isErased = (job) => Boolean(job.result?.erased);

/**
 * Show a job's progress in `place` until it ends. Returns null if the user leaves first.
 * @param {Page} page
 * @param {Api.Job} job
 * @param {HTMLElement} place
 * @param {{ mayCancel?: boolean }} [options]
 * @returns {Promise<Api.Job | null>}
 */
export async function follow(page, job, place, { mayCancel = true } = {}) {
  const step = h("span.step");
  const bar = h("progress", { max: 1, "aria-label": `The ${job.kind} job` });
  const cancel = mayCancel && button("Cancel", () => api.remove(`jobs/${job.id}`), "small");
  fill(place, h("div.progress", h("div.row.spread", step, cancel), bar));
  for (let outage = null; isActive(job);) {
    const doing = `${capitalised(job.step ?? "working")}… ${percent(job.progress, 0)}`;
    fill(step, outage ?? (job.state === "queued" ? "Waiting for a worker…" : doing));
    if (job.state === "running") bar.value = job.progress;
    if (!(await page.stays(POLL_MS))) return null;
    try {
      [job, outage] = [await api.get(`jobs/${job.id}`), null];
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      const isTransient = error instanceof api.ApiError && error.isTransient;
      if (!isTransient) return { ...job, state: "failed", error: error.message };
      outage = "Geiton is not answering. Still trying…";
    }
  }
  return job;
}

/**
 * The message for a job that failed or was cancelled.
 * @param {Pick<Api.Job, "state" | "error" | "finished">} job
 * @param {boolean} [isPast] Whether it ended unwatched, so that the time matters.
 */
export function mishap({ state, error, finished }, isPast) {
  if (state !== "failed") return h("p.hint", { role: "status" }, "Cancelled; nothing has changed.");
  const when = isPast && finished && h("b", `It failed on ${time(finished)}. `);
  return h("p.problem", { role: "alert" }, when, withoutHints(error ?? ""));
}

/**
 * A panel for the jobs of one kind, or of several that do like work. `start` runs a new job,
 * `resume` shows the latest, and `keepUp` shows each that anyone starts while the view is open.
 *
 * @template {Api.JobKind} Kind
 * @param {Page} page
 * @param {Kind | Kind[]} kind `start` runs the first.
 * @param {object} options
 * @param {(job: Api.Succeeded<NoInfer<Kind>>) => Content} options.show Renders a successful job.
 * @param {Action} [options.onDone] Called only if the job succeeds while it is being watched.
 * @param {boolean} [options.mayCancel]
 * @param {Content} [options.idle] Shown until there is a job.
 */
export function jobPanel(page, kind, { show, onDone, mayCancel, idle }) {
  const kinds = Array.isArray(kind) ? kind : [kind];
  const element = h("div.stack", idle);
  /** @type {Api.Job | null} */
  let watched = null;

  /**
   * Returns the job as it has ended, or null if the user has left or a later job is being shown.
   * @param {Api.Job} job
   */
  async function watch(job) {
    watched = job;
    const ended = await follow(page, job, element, { mayCancel });
    if (!ended || watched !== job) return null;
    const result = /** @type {Api.Results[Kind]} */ (ended.result);
    if (ended.state !== "succeeded") fill(element, mishap(ended, !isActive(job)));
    else if (isErased(ended)) fill(element, h("p.hint", "The last result has been erased."));
    else {
      fill(element, show({ result, finished: defined(ended.finished) }));
      if (isActive(job)) await onDone?.();
    }
    page.watch.hurry();
    return ended;
  }

  /** With `onlyActive`, an earlier success is not shown, since it may no longer be so. */
  async function resume({ onlyActive = false } = {}) {
    const query = { model: page.model.name, limit: 1 };
    const lists = await Promise.all(kinds.map((kind) => api.get("jobs", { ...query, kind })));
    /** @param {Api.Job} job */
    const age = (job) => -Date.parse(job.created);
    const [job] = lists.flatMap(({ jobs }) => jobs).sort((a, b) => age(a) - age(b));
    if (!job || (watched && (job.id === watched.id || age(job) > age(watched)))) return;
    if (job.state === "cancelled" || (job.state === "succeeded" && onlyActive)) watched = job;
    else await watch(job.state === "succeeded" ? await api.get(`jobs/${job.id}`) : job);
  }

  function keepUp() {
    let onlyActive = true;
    page.watch.add(() => {
      resume({ onlyActive }).catch(() => {}); // The next change tries again.
      onlyActive = false;
    });
  }

  /** @param {object} [parameters] */
  const start = async (parameters) => watch(await page.startJob(kinds[0], parameters));
  return { element, start, resume, keepUp, watch };
}
