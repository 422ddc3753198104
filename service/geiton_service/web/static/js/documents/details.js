// A document's metadata and role, and removing it.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";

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
 * Change a document unless its revision is stale, and offer to undo the change.
 * @param {Page} page
 * @param {Api.Document} about
 * @param {object} changes
 * @param {string} message
 * @param {Action} reload
 */
export async function changeDocument(page, { id, revision }, changes, message, reload) {
  const { change } = await page.record(documentPath(id), { ...changes, revision }, "PATCH");
  notify(message, page.undoing(change, reload));
  await reload();
}

/**
 * @param {Page} page
 * @param {Api.Document} about
 * @param {Action} reload
 */
export function askForDetails(page, about, reload) {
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
      return changeDocument(page, about, changes, "Saved.", reload);
    },
  });
}

/**
 * @param {Page} page
 * @param {Api.Document} about
 * @param {Action} reload
 */
export function askToRemove(page, { id, sentences, labelled }, reload) {
  const loss = `${count(sentences, "sentence")} and ${count(labelled, "label")}`;
  return ask({
    title: ["Remove ", h("bdi", id), "?"],
    content: h("p", `It leaves the corpus, with ${loss}. This can be undone.`),
    confirm: "Remove",
    kind: "danger",
    async act() {
      const { change } = await page.record(documentPath(id), {}, "DELETE");
      notify("The document is removed.", page.undoing(change, reload));
      await reload();
    },
  });
}
