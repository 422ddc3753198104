// The learning curve. Its lines differ in dash and marker, not only in colour.

import { defined, fill, h, svg } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { table } from "../parts/controls.js";

const HEIGHT = 270;
const MARGIN = { left: 48, right: 24, top: 12, bottom: 44 };

/**
 * @typedef {object} Series
 * @property {"accuracy" | "held_out" | "agreement"} field
 * @property {string} title
 * @property {string} marker An SVG path.
 */

/**
 * What a layer's scores measure. Spans have F1, because most words are outside any.
 * @param {Api.Layer} layer
 */
export const metricTitle = ({ kind, own }) =>
  ({ tag: "Accuracy", lemma: "Accuracy", span: own ? "Span F1" : "Entity F1", arc: "LAS" })[kind];

/** @param {number} seen The sentences that a score leaves out. */
export const withoutSeen = (seen) => `without ${count(seen, "sentence")} that it learned from`;

/**
 * @param {string} score
 * @returns {Series[]}
 */
const seriesOf = (score) => [
  { field: "accuracy", title: `${score} on dev`, marker: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0" },
  { field: "held_out", title: `${score} on held-out sentences`, marker: "M-3.5-3.5h7v7h-7z" },
  { field: "agreement", title: "Agreement with the refit before", marker: "M0-5l4.5 8h-9z" },
];

/**
 * Gives null if nothing has been measured.
 * @param {Api.Measurement[]} curve
 * @param {Api.Layer} layer
 */
export function learningCurve(curve, layer) {
  /** @param {Series} series */
  const isMeasured = ({ field }) => curve.some((point) => point[field] !== null);
  const series = seriesOf(metricTitle(layer)).filter(isMeasured);
  if (!series.length) return null;
  const place = h("div.chart");
  // Redrawn for each width instead of scaled, so that the text stays legible on a phone.
  new ResizeObserver(() => {
    if (place.clientWidth) fill(place, chart(curve, series, place.clientWidth));
  }).observe(place);
  /** @param {Api.Measurement} point */
  const row = (point) => [
    String(point.version),
    number(point.labelled),
    ...series.map(({ field }) => percent(point[field])),
  ];
  const { seen = 0 } = curve[curve.length - 1];
  const headings = ["#Version", "#Labelled words", ...series.map(({ title }) => `#${title}`)];
  return [
    place,
    h("ul.legend", series.map(legendEntry)),
    seen > 0 && h("p.caution", `The last version is scored on dev ${withoutSeen(seen)}.`),
    h("details", h("summary", "As a table"), table("The curve's points", headings, curve.map(row))),
  ];
}

/**
 * @param {Api.Measurement[]} curve
 * @param {Series[]} series
 * @param {number} width
 */
function chart(curve, series, width) {
  const values = curve.flatMap((point) => series.map(({ field }) => point[field] ?? 1));
  const across = ticks(0, Math.max(...curve.map((point) => point.labelled), 5), width / 130);
  const up = ticks(100 * Math.min(...values, 0.95), 100, 5);
  const x = scale(across, MARGIN.left, width - MARGIN.right);
  const y = scale(up, HEIGHT - MARGIN.bottom, MARGIN.top);
  /**
   * @param {{ x: number, y: number }} at
   * @param {string} anchor
   * @param {string} content
   */
  const text = (at, anchor, content) => svg("text", { ...at, "text-anchor": anchor }, content);

  /** @param {Series} series */
  function line({ field, title, marker }) {
    const points = curve.filter((point) => point[field] !== null);
    /** @param {Api.Measurement} point */
    const at = (point) => `${x(point.labelled)},${y(100 * defined(point[field]))}`;
    /** @param {Api.Measurement} point */
    const mark = (point) =>
      svg(
        "path",
        { d: marker, transform: `translate(${at(point)})` },
        svg("title", `${title}: ${percent(point[field])} at ${count(point.labelled, "word")}`),
      );
    return svg(
      `g.${field}`,
      svg("polyline", { points: points.map(at).join(" ") }),
      points.map(mark),
    );
  }

  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": "The learning curve; a table follows." },
    up.map((tick) => [
      svg("line.grid", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
      text({ x: MARGIN.left - 8, y: y(tick) + 4 }, "end", `${tick}%`),
    ]),
    across.map((tick) => text({ x: x(tick), y: HEIGHT - 26 }, "middle", number(tick))),
    text(
      { x: (width + MARGIN.left - MARGIN.right) / 2, y: HEIGHT - 4 },
      "middle",
      "Labelled words",
    ),
    series.map(line),
  );
}

/** @param {Series} series */
const legendEntry = ({ field, title, marker }) =>
  h(
    "li",
    svg(
      `svg.${field}`,
      { width: 36, height: 12, viewBox: "-18 -6 36 12", "aria-hidden": true },
      svg("polyline", { points: "-18,0 18,0" }),
      svg("path", { d: marker }),
    ),
    title,
  );

/**
 * Round whole numbers that cover a range in about `steps` steps.
 * @param {number} low
 * @param {number} high
 * @param {number} steps
 */
function ticks(low, high, steps) {
  const rough = Math.max((high - low) / Math.max(steps, 2), 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5].map((times) => times * unit).find((size) => size >= rough) ?? 10 * unit;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/**
 * @param {number[]} marks
 * @param {number} start
 * @param {number} end
 * @returns {(value: number) => number}
 */
const scale = (marks, start, end) => (value) =>
  start + ((end - start) * (value - marks[0])) / (marks[marks.length - 1] - marks[0]);
