// A sentence's dependency arcs, drawn above its words as the browser has wrapped them.

import { findAll, h, svg } from "../lib/dom.js";

const STEP = 9;
const CORNER = 6;
/** An arc leaves its head this far from the middle, where the head's own arrow arrives. */
const ASIDE = 7;

/**
 * The part of an arc that lies above one line. An end is a word's index, or null where the arc
 * goes on in another line.
 * @typedef {object} Piece
 * @property {number} word The dependent of the whole arc.
 * @property {number | null} from
 * @property {number | null} to
 * @property {boolean} forwards Whether the head comes before the dependent.
 * @property {Lane} lane
 */

/**
 * A height above one line, over the gaps `first` to `last`. Gap n is before the line's word n.
 * @typedef {{ line: number, first: number, last: number, level: number }} Lane
 */

/**
 * The room above each word when last drawn. Without it, a redrawn sentence would shrink for a
 * moment, and the page would scroll.
 * @type {WeakMap<Api.Word[], number[]>}
 */
const rooms = new WeakMap();

/**
 * Add arcs to the view of a sentence, and draw them again whenever its width changes.
 * @param {HTMLElement} sentence
 * @param {Api.Word[]} words
 * @param {(index: number) => Record<string, unknown>} classesOf For the arc to each word.
 */
export function addArcs(sentence, words, classesOf) {
  const views = findAll(sentence, ".word");
  const canvas = h("div.arcs", { "aria-hidden": true });
  const makeRoom = () =>
    rooms.get(words)?.forEach((room, index) => (views[index].style.marginTop = `${room}px`));
  const measure = () => views.map((view) => view.getBoundingClientRect());
  const draw = () => {
    if (!canvas.isConnected) return observer.disconnect();
    const lines = linesOf(measure());
    const { pieces, levels } = arranged(words, lines);
    const above = lines.map((line) => STEP * ((levels.get(line) ?? 0) + 1));
    rooms.set(words, above);
    makeRoom();
    const [boxes, frame] = [measure(), canvas.getBoundingClientRect()];
    const isLeftToRight = getComputedStyle(sentence).direction === "ltr";
    /** @param {Piece} piece */
    const path = (piece) =>
      svg("path", {
        d: outline(piece, boxes, frame, piece.forwards === isLeftToRight ? 1 : -1),
        classes: classesOf(piece.word),
        "data-word": piece.word,
      });
    // Arcs overlap, so the chosen one goes on top.
    const onTop = (/** @type {Piece} */ { word }) => Number(Boolean(classesOf(word).selected));
    canvas.replaceChildren(svg("svg", pieces.sort((a, b) => onTop(a) - onTop(b)).map(path)));
  };
  const observer = new ResizeObserver(draw);
  sentence.classList.add("parsed");
  sentence.append(canvas);
  makeRoom();
  observer.observe(canvas);
}

/**
 * Give each word its line, which goes by the index of the line's first word.
 * @param {DOMRect[]} boxes
 */
function linesOf(boxes) {
  let line = 0;
  return boxes.map((box, index) => (line = box.top > boxes[line].bottom - 1 ? index : line));
}

/**
 * Cut the arcs into pieces, and stack those, the shortest lowest. Gives each line's highest level.
 * @param {Api.Word[]} words
 * @param {number[]} lines
 */
function arranged(words, lines) {
  /** @type {Piece[]} */
  const pieces = [];
  /** @type {Map<string, Lane>} */
  const lanes = new Map();
  words.forEach(({ head: number }, word) => {
    if (!number) return;
    const head = number - 1;
    const forwards = head < word;
    /** @type {[number | null, number | null][]} */
    const cut = [
      [head, null],
      [null, word],
    ];
    for (const [from, to] of lines[head] === lines[word] ? [[head, word]] : cut) {
      const line = lines[to ?? head];
      const [before, after] = forwards ? [from, to] : [to, from];
      const first = before === null ? 0 : before - line + 1;
      const last = (after ?? lines.lastIndexOf(line) + 1) - line;
      // A head's arcs to other lines share a lane, which keeps a long sentence low.
      const key = lines[head] === lines[word] ? `${word}` : `${head} ${line} ${forwards}`;
      const lane = lanes.get(key) ?? { line, first, last, level: 0 };
      [lane.first, lane.last] = [Math.min(first, lane.first), Math.max(last, lane.last)];
      lanes.set(key, lane);
      pieces.push({ word, from, to, forwards, lane });
    }
  });
  /** @type {Map<number, number>} */
  const levels = new Map();
  const taken = lines.map(() => /** @type {number[]} */ ([]));
  for (const lane of [...lanes.values()].sort((a, b) => a.last - a.first - (b.last - b.first))) {
    const { line, first, last } = lane;
    lane.level = 1 + Math.max(0, ...taken[line].slice(first, last + 1).filter(Boolean));
    for (let gap = first; gap <= last; gap += 1) taken[line][gap] = lane.level;
    levels.set(line, Math.max(lane.level, levels.get(line) ?? 0));
  }
  return { pieces, levels };
}

/**
 * The path of a piece: up from the head or in from the edge, across, and down to an arrowhead.
 * @param {Piece} piece
 * @param {DOMRect[]} boxes
 * @param {DOMRect} frame
 * @param {number} way 1 if it runs to the right, and -1 if to the left.
 */
function outline({ from, to, lane }, boxes, frame, way) {
  /** @param {number} index */
  const middle = (index) => boxes[index].left + boxes[index].width / 2 - frame.left;
  const bottom = boxes[lane.line].top - frame.top;
  const top = bottom - STEP * (lane.level + 0.5);
  const [entry, exit] = way > 0 ? [0, frame.width] : [frame.width, 0];
  const turn = way * CORNER;
  const start =
    from === null
      ? `M${entry} ${top}`
      : `M${middle(from) + way * ASIDE} ${bottom} V${top + CORNER} q0 ${-CORNER} ${turn} ${-CORNER}`;
  return to === null
    ? `${start} H${exit}`
    : `${start} H${middle(to) - turn} q${turn} 0 ${turn} ${CORNER} V${bottom} m-3 -4 l3 4 l3 -4`;
}
