// Unfinished answers. Each stays with its request, through a skip, an undo or a reload.

import { kept, session } from "../lib/session.js";

const KEPT_MS = 30 * 24 * 3600 * 1000;

const keyOf = ({ id }) => `draft.${id}.${session.annotator}`;

export const drafts = {
  get: (request) => kept.get(keyOf(request)),
  keep: (request, saved) => kept.set(keyOf(request), { ...saved, at: Date.now() }),
  drop: (request) => kept.remove(keyOf(request)),
};

for (const key of kept.keysUnder("draft.")) {
  if (kept.get(key).at < Date.now() - KEPT_MS) kept.remove(key);
}
