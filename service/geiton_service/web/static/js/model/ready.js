// Ready models, which the service builds from public treebanks.

import * as api from "../lib/api.js";
import { offered } from "../lib/capabilities.js";
import { fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { reopen } from "../lib/watch.js";
import { button, field, linkButton, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { follow, isActive, mishap } from "../parts/jobs.js";
import { complain } from "../parts/notices.js";
import { card, loading } from "../parts/states.js";

/** @import { Page } from "../lib/page.js" */

const TITLE = "Getting a ready model";

const lacking = () => offered.ready_models.filter((one) => !one.on_server);

/**
 * A button that offers the ready models which this service lacks, if there are any.
 * @param {string} [kind]
 */
export const readyButton = (kind) =>
  session.mayCreate && lacking().length > 0 && button("Get a ready model…", askForReady, kind);

function askForReady() {
  const models = lacking();
  const choice = select(
    "name",
    models.map(({ name }) => [name, name]),
  );
  const about = h("div.stack.tight");

  function describe() {
    const { description, licences, cached } = models[choice.selectedIndex];
    const cost = cached
      ? "It is on the server's disk already."
      : "The server downloads its treebanks and builds it, which takes a few minutes.";
    fill(
      about,
      h("p", description),
      h("p", h("b", "Licences: "), licences.join(", ")),
      h("p.hint", cost),
    );
  }

  choice.addEventListener("change", describe);
  describe();
  return ask({
    title: "Get a ready model",
    content: [field("Model", choice), about],
    confirm: "Get it",
    act: ({ name }) => fetchReady(name),
  });
}

/**
 * Start building a ready model. If that comes to nothing, the service removes the model again.
 * @param {string} name
 * @param {object} [parameters]
 */
async function fetchReady(name, parameters) {
  await api.post("jobs", { ...parameters, kind: "download", model: name, tentative: true });
  if (location.hash === `#/${name}/try`) reopen();
  else location.hash = `#/${name}/try`;
}

/**
 * The progress or failure of this model's download job, or null if it has neither.
 * @param {Page} page
 */
export async function building(page) {
  if (!session.may("admin")) return null;
  const { jobs } = await api.get("jobs", { model: page.model.name, kind: "download", limit: 1 });
  const [job] = jobs;
  if (!job || !isActive(job)) return job?.state === "failed" ? failed(job) : null;
  const place = h("div");
  follow(page, job, place).then((ended) => ended && reopen(), complain);
  return card(TITLE, null, place);
}

/**
 * What became of the download that was to make a model which does not exist, if there was one.
 * @param {string} name
 */
export async function abandoned(name) {
  if (!session.mayCreate) return null;
  const { jobs } = await api.get("jobs", { kind: "download" });
  const job = jobs.find(({ model }) => model === name);
  if (job?.state === "failed") return failed(job, linkButton("Do something else", "#/"));
  if (job?.state !== "cancelled") return null;
  location.replace("#/");
  return loading();
}

/**
 * @param {Api.Job} job
 * @param {Content} [more]
 */
function failed(job, more) {
  const again = button("Try again", () => fetchReady(job.model, job.parameters), "primary");
  return card(TITLE, null, mishap(job, true), h("div.row", again, more));
}
