// Starts jobs and shows their progress.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalised, percent } from "../lib/format.js";
import { button } from "./controls.js";

const POLL_MS = 500;

const isActive = (job) => ["queued", "running"].includes(job.state);

/** Show a job's progress in `place` until it ends. Gives null if the person leaves first. */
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
      if (!error.isPassing) return { ...job, state: "failed", error: error.message };
      outage = "Geiton is not answering. Still trying…";
    }
  }
  return job;
}

/** What became of a job that did not succeed. */
export const mishap = (job) =>
  job.state === "failed"
    ? h("p.problem", { role: "alert" }, job.error)
    : h("p.hint", { role: "status" }, "Cancelled; nothing has changed.");

/**
 * A place for the jobs of one kind. `start` runs one, and `resume` takes up the latest. A job that
 * succeeds is shown by `show`; `onDone` is told only of those that end while the person watches.
 */
export function jobPanel(page, kind, { show, onDone, mayCancel, idle }) {
  const element = h("div.stack", idle);
  let watched = null;

  async function watch(job) {
    watched = job.id;
    const ended = await follow(page, job, element, { mayCancel });
    if (!ended || watched !== job.id) return;
    fill(element, ended.state === "succeeded" ? show(ended) : mishap(ended));
    if (ended.state === "succeeded" && isActive(job)) await onDone?.(ended);
  }

  async function resume({ onlyActive = false } = {}) {
    const { jobs } = await api.get("jobs", { model: page.model.name, kind, limit: 1 });
    const [job] = jobs;
    if (!job || job.id === watched) return;
    if (isActive(job)) await watch(job);
    else if (job.state === "succeeded" && !onlyActive) await watch(await api.get(`jobs/${job.id}`));
  }

  const start = async (parameters) => watch(await page.startJob(kind, parameters));
  return { element, start, resume, watch };
}
