// The columns of a memory view's table: for the whole run, and for a window.
import * as d3 from "./d3.js";
import { page } from "./data.js";
import { estimated, formatBytes, formatCount, formatDuration, formatShare, signed } from "./format.js";
import { liveTitle } from "./memory_summary.js";
import { highest } from "./steps.js";
import { cssColour } from "./widgets.js";

/**
 * @import { Row } from "./data.js"
 * @import { Memory } from "./memory_summary.js"
 * @import { Steps, Window } from "./steps.js"
 * @import { Column } from "./table.js"
 */

/**
 * @param {Memory} memory
 * @param {Steps} steps
 * @returns {Column<Row>[]}
 */
export function runColumns({ kind, view, total }, steps) {
  const isSampled = view.sample_bytes > 0;
  const bytes = estimated(formatBytes, isSampled);
  const count = estimated(formatCount, isSampled);
  const shape = shapeColumn(steps, { from: 0, to: steps.count });
  /** @type {Column<Row>} */
  const live = {
    key: "live",
    title: liveTitle(),
    value: (row) => row.live,
    format: bytes,
    error: (row) => row.liveError,
  };
  if (kind === "leaks") {
    return [
      shape,
      { ...live, bar: true },
      {
        key: "share",
        title: "Share",
        value: (row) => row.live,
        format: (live) => formatShare(live, total.live),
      },
      { key: "count", title: "Blocks", value: (row) => row.liveBlocks, format: count },
      {
        key: "age",
        title: "Oldest",
        hint: "The age of its oldest block at the end",
        value: (row) => row.packed.oldest_age_ms ?? 0,
        format: (ms) => (ms > 0 ? formatDuration(ms) : ""),
      },
    ];
  }
  /** @type {(Column<Row> | false)[]} */
  const columns = [
    shape,
    {
      key: "peak",
      title: "Own peak",
      hint: "The most that it ever held",
      value: (row) => row.peak,
      format: bytes,
      error: (row) => row.peakError,
      bar: true,
    },
    {
      key: "at-peak",
      title: "At peak",
      hint: "What it held when the total peaked",
      value: (row) => row.atPeak,
      format: bytes,
    },
    live,
    (page.question.is_window || page.question.sort === "growth") &&
      growthColumn(isSampled, (row) => row.growth),
    {
      key: "allocated",
      title: "Allocated",
      value: (row) => row.allocated,
      format: bytes,
      error: (row) => row.allocatedError,
    },
    {
      key: "count",
      title: "Allocations",
      value: (row) => row.count,
      format: count,
      error: (row) => row.countError,
    },
    !isSampled && {
      key: "temporary",
      title: "Temporary",
      hint: "Blocks freed before their thread's next allocation",
      value: (row) => row.temporary,
    },
  ];
  return columns.filter((column) => column !== false);
}

/**
 * @param {Memory} memory
 * @param {Steps} steps
 * @param {Window} window
 * @returns {Column<Row>[]}
 */
export function windowColumns({ view, rows, total }, steps, window) {
  const isSampled = view.sample_bytes > 0;
  const bytes = estimated(formatBytes, isSampled);
  const { from, to } = window;
  const most = new Map([total, ...rows].map((row) => [row, highest(steps.seriesOf(row), from, to)]));
  return [
    shapeColumn(steps, window),
    { key: "start", title: "Held at start", value: (row) => steps.seriesOf(row)[from], format: bytes },
    { key: "end", title: "Held at end", value: (row) => steps.seriesOf(row)[to], format: bytes },
    {
      key: "most",
      title: "Most at a step",
      hint: "The most that it held between two steps. It may have held more within one.",
      value: (row) => most.get(row) ?? 0,
      format: bytes,
    },
    { ...growthColumn(isSampled, (row) => steps.seriesOf(row)[to] - steps.seriesOf(row)[from]), bar: true },
  ];
}

/**
 * @param {boolean} isSampled
 * @param {(row: Row) => number} value
 * @returns {Column<Row>}
 */
function growthColumn(isSampled, value) {
  return { key: "growth", title: "Growth", value, format: estimated(signed(formatBytes), isSampled) };
}

/**
 * @param {Steps} steps
 * @param {Window} window
 * @returns {Column<Row>}
 */
function shapeColumn(steps, { from, to }) {
  const draw = (/** @type {Row} */ row) => sparkline(steps.seriesOf(row).subarray(from, to + 1), row.colour);
  return { key: "shape", title: "Shape", hint: "Its live bytes, on its own scale", draw };
}

/**
 * @param {Float64Array} series
 * @param {number | undefined} colour
 */
function sparkline(series, colour) {
  const points = Math.min(series.length, 100);
  const firstOf = (/** @type {number} */ point) => Math.floor((point * series.length) / points);
  const most = highest(series) || 1;
  const area = d3
    .area()
    .x((_, point) => point)
    .y0(1)
    .y1((_, point) => 1 - highest(series, firstOf(point), firstOf(point + 1) - 1) / most);
  const svg = d3.create("svg").attr("class", "sparkline").attr("aria-hidden", true);
  svg.attr("viewBox", `0 0 ${points - 1} 1`).attr("preserveAspectRatio", "none");
  svg
    .append("path")
    .attr("d", area(Array(points)) ?? "")
    .style("fill", cssColour(colour));
  return svg.node() ?? undefined;
}
