// Cards, and what stands in one while it is loading, empty, failed or not allowed.

import { fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { button } from "./controls.js";

export const card = (title, lead, ...content) =>
  h(
    "section.card.stack",
    { "aria-label": title },
    h("header", h("h2", title), lead && h("p.hint", lead)),
    content,
  );

export const loading = (message = "Loading…") =>
  h("p.loading", { role: "status" }, h("span.spinner"), message);

export const empty = (title, advice, ...actions) =>
  h("div.empty", h("h2", title), h("p", advice), actions.some(Boolean) && h("div.row", actions));

export const failure = (error, retry) =>
  h(
    "div.empty",
    { role: "alert" },
    h("h2", "This could not be loaded"),
    h("p", error.message),
    h("div.row", button("Try again", retry)),
  );

export const lacksScope = (scope, doing) =>
  `${doing} needs a token with the scope “${scope}”; yours has “${session.caller.scope}”.`;

/** Give `make()` to those whose token has the scope, and the reason to the others. */
export const allowed = (scope, doing, make) =>
  session.may(scope) ? make() : h("p.hint", lacksScope(scope, doing));

/** An element that shows what `make` comes to. `reload` keeps the old content up meanwhile. */
export function loaded(make) {
  const element = h("div.stack", loading());
  let latest = null;
  element.reload = async () => {
    const attempt = (latest = make(element.reload).catch((e) => failure(e, element.reload)));
    const content = await attempt;
    if (attempt === latest) fill(element, content);
  };
  element.reload();
  return element;
}

export const badge = (text, kind = "plain") => h(`span.badge.${kind}`, text);

/** Headline figures, from [label, value, note] lists. */
export const figures = (...items) =>
  h(
    "dl.figures",
    items
      .filter(Boolean)
      .map(([label, value, note]) =>
        h("div", h("dt", label), h("dd", h("b", value), note && h("small", note))),
      ),
  );
