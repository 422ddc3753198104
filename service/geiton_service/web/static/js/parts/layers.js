// Choosing one of a model's layers.

import { h } from "../lib/dom.js";
import { select } from "./controls.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Api.Layer} layer */
export const hasTags = ({ kind }) => kind === "tag" || kind === "span";

/**
 * Links that open this view for another layer, which `page.layer` then is. Nothing is shown if
 * there is no choice.
 * @param {Page} page
 * @param {(layer: Api.Layer) => boolean} [fits] Which layers the view can show.
 * @param {string[]} [dropped] Keys of the address's query that hold for the present layer alone.
 */
export function layerChooser(page, fits = hasTags, dropped = []) {
  const layers = page.layers.filter(fits);
  /** @param {Api.Layer} layer */
  const link = ({ name, title }) => {
    // The view may have changed its address since it was opened.
    const address = () => {
      const [path, search] = location.hash.split("?");
      const query = new URLSearchParams(search);
      for (const key of dropped) query.delete(key);
      query.set("layer", name);
      return `${path}?${query}`;
    };
    const current = name === page.layer.name && "true";
    const element = h("a", { href: address(), "aria-current": current }, title);
    element.addEventListener("click", () => (element.href = address()));
    return element;
  };
  return layers.length > 1 && h("nav.layers", { "aria-label": "Layer" }, layers.map(link));
}

/**
 * A form's choice among all the layers that the model can hold, those not yet in use too.
 * @param {Page} page
 * @param {object} [options]
 * @param {(layer: Api.Layer) => boolean} [options.fits]
 * @param {string} [options.unset] The label of a first choice that names no layer.
 * @param {string} [options.current]
 */
export function layerSelect(page, { fits = hasTags, unset, current } = {}) {
  const layers = page.model.layer_details.filter(fits).map(({ name, title }) => [name, title]);
  return select("layer", unset ? [["", unset], ...layers] : layers, current);
}
