// Review: every change to the corpus, and a way to undo each.

import { h } from "../lib/dom.js";
import { count, number, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { askToTakeBack } from "../model/data.js";
import { button, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { badge, card, empty, loaded } from "../parts/states.js";
import { corpusText, tagView } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

const HEADINGS = ["#No.", "What", "#Words", "#Sentences", "By", "When", ""];
const ADMINS_ACTIONS = ["rename", "declare", "withdraw", "remove", "move"];

/** @param {Page} page */
export function historyView(page) {
  const pager = new Pager(50);
  const list = loaded(async (reload) => {
    const { changes, next } = await page.get("corpus/changes", pager.query);
    if (!changes.length) {
      return empty("Nothing has happened yet", "Uploads and labels are listed here.");
    }
    /** @param {Api.Change} change */
    const row = (change) => [
      String(change.change),
      [h("bdi", change.summary), edits(page, change)],
      number(change.words),
      number(change.sentences),
      authorOf(change),
      time(change.at),
      undoing(page, change, reload),
    ];
    return [
      table("Changes", HEADINGS, changes.map(row)),
      pager.buttons(next, reload, ["Newer", "Older"]),
    ];
  });
  page.corpus.watch(list.reload);
  return card("History", "Nothing is overwritten: an undone change stays on the list.", list);
}

/**
 * Annotator names are not verified, so the token's name is shown too if it differs.
 * @param {Api.Change | Api.LabelEvent} change
 */
export const authorOf = ({ by, token }) => [
  h("bdi", by ?? token ?? "–"),
  by && token && token !== by && h("small.line", `with the token ${token}`),
];

/**
 * @param {Page} page
 * @param {Api.Change} change
 */
function edits(page, { edits: list, words, source }) {
  if (!list.length || source === "upload") return null;
  if (list.length === 1) return h("small.line", corpusText(list[0].text));
  /**
   * @param {string} field
   * @param {string | null} text
   * @param {string | null} rival
   */
  const value = (field, text, rival) => {
    if (field !== "lemma") return tagView(text, rival);
    return text ? corpusText(text) : h("i", "no lemma");
  };
  /** @param {Api.WordEdit} edit */
  const item = ({ form, layer, field, old, new: now }) =>
    h(
      "li",
      [corpusText(form), field !== "tag" && h("small", ` (${page.layerNamed(layer).title})`)],
      [": ", value(field, old, now), " → ", value(field, now, old)],
    );
  /** @param {[string, Api.WordEdit[]]} group */
  const sentence = ([text, items]) => [h("small.line", corpusText(text)), h("ul", items.map(item))];
  return h(
    "details",
    h("summary", list.length < words ? `The first of ${count(words, "word")}` : "Each word"),
    [...Map.groupBy(list, ({ text }) => text)].map(sentence),
  );
}

/**
 * @param {Page} page
 * @param {Api.Change} change
 * @param {Action} reload
 */
function undoing(page, change, reload) {
  const { source, actions } = change;
  if (change.undone) return badge("undone");
  if (source === "undo" || actions.every((action) => action === "undo")) return null;
  const isWide =
    ["upload", "collect"].includes(source) || actions.some((one) => ADMINS_ACTIONS.includes(one));
  if (isWide && !session.may("admin")) return null;
  if (source === "upload") {
    return button("Take back…", () => askToTakeBack(page, change, reload), "small");
  }
  const undo = async () => {
    await page.corpus.revert(change.change);
    notify(`Change ${change.change} is undone.`);
  };
  if (source !== "collect") return button("Undo", undo, "small");
  const question = {
    title: "Take back these collected sentences?",
    content: h("p", "They leave the corpus for good, except those that people have labelled."),
    confirm: "Take back",
    kind: "danger",
    act: undo,
  };
  return button("Take back…", () => ask(question), "small");
}
