// Cards, and placeholders for content that is loading, empty, failed or not allowed.

import { defined, fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { button } from "./controls.js";

/** @import { Page } from "../lib/page.js" */

/**
 * @param {string} title
 * @param {string | null} lead
 * @param {...Content} content
 */
export const card = (title, lead, ...content) =>
  h(
    "section.card.stack",
    { "aria-label": title },
    h("header", h("h2", title), lead && h("p.hint", lead)),
    content,
  );

export const loading = (message = "Loading…") =>
  h("p.loading", { role: "status" }, h("span.spinner"), message);

/**
 * @param {string} title
 * @param {string} advice
 * @param {...Content} actions
 */
export const empty = (title, advice, ...actions) =>
  h("div.empty", h("h2", title), h("p", advice), actions.some(Boolean) && h("div.row", actions));

/**
 * @param {Error} error
 * @param {Action} retry
 */
export const failure = (error, retry) =>
  h(
    "div.empty",
    { role: "alert" },
    h("h2", "This could not be loaded"),
    h("p", error.message),
    h("div.row", button("Try again", retry)),
  );

/**
 * @param {Api.Scope} scope
 * @param {string} doing
 */
export const lacksScope = (scope, doing) =>
  `${doing} needs a token with the scope “${scope}”; yours has “${defined(session.caller).scope}”.`;

/**
 * Return `make()` if the token has the scope, and an explanation otherwise.
 * @template {Content} T
 * @param {Api.Scope} scope
 * @param {string} doing
 * @param {() => T} make
 */
export const allowed = (scope, doing, make) =>
  session.may(scope) ? make() : h("p.hint", lacksScope(scope, doing));

/**
 * An element that shows the result of `make`. Its `reload` method calls `make` again, and keeps the
 * old content until the new is ready.
 * @param {(reload: () => Promise<void>) => Promise<Content>} make
 */
export function loaded(make) {
  const element = reloadable(make);
  element.reload();
  return element;
}

/**
 * An element that shows the result of `make`, and again whenever the model or its jobs change.
 * With `part`, only a change in that part of the model counts, so that others leave a form alone.
 * @param {Page} page
 * @param {() => Content | Promise<Content>} make
 * @param {(model: Api.Model) => unknown} [part]
 */
export function following(page, make, part) {
  const element = reloadable(async () => make());
  let shown = "";
  page.watch.add(() => {
    const before = shown;
    shown = JSON.stringify([part?.(page.model)]);
    return (!part || shown !== before) && element.reload();
  });
  return element;
}

/** @param {(reload: () => Promise<void>) => Promise<Content>} make */
function reloadable(make) {
  const element = h("div.stack", loading());
  /** @type {Promise<Content> | null} */
  let latest = null;
  const reload = async () => {
    const attempt = (latest = make(reload).catch((error) => failure(error, reload)));
    const content = await attempt;
    if (attempt !== latest) return;
    const folds = () => [...element.querySelectorAll("details")];
    const wereOpen = folds().map(({ open }) => open);
    fill(element, content);
    folds().forEach((fold, place) => (fold.open ||= wereOpen[place]));
  };
  return Object.assign(element, { reload });
}

/** @param {(string | false)[]} warnings */
export const cautions = (warnings) => warnings.map((text) => text && h("p.caution", text));

/**
 * @param {Content} text
 * @param {string} [kind]
 */
export const badge = (text, kind = "plain") => h(`span.badge.${kind}`, text);

/** @typedef {[label: string, value: string, note?: string]} Figure */
/**
 * A row of headline figures.
 * @param {...(Figure | false | null)} items
 */
export const figures = (...items) =>
  h(
    "dl.figures",
    items
      .filter((item) => !!item)
      .map(([label, value, note]) =>
        h("div", h("dt", label), h("dd", h("b", value), note && h("small", note))),
      ),
  );
