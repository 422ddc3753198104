// Starts jobs and shows their progress.

import * as api from "../lib/api.js";
import { defined, fill, h } from "../lib/dom.js";
import { capitalised, percent, withoutHints } from "../lib/format.js";
import { button } from "./controls.js";

/** @import { Page } from "../lib/page.js" */

const POLL_MS = 500;

/** @typedef {ReturnType<typeof jobPanel>} JobPanel */

/** @param {Api.Job} job */
const isActive = (job) => ["queued", "running"].includes(job.state);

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
 * @param {Pick<Api.Job, "state" | "error">} job
 */
export const mishap = (job) =>
  job.state === "failed"
    ? h("p.problem", { role: "alert" }, withoutHints(job.error ?? ""))
    : h("p.hint", { role: "status" }, "Cancelled; nothing has changed.");

/**
 * A panel for the jobs of one kind. `start` runs a new job, and `resume` shows the latest.
 *
 * @template {Api.JobKind} Kind
 * @param {Page} page
 * @param {Kind} kind
 * @param {object} options
 * @param {(job: Api.Succeeded<NoInfer<Kind>>) => Content} options.show Renders a successful job.
 * @param {Action} [options.onDone] Called only if the job succeeds while it is being watched.
 * @param {boolean} [options.mayCancel]
 * @param {Content} [options.idle] Shown until there is a job.
 */
export function jobPanel(page, kind, { show, onDone, mayCancel, idle }) {
  const element = h("div.stack", idle);
  /** @type {string | null} */
  let watched = null;

  /** @param {Api.Job} job */
  async function watch(job) {
    watched = job.id;
    const ended = await follow(page, job, element, { mayCancel });
    if (!ended || watched !== job.id) return;
    if (ended.state !== "succeeded") {
      fill(element, mishap(ended));
      return;
    }
    if (isErased(ended)) {
      fill(element, h("p.hint", "The last result has been erased."));
      return;
    }
    const result = /** @type {Api.Results[Kind]} */ (ended.result);
    fill(element, show({ result, finished: defined(ended.finished) }));
    if (isActive(job)) await onDone?.();
  }

  async function resume({ onlyActive = false } = {}) {
    const { jobs } = await api.get("jobs", { model: page.model.name, kind, limit: 1 });
    const [job] = jobs;
    if (!job || job.id === watched) return;
    if (isActive(job)) await watch(job);
    else if (job.state === "succeeded" && !onlyActive) await watch(await api.get(`jobs/${job.id}`));
  }

  /** @param {object} [parameters] */
  const start = async (parameters) => watch(await page.startJob(kind, parameters));
  return { element, start, resume, watch };
}
