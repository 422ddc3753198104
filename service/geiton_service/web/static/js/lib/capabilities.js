// What this service offers: its engines, strategies, units, tasks, formats and ready models.

import * as api from "./api.js";

/** The reply of GET /v1/capabilities, as of the last change of view. */
export const offered = /** @type {Api.Capabilities} */ ({});

export const loadCapabilities = async () => Object.assign(offered, await api.get("capabilities"));

/**
 * A registry's entries as the choices of a `select`.
 * @param {Api.Offering[]} entries
 * @returns {[string, string][]}
 */
export const titles = (entries) => entries.map(({ name, title }) => [name, title]);

/**
 * @param {Api.Offering[]} entries
 * @param {string | null} name
 */
export const titleOf = (entries, name) => entries.find((one) => one.name === name)?.title ?? name;
