// Tells a likely typo from a tag that the set merely lacks.

import { h } from "../lib/dom.js";
import { ask } from "../parts/dialogs.js";
import { parse } from "./labels.js";

/** Ask before tags are made with a feature or value that neither UD nor the tag set knows. */
export async function isMeant(tagSet, tags) {
  const odd = tags.flatMap((tag) => tagSet.unknownFeatures(parse(tag).features));
  if (tagSet.task !== "morphology" || !odd.length) return true;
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
