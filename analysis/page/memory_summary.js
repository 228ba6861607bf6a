// The sentence and the figures at the top of a memory view.
import { page } from "./data.js";
import { el } from "./dom.js";
import {
  about,
  capitalized,
  estimated,
  formatBytes,
  formatCount,
  formatCountOf,
  formatDuration,
  formatShare,
  qualified,
  shortenedName,
} from "./format.js";
import { goTo } from "./place.js";
import { snapshotNote } from "./snapshots.js";
import { unreachableStory, unreachableTiles } from "./unreachable.js";
import { headline, tiles, viewNotes } from "./widgets.js";

/**
 * @import { MemoryKind, MemoryView, Row, Weight } from "./data.js"
 * @import { Format } from "./format.js"
 * @import { Tile } from "./widgets.js"
 */

/** @typedef {{kind: MemoryKind, view: MemoryView, total: Row, rows: Row[]}} Memory */

/** @type {Map<string, Weight>} By a tile's key. */
const WEIGHTS = new Map([
  ["peak", "bytes_at_peak"],
  ["live", "live_bytes"],
  ["allocated", "allocated_bytes"],
  ["count", "blocks"],
  ["unreachable", "unreachable_bytes"],
]);
const NOUNS = { heap: "the heap", leaks: "the heap", mapped: "mapped memory", pools: "pool objects" };

/**
 * What a tab says beside its name.
 * @param {MemoryKind} kind
 * @param {MemoryView} view
 */
export function tabFigure(kind, { certainty, total }) {
  if (certainty.lacks_frees) return undefined;
  const [lost] = total.unreachable_bytes ?? [];
  if (lost !== undefined) return `${formatBytes(lost)} lost`;
  const [bytes] = kind === "leaks" ? total.live_bytes : total.peak_bytes;
  return qualified(formatBytes, certainty)(bytes);
}

/**
 * Whether its rows would show anything that is known.
 * @param {Memory} memory
 */
export function hasRows({ kind, view, rows }) {
  return rows.length > 0 && !(kind === "leaks" && view.certainty.lacks_frees);
}

/**
 * @param {Memory} memory
 * @param {(weight: Weight) => void} [showStacks]
 */
export function memorySummary(memory, showStacks) {
  const { kind, view } = memory;
  const advice = kind === "heap" && view.is_mostly_mapped ? mappedAdvice(view) : [];
  const figures =
    kind === "leaks" ? leaksTiles(memory) : [...usageTiles(memory), ...otherMemoryTiles(memory)];
  for (const tile of figures) {
    const weight = tile && tile.value > 0 && WEIGHTS.get(tile.key);
    if (weight && showStacks) tile.follow = () => showStacks(weight);
  }
  return [
    viewNotes(view),
    headline(...storyOf(memory), ...advice),
    kind === "leaks" && snapshotNote(view),
    ownNote(view),
    tiles(figures),
  ];
}

/** @param {MemoryView} view */
function ownNote({ outside_share: share, certainty }) {
  if (share === undefined) return undefined;
  const amount = about((part) => formatShare(part, 1), certainty.is_estimate)(share);
  const peak = page.question.view === "mapped" ? "the mapped peak" : "the heap's peak";
  return el(
    "p",
    { class: "note", id: "why-own" },
    `${amount} of ${peak} is in tags outside your code, so each row is the innermost of your own functions. `,
    el("code", {}, "--by tag"),
    " shows the tags.",
  );
}

/** @param {MemoryView} view */
function mappedAdvice(view) {
  const link = el("button", { class: "link", click: () => goTo({ tab: "mapped" }) }, "mapped memory");
  const bytes = formatBytes(view.peak_mapped_bytes);
  return [view.certainty.zero ? ` ${bytes} was recorded in ` : ` More, ${bytes}, is in `, link, "."];
}

/** @param {Memory} memory */
function storyOf(memory) {
  const { kind, view, total } = memory;
  const { is_untraced, is_estimate, has_gaps, lacks_frees, live_label } = view.certainty;
  const bold = (/** @type {number} */ bytes) => el("b", {}, about(formatBytes, is_estimate)(bytes));
  if (is_untraced) return ["The heap was not traced, so what it held is unknown."];
  if (lacks_frees && kind === "leaks") return ["Without frees in the log, leaks are unknown."];
  if (view.reachability && total.live_blocks > 0)
    return [
      ...unreachableStory(total, view.reachability),
      ...largestShare(memory, "unreachable_bytes", "allocated"),
    ];
  if (kind === "leaks" ? total.live_blocks === 0 : total.peak_bytes === 0) return [emptyStoryOf(memory)];
  if (lacks_frees) {
    return [
      bold(total.allocated_bytes),
      " was allocated.",
      ...largestShare(memory, "allocated_bytes", "allocated"),
    ];
  }
  if (kind === "leaks") {
    const what =
      live_label === "never freed"
        ? " was never freed, though it may still have been reachable."
        : " was live where the log ends, and need not have leaked.";
    return [bold(total.live_bytes), what, ...largestShare(memory, "live_bytes", "allocated")];
  }
  const name = has_gaps ? `What was recorded of ${NOUNS[kind]}` : capitalized(NOUNS[kind]);
  return [
    `${name} peaked at `,
    bold(total.peak_bytes),
    ".",
    ...largestShare(memory, "bytes_at_peak", "held"),
  ];
}

