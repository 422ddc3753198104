// Ready models, which the service builds from public treebanks.

import * as api from "../lib/api.js";
import { offered } from "../lib/capabilities.js";
import { fill, h } from "../lib/dom.js";
import { button, field, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { jobPanel } from "../parts/jobs.js";
import { complain } from "../parts/notices.js";
import { session } from "../lib/session.js";

/** @import { Page } from "../lib/page.js" */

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
    async act({ name }) {
      await api.post("jobs", { kind: "download", model: name });
      location.hash = `#/${name}/try`;
    },
  });
}

/**
 * The progress or failure of this model's download job, or null if it has none.
 * @param {Page} page
 */
export async function building(page) {
  if (!session.may("admin")) return null;
  const { jobs } = await api.get("jobs", { model: page.model.name, kind: "download", limit: 1 });
  if (!jobs.length || jobs[0].state === "cancelled") return null;
  const onDone = () => dispatchEvent(new Event("hashchange"));
  const panel = jobPanel(page, "download", { show: () => "It is ready.", onDone });
  panel.watch(jobs[0]).catch(complain);
  const again = jobs[0].state === "failed" && button("Try again", () => panel.start());
  return h(
    "div.card.stack",
    h("h2", "Getting a ready model"),
    panel.element,
    again && h("div.row", again),
  );
}
