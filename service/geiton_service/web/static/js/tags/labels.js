// Tags as text: `NOUN|Case=Acc`, `B-LOC`, or a partial one such as `NOUN|*`.

export const BLANK = "_";
export const OUTSIDE = "O";

/** Take a tag apart. Parts without `=` stay in the head, as in the XPOS `NN|UTR|SIN`. */
export function parse(tag) {
  const parts = tag.split("|");
  const open = parts.length > 1 && parts.at(-1) === "*";
  if (open) parts.pop();
  const pairs = [];
  while (parts.length > 1 && /^[^=]+=./.test(parts.at(-1))) {
    pairs.unshift(
      parts
        .pop()
        .match(/^([^=]+)=(.*)$/)
        .slice(1),
    );
  }
  return { head: parts.join("|"), features: new Map(pairs), open };
}

/** Write a tag, with its features in CoNLL-U's order. */
export function compose(head, features) {
  const names = [...features.keys()].sort((a, b) => (a.toLowerCase() < b.toLowerCase() ? -1 : 1));
  return [head, ...names.map((name) => `${name}=${features.get(name)}`)].join("|");
}

export const headOnly = (head) => `${head}|*`;

export function isWhole(tag) {
  const { head, open } = parse(tag);
  return head !== BLANK && !open;
}

export const entityType = (tag) => (/^[BI]-./.test(tag ?? "") ? tag.slice(2) : null);
