// Model: the tags that annotators may use.

import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, input, select, table } from "../parts/controls.js";
import { Declined, ask } from "../parts/dialogs.js";
import { hasTags, layerChooser } from "../parts/layers.js";
import { allowed, badge, card, empty, loaded } from "../parts/states.js";
import { tagView } from "../parts/text.js";
import { entityType } from "../tags/labels.js";
import { isMeant } from "../tags/new-tag.js";
import { TagSet } from "../tags/tag-set.js";
import { spelledOut } from "./layers.js";

/** @import { Page } from "../lib/page.js" */

const MOST_SHOWN = 100;
const PARTS = {
  tag: "A whole tag",
  head: "A part of speech, in every tag",
  feature: "A feature, as Case or Case=Dat, in every tag",
};

/** @param {Page} page */
export function tagsView(page) {
  const list = loaded(() => tagList(page));
  page.corpus.watch(list.reload);
  return [layerChooser(page, ({ kind }) => kind !== "lemma"), list];
}

/** @param {Page} page */
async function tagList(page) {
  const { name: layer, main } = page.layer;
  const { tags, all_of_ud } = await page.get("tags", { layer });
  /** @param {string} tag */
  const search = (tag) =>
    page.link("review/search", { tag, exact: "true", ...(!main && { layer }) });
  /** @param {string} tag */
  const rename = (tag) => askToRename(page, tag);
  /** @param {Api.TagUse} use */
  const row = ({ tag, count: uses, declared }) => [
    [tagView(tag), " ", declared && badge("declared")],
    uses > 0 && session.may("annotate") && hasTags(page.layer)
      ? h("a", { href: search(tag) }, number(uses))
      : number(uses),
    session.may("admin") && (uses > 0 || declared) && button("Rename…", () => rename(tag), "small"),
  ];
  const list = h("div.stack");
  const filter = input("filter", { type: "search", oninput: draw });

  function draw() {
    const wanted = filter.value.toLowerCase().split(/[\s|]+/);
    const found = tags.filter(({ tag }) =>
      wanted.every((part) => tag.toLowerCase().includes(part)),
    );
    fill(
      list,
      found.length
        ? table("Tags", ["Tag", "#Words", ""], found.slice(0, MOST_SHOWN).map(row))
        : empty("No tags", tags.length ? "None matches." : "Declare some, or add a labelled file."),
      found.length > MOST_SHOWN &&
        h("p.hint", `These are the commonest ${MOST_SHOWN} of ${number(found.length)}.`),
    );
  }

  draw();
  const lead = all_of_ud
    ? "Until tags are declared or uploaded, any tag of Universal Dependencies may be used."
    : `${count(tags.length, "tag")}. An annotator has to ask explicitly for any other.`;
  const declare = () => button("Declare the tag set…", () => askToDeclare(page, tags));
  const tools = h("div.fields", field("Filter", filter), allowed("admin", "Changing it", declare));
  return card("Tag set", lead, tools, list);
}

/**
 * @param {Page} page
 * @param {string[]} tags
 */
async function checkSpelling(page, tags) {
  if (!(await isMeant(await TagSet.of(page, page.layer.name), tags))) throw new Declined();
}

/**
 * @param {Page} page
 * @param {Api.TagUse[]} tags
 */
function askToDeclare(page, tags) {
  const { name, kind, main } = page.layer;
  const isEntities = kind === "span";
  const area = h("textarea", { name: "tags", rows: 10, spellcheck: "false" });
  const was = tags.filter((use) => use.declared).map((use) => use.tag);
  area.value = was.toSorted().join("\n");
  const example = isEntities
    ? "A type such as PER is enough."
    : `For example: ${kind === "arc" ? "nsubj" : "NOUN|Case=Acc"}.`;
  return ask({
    title: "Declare the tag set",
    content: field("One tag a line", area, `${example} Tags that labels already use stay allowed.`),
    confirm: "Declare",
    async act(values) {
      const lines = values.tags.split("\n").map((line) => line.trim());
      // Without a layer, entity tags make a blank model one of entities.
      const layer = main ? undefined : name;
      const body = { layer, tags: spelledOut(lines.filter(Boolean), isEntities), was };
      await checkSpelling(page, body.tags);
      await page.corpus.change("The tag set is declared.", () => page.record("tags", body, "PUT"));
    },
  });
}

/**
 * @param {Page} page
 * @param {string} tag
 */
function askToRename(page, tag) {
  // An entity's type is renamed in its B- and I- tags alike.
  const type = page.layer.kind === "span" && entityType(tag);
  /** @param {string} key */
  const name = (key) => input(key, { value: type || tag, required: true });
  return ask({
    title: "Rename throughout the corpus",
    content: [
      page.layer.kind === "tag" && field("What", select("part", PARTS)),
      field("From", name("old")),
      field("To", name("new"), "Naming it as another merges the two."),
    ],
    confirm: "Rename",
    async act(values) {
      const body = {
        part: values.part ?? (type ? "head" : "tag"),
        old: values.old.trim(),
        new: values.new.trim(),
      };
      await checkSpelling(page, [body.part === "feature" ? `_|${body.new}` : body.new]);
      await page.corpus.change("Renamed.", () =>
        page.record("tags/rename", { ...body, layer: page.layer.name }),
      );
    },
  });
}
