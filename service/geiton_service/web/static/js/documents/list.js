// Documents: how far each has come, and what to do with those chosen.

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
import { notify } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { badge, empty, loaded } from "../parts/states.js";
import { askForDetails, askToRemove, facts } from "./details.js";
import { askToExport } from "./export.js";
import { readerView } from "./reader.js";

const HEADINGS = ["Document", "Labelled", "#Sentences", "#Lemmas", "Role", ""];
const STATES = { "": "Any", false: "Not finished", true: "Finished" };

export function documentsView(page) {
  if (page.query.has("id")) return readerView(page, page.query.get("id"));
  const [pager, chosen, tools] = [new Pager(50), new Set(), h("div.row")];
  let terms = {};

  const list = loaded(async (reload) => {
    const { documents, next } = await page.get("documents", { ...terms, ...pager.query });
    if (!documents.length && !pager.offset) return nothing(page, terms);
    const rows = documents.map((about) => row(page, about, tick(about.id), reload));
    return [
      h("div.card.stack", table("Documents", HEADINGS, rows), tools),
      pager.buttons(next, reload),
    ];
  });

  function tick(id) {
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](id);
      drawTools();
    };
    const label = `Choose ${id}`;
    return h("input", { type: "checkbox", checked: chosen.has(id), "aria-label": label, onchange });
  }

  function drawTools() {
    const which = chosen.size ? count(chosen.size, "document") : "all";
    const limit = async () => {
      await page.startJob("select", { documents: [...chosen] });
      notify(`From now on, requests come from ${which}.`);
    };
    fill(
      tools,
      button(`Export ${which}…`, () => askToExport(page, [...chosen])),
      chosen.size > 0
        ? button(`Ask only about ${which}`, limit)
        : h("p.hint", "Tick documents to export those, or to be asked about those alone."),
    );
  }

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
  return h("div.stack", h("div", { role: "search" }, form(search, fields)), list);
}

function row(page, about, tick, reload) {
  const { id, words, labelled, role } = about;
  const link = h("a", { href: page.link("documents", { id }) }, h("bdi", id));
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
      linkButton("Search", page.link("review/search", { document: id }), "small"),
      button("Edit…", () => askForDetails(page, about, reload), "small"),
      session.may("admin") && button("Remove…", () => askToRemove(page, about, reload), "small"),
    ),
  ];
}

const nothing = (page, terms) =>
  Object.values(terms).some(Boolean)
    ? empty("No document matches", "To find a word in the text, search under Review.")
    : empty(
        "There are no documents",
        "Each file that is added becomes one, or several if it marks them.",
        session.may("admin") && linkButton("Add files", page.link("model/data"), "primary"),
      );
