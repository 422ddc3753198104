// Buttons, fields, forms and tables.

import { fill, h, randomId } from "../lib/dom.js";
import { complain } from "./notices.js";

/**
 * A button that is marked as busy until `act` ends, and reports any error. `kind` is its CSS
 * classes, joined by dots.
 * @param {Content} label
 * @param {Action} act
 * @param {string} [kind]
 */
export function button(label, act, kind = "plain") {
  const element = h(`button.button.${kind}`, { type: "button" }, label);
  if (typeof label === "string") element.dataset.focus = label;
  element.addEventListener("click", () => whileBusy(element, act).catch(complain));
  return element;
}

/**
 * A button that shows its shortcut key.
 * @param {string} label
 * @param {string} key
 * @param {Action} act
 * @param {string} [kind]
 */
export function keyButton(label, key, act, kind) {
  const element = button([label, h("kbd", { "aria-hidden": true }, key)], act, kind);
  element.setAttribute("aria-keyshortcuts", key.replace("Esc", "Escape").replace("Ctrl", "Control"));
  return element;
}

/**
 * @param {string} label
 * @param {string} [kind]
 */
export const submit = (label, kind = "primary") => h(`button.button.${kind}`, label);

/**
 * @param {string} label
 * @param {string} href
 * @param {string} [kind]
 */
export const linkButton = (label, href, kind = "plain") => h(`a.button.${kind}`, { href }, label);

/**
 * A form that passes its values to `act`, and shows any error beneath itself.
 * @param {(values: FormValues) => unknown} act
 * @param {...Content} children
 */
export function form(act, ...children) {
  const problem = h("div", { role: "alert" });
  const element = h("form.stack", children, problem);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(problem);
    whileBusy(event.submitter ?? element, () => act(valuesOf(element))).catch((error) => {
      if (error.isDeclined) return;
      fill(problem, h("p.problem", error.message)).scrollIntoView({ block: "nearest" });
    });
  });
  return element;
}

/**
 * A form's values, typed as text. Read a file from its input instead.
 * @param {HTMLFormElement} element
 */
export const valuesOf = (element) =>
  /** @type {FormValues} */ (Object.fromEntries(new FormData(element)));

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  const id = (control.id = randomId());
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div.field",
    h("label", { for: id }, label),
    control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/**
 * Show or hide some fields. The values of hidden ones are not sent, or checked.
 * @param {HTMLElement} element
 * @param {boolean} isShown
 */
export function showField(element, isShown) {
  element.hidden = !isShown;
  for (const control of element.querySelectorAll("input, select")) {
    control.toggleAttribute("disabled", !isShown);
  }
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export const input = (name, attributes) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", ...attributes });

/**
 * @param {string} name
 * @param {number | null} value
 * @param {number} min
 * @param {number | null} max
 * @param {Attributes} [attributes]
 */
export const numberInput = (name, value, min, max, attributes) =>
  input(name, { type: "number", value, min, max, required: true, ...attributes });

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} [checked]
 */
export const checkbox = (name, label, checked) =>
  h("label.row.check", h("input", { type: "checkbox", name, value: "true", checked }), label);

/**
 * A line that says what each key does.
 * @param {Record<string, string>} tips
 */
export const keyTips = (tips) =>
  h(
    "p.hint.keys.tip",
    Object.entries(tips).map(([key, use], place) => [place > 0 && " · ", h("kbd", key), ` ${use}`]),
  );

/**
 * `choices` maps values to labels. Pass [value, label] pairs if any value is numeric, since an
 * object would reorder those.
 * @param {string} name
 * @param {Record<string, string> | string[][]} choices
 * @param {string} [current]
 */
export function select(name, choices, current) {
  const pairs = Array.isArray(choices) ? choices : Object.entries(choices);
  /** @param {string[]} choice */
  const option = ([value, label]) => h("option", { value, selected: value === current }, label);
  return h("select", { name }, pairs.map(option));
}

/**
 * A heading that starts with `#` marks a numeric column, and an empty one a column of buttons.
 * @param {string} name
 * @param {string[]} headings
 * @param {Content[][]} rows
 * @param {{ wide?: boolean }} [options] On a phone, each row of a wide table becomes a list.
 */
export function table(name, headings, rows, { wide = headings.length > 3 } = {}) {
  const kinds = headings.map((text) => ({ figure: text.startsWith("#"), actions: !text }));
  const titles = headings.map((text) => text.replace("#", ""));
  /**
   * @param {string} text
   * @param {number} column
   */
  const heading = (text, column) =>
    h("th", { scope: "col", classes: kinds[column] }, text || h("span.unseen", "Actions"));
  /**
   * @param {Content} content
   * @param {number} column
   */
  const cell = (content, column) =>
    h("td", { classes: kinds[column], "data-heading": titles[column] }, content);
  const body = h(
    "tbody",
    rows.map((cells) => h("tr", cells.map(cell))),
  );
  return scroller(
    name,
    h("table", { classes: { wide } }, h("thead", h("tr", titles.map(heading))), body),
  );
}

/**
 * Wrap wide content in a region that scrolls, by keyboard too.
 * @param {string} name
 * @param {Content} content
 */
export const scroller = (name, content) =>
  h("div.scroller", { tabindex: 0, role: "group", "aria-label": name }, content);

/**
 * Sets `aria-busy` rather than `disabled`, because a disabled button loses focus.
 * @param {HTMLElement} element
 * @param {Action} act
 */
async function whileBusy(element, act) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await act();
  } finally {
    element.ariaBusy = null;
  }
}
