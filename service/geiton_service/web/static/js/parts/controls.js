// Buttons, fields, forms and tables.

import { fill, h, randomId } from "../lib/dom.js";
import { complain } from "./notices.js";

/** A button that shows it is busy until `act` ends, and reports a failure. */
export function button(label, act, kind = "plain") {
  const element = h(`button.button.${kind}`, { type: "button" }, label);
  if (typeof label === "string") element.dataset.focus = label;
  element.addEventListener("click", () => whileBusy(element, act).catch(complain));
  return element;
}

/** A button that names its shortcut. */
export function keyButton(label, key, act, kind) {
  const element = button([label, h("kbd", { "aria-hidden": true }, key)], act, kind);
  element.setAttribute("aria-keyshortcuts", key === "Esc" ? "Escape" : key);
  return element;
}

export const submit = (label, kind = "primary") => h(`button.button.${kind}`, label);

export const linkButton = (label, href, kind = "plain") => h(`a.button.${kind}`, { href }, label);

/** A form that hands `act` its values by name, and shows a failure beneath itself. */
export function form(act, ...children) {
  const problem = h("div", { role: "alert" });
  const element = h("form.stack", children, problem);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(problem);
    whileBusy(event.submitter ?? element, () => act(valuesOf(element))).catch((error) =>
      fill(problem, !error.isDeclined && h("p.problem", error.message)),
    );
  });
  return element;
}

export const valuesOf = (element) => Object.fromEntries(new FormData(element));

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

export const input = (name, attributes) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", ...attributes });

export const numberInput = (name, value, min, max, attributes) =>
  input(name, { type: "number", value, min, max, required: true, ...attributes });

export const checkbox = (name, label, checked) =>
  h("label.row.check", h("input", { type: "checkbox", name, value: "true", checked }), label);

/** A line that says what each key does. */
export const keyTips = (tips) =>
  h(
    "p.hint.keys.tip",
    Object.entries(tips).map(([key, use], place) => [place > 0 && " · ", h("kbd", key), ` ${use}`]),
  );

/** `choices` maps each value to its label; a list of pairs keeps numeric values in order. */
export function select(name, choices, current) {
  const pairs = Array.isArray(choices) ? choices : Object.entries(choices);
  const option = ([value, label]) => h("option", { value, selected: value === current }, label);
  return h("select", { name }, pairs.map(option));
}

/** A heading that starts with `#` is a column of figures. An empty one holds actions. */
export function table(name, headings, rows) {
  const kinds = headings.map((text) => ({ figure: text.startsWith("#"), actions: !text }));
  const titles = headings.map((text) => text.replace("#", ""));
  const heading = (text, column) =>
    h("th", { scope: "col", classes: kinds[column] }, text || h("span.unseen", "Actions"));
  const cell = (content, column) =>
    h("td", { classes: kinds[column], "data-heading": titles[column] }, content);
  const body = h(
    "tbody",
    rows.map((cells) => h("tr", cells.map(cell))),
  );
  return scroller(
    name,
    h(
      "table",
      { classes: { wide: headings.length > 3 } },
      h("thead", h("tr", titles.map(heading))),
      body,
    ),
  );
}

/** Let something wide scroll by itself, with the keyboard too. */
export const scroller = (name, content) =>
  h("div.scroller", { tabindex: 0, role: "group", "aria-label": name }, content);

// A disabled button would lose the keyboard's focus, so it is only marked.
async function whileBusy(element, act) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await act();
  } finally {
    element.ariaBusy = null;
  }
}
