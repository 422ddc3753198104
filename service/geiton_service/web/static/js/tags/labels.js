// Tags as text: `NOUN|Case=Acc`, `B-LOC`, or a partial one such as `NOUN|*`.

export const BLANK = "_";
export const OUTSIDE = "O";

/** @typedef {Map<string, string>} Features */
/** @typedef {{ head: string, features: Features, open: boolean }} ParsedTag */

/**
 * Split a tag into its head and features. Parts without `=` stay in the head, as in the XPOS
 * `NN|UTR|SIN`. `open` means that the tag is partial: it ends in `|*`.
 * @param {string} tag
 * @returns {ParsedTag}
 */
export function parse(tag) {
  const parts = tag.split("|");
  const open = parts.length > 1 && parts.at(-1) === "*";
  if (open) parts.pop();
  /** @type {[string, string][]} */
  const pairs = [];
  while (parts.length > 1) {
    const pair = parts[parts.length - 1].match(/^([^=]+)=(.+)$/);
    if (!pair) break;
    pairs.unshift([pair[1], pair[2]]);
    parts.pop();
  }
  return { head: parts.join("|"), features: new Map(pairs), open };
}

/**
 * Write a tag, with its features in CoNLL-U's order.
 * @param {string} head
 * @param {Features} features
 */
export function compose(head, features) {
  const names = [...features.keys()].sort((a, b) => (a.toLowerCase() < b.toLowerCase() ? -1 : 1));
  return [head, ...names.map((name) => `${name}=${features.get(name)}`)].join("|");
}

/** @param {string} head */
export const headOnly = (head) => `${head}|*`;

/** @param {string} tag */
export function isWhole(tag) {
  const { head, open } = parse(tag);
  return head !== BLANK && !open;
}

/** @param {string | null | undefined} tag */
export const entityType = (tag) => (tag && /^[BI]-./.test(tag) ? tag.slice(2) : null);
