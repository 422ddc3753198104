// Asks for confirmation of a new tag that looks like a typo.

import { h } from "../lib/dom.js";
import { ask } from "../parts/dialogs.js";
import { parse } from "./labels.js";

/** @import { TagSet } from "./tag-set.js" */

/**
 * Ask the user if a tag has a feature or value that neither UD nor the tag set knows. Returns false
 * if they cancel.
 * @param {TagSet} tagSet
 * @param {string[]} tags
 */
export async function isMeant(tagSet, tags) {
  const odd = tags.flatMap((tag) => tagSet.unknownFeatures(parse(tag).features));
  if (tagSet.layer !== "morphology" || !odd.length) return true;
  /** @param {[string, string]} feature */
  const doubt = ([name, value]) => {
    const values = tagSet.valuesOf(name, null, true);
    const alike = values.filter((one) => one[0].toLowerCase() === value[0].toLowerCase());
    const known = values.length
      ? `${name} has ${(alike.length ? alike : values).join(", ")}, but no ${value}`
      : `there is no feature ${name}`;
    return `In Universal Dependencies and this tag set, ${known}.`;
  };
  return ask({
    title: "Is this a typo?",
    content: [...new Set(odd.map(doubt))].map((text) => h("p.caution", text)),
    confirm: "It is right",
    kind: "plain",
  });
}
