// Formats numbers and times.

const NOTHING = "–";
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} value
 * @param {string} noun
 */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/**
 * @param {number | null | undefined} share
 * @param {number} [digits]
 */
export const percent = (share, digits = 1) =>
  share === null || share === undefined ? NOTHING : `${(100 * share).toFixed(digits)}%`;

/**
 * A probability as a percentage. It is never rounded to 0% or 100%, which would imply certainty.
 * @param {number} share
 */
export function chance(share) {
  if (share > 0.99) return ">99%";
  return share < 0.01 ? "<1%" : percent(share, 0);
}

/** @param {number} gain */
export const points = (gain) => `${gain < 0 ? "−" : "+"}${Math.abs(100 * gain).toFixed(2)} points`;

/** @param {string} moment */
export const time = (moment) => TIME.format(new Date(moment));

/**
 * The service's message without its indented lines, which name options, commands and routes.
 * @param {string} message
 */
export const withoutHints = (message) => message.replace(/\n {2}.*/g, "");

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
