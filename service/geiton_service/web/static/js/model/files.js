// Choosing a file, and saying how to read it.

import { ApiError } from "../lib/api.js";
import { offered, titles } from "../lib/capabilities.js";
import { defined, fill, h, randomId } from "../lib/dom.js";
import { withoutHints } from "../lib/format.js";
import { button, checkbox, field, form, input, select, submit } from "../parts/controls.js";
import { layerSelect } from "../parts/layers.js";

/** @import { Page } from "../lib/page.js" */

const ENCODINGS = ["utf-8", "utf-16", "windows-1253", "iso-8859-7", "windows-1252", "windows-1254"];
// A refusal lists each likely reading in a hint, as the command's options and what they give.
const READING = /^ {2}(--.+?) {2}\((.*)\)$/gm;
const OPTION = /--([a-z-]+) (?:([^\s']+)|'(.*)')/g;

/**
 * An unseen input, for a label to wrap. The same file may be chosen twice.
 * @param {(files: File[]) => void} take
 */
export function fileInput(take) {
  const chooser = h("input.unseen", { type: "file", multiple: true });
  chooser.addEventListener("change", () => {
    take([...defined(chooser.files)]);
    chooser.value = "";
  });
  return chooser;
}

/**
 * @param {string} label
 * @param {(files: File[]) => void} take
 */
export const fileButton = (label, take) => h("label.button", fileInput(take), label);

export function encodingField() {
  const id = randomId();
  const element = field("Encoding", input("encoding", { list: id, placeholder: "utf-8" }));
  const options = ENCODINGS.map((value) => h("option", { value }));
  element.append(h("datalist", { id }, options));
  return element;
}

/** @param {Page} page */
export const layerField = (page) =>
  field("Layer", layerSelect(page, { unset: "As the file shows" }));

export const sheetField = () => field("Sheet", input("sheet"));

/** The options of a corpus file, apart from its layer, encoding and sheet. */
export const formatFields = () => [
  field("Format", select("format", [["", "As it looks"], ...titles(offered.import_formats)])),
  field("Word column", input("word_column")),
  field("Tag column", input("tag_column")),
  field("Text field", input("text_field")),
  checkbox("main_text", "Only a web page's main text"),
  checkbox("presegmented", "Each line is a sentence"),
  checkbox("skip_bad", "Skip bad records"),
];

/**
 * The options of a file whose annotations must be labels.
 * @param {Page} page
 */
export const labelledFileFields = (page) => [
  layerField(page),
  field(
    "If a tagger wrote it",
    select("as", { "": "Refuse it", labels: "Someone has checked it" }),
  ),
  encodingField(),
  sheetField(),
  formatFields(),
];

/** @param {Content} fields */
export const readingOptions = (fields) =>
  h("details", h("summary", "How to read it"), h("div.fields", fields));

/**
 * The options that have been given in a form, without its files.
 * @param {HTMLFormElement} element
 * @returns {FormValues}
 */
export const givenIn = (element) =>
  Object.fromEntries(
    [...new FormData(element)]
      .map(([name, value]) => [name, typeof value === "string" && value.trim()])
      .filter(([, value]) => value),
  );

/**
 * @param {HTMLFormElement} options
 * @param {string} name
 * @param {string} value
 */
export function fillIn(options, name, value) {
  const control = options.elements.namedItem(name);
  if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement) {
    control.value = value;
  }
}

/**
 * Why a file was refused, with a button for each likely reading. One fills in `options`, and
 * calls `retry`.
 * @param {string} message As the service gave it, with its hints.
 * @param {HTMLFormElement} options
 * @param {Action} retry
 */
export function refusal(message, options, retry) {
  /** @param {string} reading */
  function choose(reading) {
    for (const [, name, plain, quoted] of reading.matchAll(OPTION)) {
      fillIn(options, name.replace("-", "_"), plain ?? quoted.replaceAll(`'"'"'`, "'"));
    }
    return retry();
  }

  const choices = [...message.matchAll(READING)].map(([, reading, shown]) =>
    button(`Read ${shown}`, () => choose(reading), "small"),
  );
  return [h("p.problem", { role: "alert" }, withoutHints(message)), h("div.row", choices)];
}

/**
 * A form that sends a file with its reading options. A refused file stays chosen, for another try.
 * @param {object} options
 * @param {string} options.label
 * @param {string} [options.hint]
 * @param {boolean} [options.multiple]
 * @param {Content} options.fields
 * @param {string} options.confirm
 * @param {(files: File[], options: FormValues) => Promise<unknown>} options.send
 */
export function filePicker({ label, hint, multiple, fields, confirm, send }) {
  const chooser = h("input", { type: "file", required: true, multiple });
  const [options, outcome] = [readingOptions(fields), h("div.stack.tight")];
  const go = submit(confirm, "plain");
  const element = form(act, h("div.fields", field(label, chooser, hint), go), outcome, options);
  chooser.addEventListener("change", () => fill(outcome));

  async function act() {
    fill(outcome);
    try {
      await send([...defined(chooser.files)], givenIn(element));
      element.reset();
    } catch (error) {
      if (!(error instanceof ApiError) || error.isTransient) throw error;
      options.open = true;
      fill(
        outcome,
        refusal(error.detail, element, () => element.requestSubmit(go)),
      );
    }
  }

  return element;
}
