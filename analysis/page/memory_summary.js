// The sentence and the figures at the top of a memory view.
import { page } from "./data.js";
import { el } from "./dom.js";
import {
  estimated,
  formatBytes,
  formatCount,
  formatCountOf,
  formatDuration,
  formatRoundBytes,
  formatShare,
} from "./format.js";
import { headline, tiles, warningList } from "./widgets.js";

/**
 * @import { MemoryKind, MemoryView, Row } from "./data.js"
 * @import { Format } from "./format.js"
 * @import { Tile } from "./widgets.js"
 */

/** @typedef {{kind: MemoryKind, view: MemoryView, total: Row, rows: Row[]}} Memory */

export const MEMORY_NAMES = { heap: "Heap", leaks: "Leaks", mapped: "Mapped", pools: "Pools" };

/**
 * @param {Memory} memory
 * @param {(tab: string) => void} openTab
 */
export function memorySummary(memory, openTab) {
  const { kind, view } = memory;
  const sampling = `These figures are estimates, marked ≈: about one allocation in every ${formatRoundBytes(view.sample_bytes)} was recorded. ± gives one standard error.`;
  return [
    warningList(view.sample_bytes > 0 ? [sampling, ...view.notes] : view.notes),
    kind === "leaks" ? leaksHeadline(memory) : peakHeadline(memory, openTab),
    tiles(kind === "leaks" ? leaksTiles(memory) : peakTiles(memory)),
  ];
}

/**
 * @param {Memory} memory
 * @param {(row: Row) => number} bytesOf
 * @param {string} verb
 */
function largestShare({ rows, total }, bytesOf, verb) {
  const named = rows.filter((row) => !row.isOther && bytesOf(row) > 0);
  if (named.length === 0) return [];
  const largest = named.reduce((a, b) => (bytesOf(b) > bytesOf(a) ? b : a));
  const share = formatShare(bytesOf(largest), bytesOf(total));
  return [" ", el("b", { class: "name" }, largest.name), ` ${verb} ${share} of it.`];
}

/**
 * @param {Memory} memory
 * @param {(tab: string) => void} openTab
 */
function peakHeadline(memory, openTab) {
  const { kind, view, total } = memory;
  const what = kind === "heap" ? "The heap" : kind === "mapped" ? "Mapped memory" : "Pool objects";
  const peak = el("b", {}, estimated(formatBytes, view.sample_bytes > 0)(total.peak));
  const story =
    total.peak === 0
      ? [`${what} held nothing.`]
      : [`${what} peaked at `, peak, ".", ...largestShare(memory, (row) => row.atPeak, "held")];
  if (kind !== "heap" || view.peak_mapped_bytes <= total.peak) return headline(...story);
  const link = el("button", { class: "link", click: () => openTab("mapped") }, "mapped memory");
  return headline(...story, ` More, ${formatBytes(view.peak_mapped_bytes)}, is in `, link, ".");
}

/** @param {Memory} memory */
function leaksHeadline(memory) {
  const { view, total } = memory;
  if (total.count === 0) return headline("Every block was freed, apart from any that are suppressed.");
  const bytes = el("b", {}, estimated(formatBytes, view.sample_bytes > 0)(total.live));
  const share = largestShare(memory, (row) => row.live, "allocated");
  return headline(bytes, " was never freed, though it may still have been reachable.", ...share);
}

/**
 * @param {MemoryView} view
 * @returns {(key: string, label: string, value: number, format: Format, detail?: string, error?: number) => Tile}
 */
function tileMaker(view) {
  return (key, label, value, format, detail, error) => ({
    key,
    label,
    value,
    text: estimated(format, view.sample_bytes > 0)(value),
    detail: [error ? `± ${format(error)}` : "", detail].filter(Boolean).join(", "),
  });
}

/** @param {Memory} memory */
function peakTiles({ kind, view, total }) {
  const tile = tileMaker(view);
  const exact = (
    /** @type {string} */ key,
    /** @type {string} */ label,
    /** @type {number} */ value,
    detail = "",
  ) => value > 0 && { key, label, value, text: formatBytes(value), detail };
  const temporary = view.sample_bytes > 0 ? "" : `${formatShare(total.temporary, total.count)} temporary`;
  const mean = total.count > 0 ? `${formatBytes(Math.round(total.allocated / total.count))} a block` : "";
  const blocks = `in ${formatCountOf(total.liveBlocks, "block")}`;
  return [
    tile("peak", "Peak", total.peak, formatBytes, `at ${formatDuration(view.peak_ms)}`, total.peakError),
    tile("live", liveTitle(), total.live, formatBytes, blocks, total.liveError),
    tile("allocated", "Allocated", total.allocated, formatBytes, mean, total.allocatedError),
    tile("count", "Allocations", total.count, formatCount, temporary, total.countError),
    kind !== "mapped" && exact("mapped", "Peak mapped", view.peak_mapped_bytes, "by the program itself"),
    exact("rss", "Peak RSS", view.peak_rss_bytes, "resident memory"),
  ];
}

/** @param {Memory} memory */
function leaksTiles({ view, total, rows }) {
  const tile = tileMaker(view);
  const growing = rows.filter((row) => row.packed.grows_steadily).length;
  return [
    tile("live", "Never freed", total.live, formatBytes, "", total.liveError),
    tile("count", "Blocks", total.liveBlocks, formatCount),
    {
      key: "growing",
      label: "Growing steadily",
      value: growing,
      text: formatCountOf(growing, page.question.by, pluralOfBy()),
    },
    tile("suppressed", "Suppressed", view.suppressed_bytes, formatBytes, "left out of this view"),
  ];
}

/** Blocks that outlive a window may well be freed after it. */
export function liveTitle() {
  return page.question.is_window ? "Live at end" : "Never freed";
}

/** What the rows are: `tags`, `processes`. */
export function pluralOfBy() {
  return page.question.by === "process" ? "processes" : `${page.question.by}s`;
}
