// Documents: a list with each one's progress, and actions on those that are ticked.

import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import {
  button,
  field,
  form,
  input,
  linkButton,
  select,
  submit,
  table,
} from "../parts/controls.js";
import { layerChooser } from "../parts/layers.js";
import { notify } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { badge, empty, loaded } from "../parts/states.js";
import {
  askForDetails,
  askToRemove,
  documentLink,
  documentPath,
  facts,
  inLayer,
} from "./details.js";
import { askToExport } from "./export.js";
import { readerView } from "./reader.js";

/** @import { Page } from "../lib/page.js" */

const HEADINGS = ["Document", "Labelled", "#Sentences", "#Lemmas", "Role", ""];
const STATES = { "": "Any", false: "Not finished", true: "Finished" };

/** @param {Page} page */
export function documentsView(page) {
  const id = page.query.get("id");
  if (id !== null) return readerView(page, id);
  const pager = new Pager(50);
  const tools = h("div.row");
  /** @type {Set<string>} */
  const chosen = new Set();
  /** @type {FormValues} */
  let terms = {};

  const list = loaded(async (reload) => {
    const { documents, next } = await page.get("documents", { ...terms, ...pager.query });
    await untickRemoved(documents.map(({ id }) => id));
    if (!documents.length && !pager.offset) return nothing(page, terms);
    const rows = documents.map((about) => row(page, about, tick(about.id)));
    return [
      h("div.card.stack", table("Documents", HEADINGS, rows), tools),
      pager.buttons(next, reload),
    ];
  });

  page.corpus.watch(list.reload);

  /**
   * Untick the documents that have left the corpus, and name them.
   * @param {string[]} [present] Ids that need no checking.
   */
  async function untickRemoved(present = []) {
    const removed = [];
    for (const id of [...chosen].filter((id) => !present.includes(id))) {
      try {
        await page.get(documentPath(id));
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 404)) throw error;
        chosen.delete(id);
        removed.push(id);
      }
    }
    drawTools();
    return removed;
  }

  /** The ticked documents. None means all, so the loss of one must not pass in silence. */
  async function ticked() {
    const removed = await untickRemoved();
    if (!removed.length) return [...chosen];
    await list.reload();
    throw new Error(`Someone has removed ${removed.join(", ")}. Check the ticks, and try again.`);
  }

  /** @param {string} id */
  function tick(id) {
    const box = h("input", {
      type: "checkbox",
      checked: chosen.has(id),
      "aria-label": `Choose ${id}`,
    });
    box.addEventListener("change", () => {
      if (box.checked) chosen.add(id);
      else chosen.delete(id);
      drawTools();
    });
    return box;
  }

  function drawTools() {
    const which = chosen.size ? count(chosen.size, "document") : "all";
    const limit = async () => {
      await page.startJob("select", { documents: await ticked() });
      notify(`From now on, requests come from ${which}.`);
    };
    fill(
      tools,
      button(`Export ${which}…`, async () => askToExport(page, await ticked())),
      chosen.size > 0
        ? button(`Ask only about ${which}`, limit)
        : h("p.hint", "Tick documents to export those, or to be asked about those alone."),
    );
  }

  /** @param {FormValues} values */
  function search({ q, finished }) {
    terms = { q: q.trim(), finished };
    pager.rewind();
    return list.reload();
  }

  drawTools();
  const fields = h(
    "div.fields",
    field("Find", input("q", { type: "search" }), "In ids, file names and metadata"),
    field("State", select("finished", STATES)),
    submit("Search"),
  );
  const searching = h("div", { role: "search" }, form(search, fields));
  return h("div.stack", layerChooser(page), searching, list);
}

/**
 * @param {Page} page
 * @param {Api.Document} about
 * @param {Content} tick
 */
function row(page, about, tick) {
  const { id, words, role } = about;
  const labelled = about.layers[page.layer.name] ?? 0;
  const link = h("a", { href: documentLink(page, id) }, h("bdi", id));
  return [
    h(
      "div.ticked",
      tick,
      h("div", link, " ", about.finished && badge("✓ Finished", "good"), facts(about)),
    ),
    h(
      "div.row",
      h("span.meter", { "--share": words ? labelled / words : 0 }),
      `${number(labelled)} of ${count(words, "word")}`,
    ),
    number(about.sentences),
    number(about.lemmas),
    role === "train" ? "training" : badge(role),
    h(
      "div.row.end",
      linkButton("Search", page.link("review/search", { document: id, ...inLayer(page) }), "small"),
      button("Edit…", () => askForDetails(page, about), "small"),
      session.may("admin") && button("Remove…", () => askToRemove(page, about), "small"),
    ),
  ];
}

/**
 * @param {Page} page
 * @param {FormValues} terms
 */
const nothing = (page, terms) =>
  Object.values(terms).some(Boolean)
    ? empty("No document matches", "To find a word in the text, search under Review.")
    : empty(
        "There are no documents",
        "Each file that is added becomes one, or several if it marks them.",
        session.may("admin") && linkButton("Add files", page.link("model/data"), "primary"),
      );
