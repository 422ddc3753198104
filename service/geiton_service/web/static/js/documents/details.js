// A document's metadata and role, and removing it.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";

/** @import { Page } from "../lib/page.js" */

export const ROLES = {
  train: "Training",
  dev: "Dev, to steer training",
  test: "Test, only to report on",
};

/**
 * @param {string} id
 * @returns {`documents/${string}`}
 */
export const documentPath = (id) => `documents/${encodeURIComponent(id)}`;

/**
 * The address of a document, in the view's layer.
 * @param {Page} page
 * @param {string} id
 * @param {Record<string, string>} [place]
 */
export const documentLink = (page, id, place) =>
  page.link("documents", { id, ...inLayer(page), ...place });

/**
 * The query that keeps another view to this one's layer.
 * @param {Page} page
 * @returns {Record<string, string>}
 */
export const inLayer = ({ layer }) => (layer.main ? {} : { layer: layer.name });

/**
 * A metadata value as text. It may be any JSON value.
 * @param {unknown} value
 */
function textOf(value) {
  if (value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * Its file and metadata, on one line.
 * @param {Api.Document} about
 */
export function facts({ file, metadata }) {
  const pairs = Object.entries(metadata).map(([name, value]) => `${name}: ${textOf(value)}`);
  const parts = [file, ...pairs].filter(Boolean);
  return h(
    "small.line",
    parts.map((text, place) => [place > 0 && " · ", h("bdi", text)]),
  );
}

/**
 * Change a document unless its revision is stale.
 * @param {Page} page
 * @param {Api.Document} about
 * @param {object} changes
 * @param {string} message
 */
export const changeDocument = (page, { id, revision }, changes, message) =>
  page.corpus.change(message, (renewed) =>
    page.record(documentPath(id), { ...changes, revision: renewed(revision) }, "PATCH"),
  );

/**
 * @param {Page} page
 * @param {Api.Document} about
 */
export function askForDetails(page, about) {
  /** @param {[string, unknown]} entry */
  const pair = ([name, value]) =>
    h(
      "div.row.pair-of-fields",
      input("name", { value: name, placeholder: "Name", "aria-label": "Name" }),
      input("value", {
        value: textOf(value),
        placeholder: "Value",
        "aria-label": name || "Value",
        dir: "auto",
      }),
    );
  const pairs = h("div.stack.tight", Object.entries(about.metadata).map(pair), pair(["", ""]));
  const roles = about.role in ROLES ? ROLES : { [about.role]: "Several, as they are", ...ROLES };

  function changedMetadata() {
    const typed = [...pairs.children].map((row) =>
      [...row.querySelectorAll("input")].map((f) => f.value.trim()),
    );
    if (typed.some(([name, value]) => value && !name)) throw new Error("A value lacks its name.");
    const now = new Map(typed.flatMap(([name, value]) => (value ? [[name, value]] : [])));
    const removed = Object.keys(about.metadata).filter((name) => !now.has(name));
    // Send only what was edited. The fields hold text, which would replace a number or a list.
    const shown = new Map(
      Object.entries(about.metadata).map(([name, value]) => [name, textOf(value).trim()]),
    );
    const edited = [...now].filter(([name, value]) => value !== shown.get(name));
    return Object.fromEntries([...removed.map((name) => [name, null]), ...edited]);
  }

  return ask({
    title: h("bdi", about.id),
    content: [
      session.may("admin") &&
        field("Use as", select("role", roles, about.role), "Dev and test are never trained on."),
      h("h3", "Metadata"),
      pairs,
      h(
        "div.row.spread",
        h("small", "An empty value removes its name."),
        button("Another field", () => pairs.append(pair(["", ""])), "small.repeatable"),
      ),
    ],
    confirm: "Save",
    act({ role = about.role }) {
      const changes = { metadata: changedMetadata(), ...(role !== about.role && { role }) };
      return changeDocument(page, about, changes, "The document's details are saved.");
    },
  });
}

/**
 * @param {Page} page
 * @param {Api.Document} about
 */
export async function askToRemove(page, { id }) {
  const { sentences, layers } = await page.get(documentPath(id));
  const labelled = Object.values(layers).reduce((sum, words) => sum + words, 0);
  const loss = `${count(sentences, "sentence")} and ${count(labelled, "label")}`;
  return ask({
    title: ["Remove ", h("bdi", id), "?"],
    content: h("p", `It leaves the corpus, with ${loss}. This can be undone.`),
    confirm: "Remove",
    kind: "danger",
    act: () =>
      page.corpus.change("The document is removed.", () =>
        page.record(documentPath(id), { layers }, "DELETE"),
      ),
  });
}
