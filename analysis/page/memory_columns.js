// The columns of a memory view's table: for the whole run, and for a window.
import * as d3 from "./d3.js";
import { page } from "./data.js";
import {
  about,
  estimated,
  formatBytes,
  formatDuration,
  formatShare,
  formatShortCount,
  signed,
} from "./format.js";
import { liveTitle } from "./memory_summary.js";
import { highest } from "./steps.js";
import { unreachableColumns } from "./unreachable.js";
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
  const isSampled = view.certainty.is_estimate;
  const bytes = estimated(formatBytes, isSampled);
  const count = estimated(formatShortCount, isSampled);
  const lacksFrees = view.certainty.lacks_frees;
  const shape = shapeColumn(steps, { from: 0, to: steps.count });
  /** @type {Column<Row>} */
  const live = {
    key: "live",
    title: liveTitle(view),
    value: (row) => row.live_bytes,
    format: bytes,
    error: (row) => row.live_error,
  };
  if (kind === "leaks") {
    return [
      shape,
      ...(view.reachability ? unreachableColumns() : []),
      { ...live, bar: !view.reachability },
      {
        key: "share",
        title: "Share",
        value: (row) => row.live_bytes,
        format: estimated((live) => formatShare(live, total.live_bytes), isSampled),
      },
      { key: "count", title: "Blocks", value: (row) => row.live_blocks, format: count },
      {
        key: "age",
        title: "Oldest",
        hint: "The age of its oldest block at the end",
        value: (row) => row.oldest_age_ms ?? 0,
        format: (ms) => (ms > 0 ? formatDuration(ms) : ""),
      },
    ];
  }
  /** @type {(Column<Row> | false)[]} */
  const needFrees = [
    {
      key: "peak",
      title: "Own peak",
      hint: "The most that it ever held",
      value: (row) => row.peak_bytes,
      draw: (row) => `${row.peak_is_least ? "≥" : ""}${bytes(row.peak_bytes)}`,
      error: (row) => row.peak_error,
      bar: true,
    },
    {
      key: "at-peak",
      title: "At peak",
      hint: "What it held when the total peaked",
      value: (row) => row.bytes_at_peak,
      format: bytes,
    },
    live,
    (page.question.is_window || page.question.sort === "growth") &&
      growthColumn(isSampled, (row) => row.growth_bytes),
  ];
  /** @type {(Column<Row> | false)[]} */
  const columns = [
    shape,
    ...(lacksFrees ? [] : needFrees),
    {
      key: "allocated",
      title: "Allocated",
      value: (row) => row.allocated_bytes,
      format: bytes,
      error: (row) => row.allocated_error,
      bar: lacksFrees,
    },
    {
      key: "count",
      title: "Allocations",
      value: (row) => row.blocks,
      format: count,
      error: (row) => row.blocks_error,
    },
    !isSampled &&
      !lacksFrees && {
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
  const isSampled = view.certainty.is_estimate;
  const bytes = estimated(formatBytes, isSampled);
  const { from, to } = window;
  const growth = growthColumn(isSampled, (row) => steps.seriesOf(row)[to] - steps.seriesOf(row)[from]);
  if (view.certainty.lacks_frees) {
    return [shapeColumn(steps, window), { ...growth, title: "Allocated", format: bytes, bar: true }];
  }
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
    { ...growth, bar: true },
  ];
}

/**
 * @param {boolean} isSampled
 * @param {(row: Row) => number} value
 * @returns {Column<Row>}
 */
function growthColumn(isSampled, value) {
  return { key: "growth", title: "Growth", value, format: about(signed(formatBytes), isSampled) };
}

/**
 * @param {Steps} steps
 * @param {Window} window
 * @returns {Column<Row>}
 */
function shapeColumn(steps, { from, to }) {
  const draw = (/** @type {Row} */ row) => sparkline(steps.seriesOf(row).subarray(from, to + 1), row.colour);
  return { key: "shape", title: "Shape", hint: "Its part of the timeline, on its own scale", draw };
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