/** @param {Memory} memory */
function emptyStoryOf({ kind, view, total }) {
  const { zero } = view.certainty;
  const { tags, processes, threads, is_window, has_since } = page.question;
  const isFiltered = tags.length + processes.length + threads.length > 0 || has_since;
  const limits = [isFiltered && "filters", is_window && "window"].filter(Boolean).join(" and the ");
  const where = limits && ` within the ${limits}`;
  const what = kind === "leaks" ? "Blocks left unfreed" : capitalized(NOUNS[kind]);
  if (zero) return `${what}${where}: ${zero}, which doesn't mean that there was nothing.`;
  if (kind === "leaks") return `No block${where} was left unfreed, apart from any that are suppressed.`;
  if (isFiltered && total.blocks === 0) return `Nothing in ${NOUNS[kind]} is${where}.`;
  return `${what} held nothing${where}.`;
}

/**
 * @param {Memory} memory
 * @param {"bytes_at_peak" | "live_bytes" | "allocated_bytes" | "unreachable_bytes"} figure
 * @param {string} verb
 */
function largestShare({ view, rows, total }, figure, verb) {
  const valueOf = (/** @type {Row} */ row) => row[figure] ?? 0;
  const named = rows.filter((row) => !row.isOther && valueOf(row) > 0);
  if (named.length === 0) return [];
  const largest = named.reduce((a, b) => (valueOf(b) > valueOf(a) ? b : a));
  const share = about((bytes) => formatShare(bytes, valueOf(total)), view.certainty.is_estimate);
  return [" ", el("b", { class: "name" }, largest.name), ` ${verb} ${share(valueOf(largest))} of it.`];
}

/**
 * @param {MemoryView} view
 * @returns {(key: string, label: string, value: number, format: Format, detail?: string, error?: number) => Tile}
 */
function tileMaker({ certainty }) {
  return (key, label, value, format, detail, error) => ({
    key,
    label,
    value,
    text: qualified(format, certainty)(value),
    detail:
      value === 0 ? "" : [error ? `±${formatShare(error, value)}` : "", detail].filter(Boolean).join(", "),
  });
}

/** @param {Memory} memory */
function usageTiles({ view, total }) {
  const { is_untraced, is_estimate, lacks_frees } = view.certainty;
  if (is_untraced) return [];
  const tile = tileMaker(view);
  const temporary =
    is_estimate || lacks_frees ? "" : `${formatShare(total.temporary, total.blocks)} temporary`;
  const mean = `${about(formatBytes, is_estimate)(Math.round(total.allocated_bytes / total.blocks))} a block`;
  const blocks = `in ${estimated((count) => formatCountOf(count, "block"), is_estimate)(total.live_blocks)}`;
  return [
    !lacks_frees &&
      tile(
        "peak",
        "Peak",
        total.peak_bytes,
        formatBytes,
        `at ${formatDuration(view.peak_ms)}`,
        total.peak_error,
      ),
    !lacks_frees && tile("live", liveTitle(view), total.live_bytes, formatBytes, blocks, total.live_error),
    tile("allocated", "Allocated", total.allocated_bytes, formatBytes, mean, total.allocated_error),
    tile("count", "Allocations", total.blocks, formatCount, temporary, total.blocks_error),
  ];
}

/**
 * @param {Memory} memory
 * @returns {(Tile | false)[]}
 */
function otherMemoryTiles({ kind, view }) {
  const { peak_mapped_bytes: mapped, peak_rss_bytes: rss, peak_rss_text: rssText } = view;
  const whose = view.certainty.has_gaps ? "as far as recorded" : "by the program itself";
  return [
    kind !== "mapped" &&
      mapped > 0 && {
        key: "mapped",
        label: "Peak mapped",
        value: mapped,
        text: formatBytes(mapped),
        detail: whose,
        follow: () => goTo({ tab: "mapped" }),
      },
    rssText !== "" && { key: "rss", label: "Peak RSS", value: rss, text: rssText, detail: "resident memory" },
  ];
}

/**
 * @param {Memory} memory
 * @returns {(Tile | false)[]}
 */
function leaksTiles({ view, total, rows }) {
  if (view.certainty.is_untraced || view.certainty.lacks_frees) return [];
  const tile = tileMaker(view);
  const growers = rows.filter((row) => row.grows_steadily);
  const growing = growers.length;
  const links = growers.slice(0, 3).map(({ name }) => {
    const click = () => {
      goTo({ row: name, measure: "live_bytes" });
      document.querySelector(".picked")?.scrollIntoView({ block: "center" });
    };
    return el("button", { class: "link", title: name, click }, shortenedName(name, 24));
  });
  return [
    ...(view.reachability ? unreachableTiles(total) : []),
    tile("live", liveTitle(view), total.live_bytes, formatBytes, "", total.live_error),
    tile("count", "Blocks", total.live_blocks, formatCount),
    {
      key: "growing",
      label: "Growing steadily",
      value: growing,
      // A short run can't show it.
      text: growing === 0 ? "none seen" : formatCountOf(growing, view.by, pluralOfBy(view)),
      detail: el("span", { class: "links" }, ...links),
    },
    view.suppressed_bytes > 0 &&
      tile("suppressed", "Suppressed", view.suppressed_bytes, formatBytes, "left out of this view"),
  ];
}

/** @param {MemoryView} view */
export function liveTitle(view) {
  return capitalized(view.certainty.live_label);
}

/**
 * What the rows are: `tags`, `processes`.
 * @param {{by: string}} view
 */
export function pluralOfBy({ by } = page.question) {
  return by === "process" ? "processes" : `${by}s`;
}
