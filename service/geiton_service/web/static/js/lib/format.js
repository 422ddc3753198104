// Numbers and times, as people read them.

const NOTHING = "–";
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share, digits = 1) =>
  share === null || share === undefined ? NOTHING : `${(100 * share).toFixed(digits)}%`;

/** A tagger is never certain, nor a listed tag impossible, so neither end is rounded to. */
export function chance(share) {
  if (share > 0.99) return ">99%";
  return share < 0.01 ? "<1%" : percent(share, 0);
}

export const points = (gain) => `${gain < 0 ? "−" : "+"}${Math.abs(100 * gain).toFixed(2)} points`;

export const time = (moment) => TIME.format(new Date(moment));

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
