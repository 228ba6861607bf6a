// Why RSS is larger than the heap: its parts, what would help, and the blocks that pin pages.
import { Breakdown } from "./breakdown.js";
import { rowsOf } from "./data.js";
import { el } from "./dom.js";
import { about, capitalized, estimated, formatBytes, formatShare, formatShortCount } from "./format.js";
import { pluralOfBy } from "./memory_summary.js";
import { snapshotNote } from "./snapshots.js";
import { Table } from "./table.js";
import { card, cssColour, headline, note, swatch, viewNotes } from "./widgets.js";

/**
 * @import { Part, Residency, ResidentProcess, ResidentRowData, ResidentView, Weight } from "./data.js"
 * @import { Column } from "./table.js"
 */

/** @typedef {ReturnType<typeof rowsOf<ResidentRowData>>[number]} Row */

/** @param {ResidentView} view */
export function residentPanel(view) {
  const { residency } = view;
  if (!residency)
    return el("div", {}, viewNotes(view), headline("What RSS was made of is unknown."), snapshotNote(view));
  const rows = rowsOf(view.rows);
  const { advice, limits, processes } = residency;
  return el(
    "div",
    {},
    viewNotes({ ...view, notes: [...limits, ...view.notes] }),
    headline(...storyOf(view, residency, rows)),
    snapshotNote(view),
    partsCard(view, residency),
    advice.length > 0 &&
      card(
        "advice",
        "What would help",
        [],
        el("ul", { class: "advice" }, ...advice.map((text) => el("li", {}, text))),
      ),
    processes.length > 1 && processesCard(residency),
    ...(rows.length > 0 ? rowCards(view, residency, rows) : []),
  );
}

/**
 * @param {ResidentView} view
 * @param {Residency} residency
 * @param {Row[]} rows
 */
function storyOf({ certainty }, { rss_bytes, parts }, rows) {
  const story = [
    "RSS was ",
    el("b", { "data-figure": "rss", "data-value": rss_bytes }, formatBytes(rss_bytes)),
    ", of which ",
    el("b", {}, about(formatBytes, certainty.is_estimate)(parts[0].bytes)),
    " was live blocks.",
  ];
  const pinner = rows.filter((row) => !row.isOther).sort((a, b) => b.pinned_bytes - a.pinned_bytes)[0];
  if (!pinner || pinner.pinned_bytes < Math.max(rss_bytes / 10, pinner.resident_bytes)) return story;
  return [
    ...story,
    " ",
    el("b", { class: "name" }, pinner.name),
    ` pins ${formatBytes(pinner.pinned_bytes)}.`,
  ];
}

/**
 * @param {ResidentView} view
 * @param {Residency} residency
 */
function partsCard({ certainty }, { rss_bytes, parts }) {
  const colourOf = (/** @type {number} */ index) => (index < parts.length - 1 ? index : undefined);
  const segments = parts.map(({ name, bytes }, index) => {
    const ink = `var(--ink-on-${colourOf(index) ?? "other"}, var(--ink-on-colour))`;
    const style = `flex-grow: ${bytes / rss_bytes}; background: ${cssColour(colourOf(index))}; color: ${ink}`;
    const title = `${name}: ${formatBytes(bytes)}`;
    return bytes > 0 && el("span", { style, title }, bytes > 0.12 * rss_bytes && name);
  });
  const line = (/** @type {Part} */ part, /** @type {number} */ index) => {
    const { name, bytes, is_known, meaning } = part;
    const isEstimate = certainty.is_estimate && (name === "live" || name === "other");
    const places = part.places
      .filter((place) => place.bytes >= rss_bytes / 100)
      .map((place) => `${place.name} ${formatBytes(place.bytes)}`);
    return el(
      "li",
      { "data-part": name, "data-value": bytes },
      el("span", {}, swatch(colourOf(index)), " ", name),
      el("b", {}, is_known ? about(formatBytes, isEstimate)(bytes) : "unknown"),
      el("span", { class: "share" }, is_known && formatShare(bytes, rss_bytes)),
      note(capitalized(meaning), places.length > 0 && ` — ${places.join(" · ")}`),
    );
  };
  return card(
    "parts",
    "Parts of RSS",
    [],
    el("div", { class: "parts-bar", "aria-hidden": true }, ...segments),
    el("ul", { class: "parts" }, ...parts.map(line)),
  );
}

/** @param {Residency} residency */
function processesCard({ parts, processes }) {
  /** @type {Table<ResidentProcess>} */
  const table = new Table({ nameTitle: "Process", sortKey: "rss" });
  /** @type {Column<ResidentProcess>[]} */
  const columns = parts.map(({ name }, index) => ({
    key: name,
    title: capitalized(name),
    value: (process) => process.parts[index],
    format: formatBytes,
    draw: (process) => (!process.knows_blocks && ["pinned", "free"].includes(name) ? "unknown" : undefined),
  }));
  columns.unshift({ key: "rss", title: "RSS", value: (process) => process.rss_bytes, format: formatBytes });
  table.show({ items: processes, columns });
  return card("resident-processes", "Processes", [], table.element);
}

/**
 * @param {ResidentView} view
 * @param {Residency} residency
 * @param {Row[]} rows
 */
function rowCards(view, { knows_pinned }, rows) {
  const { is_estimate } = view.certainty;
  const format = about(formatBytes, is_estimate);
  const figures = /** @type {const} */ ([
    ["pinned", "Its share of what no block covers on the pages that it holds"],
    ["resident", "Its own bytes in RSS"],
    ["untouched", "Allocated, but never written, and so not in RSS"],
  ]).slice(knows_pinned ? 0 : 1);
  const measures = figures.map(([key, hint]) => {
    /** @satisfies {Weight} */
    const weight = /** @type {const} */ (`${key}_bytes`);
    return { key, hint, title: capitalized(key), weight, format };
  });
  const breakdown = new Breakdown({
    view,
    rows,
    total: rowsOf(view.total)[0],
    nameTitle: capitalized(view.by),
    sortKey: measures[0].key,
    measures,
  });
  breakdown.showColumns([
    ...measures.map((measure, index) => ({
      ...measure,
      value: (/** @type {Row} */ row) => row[measure.weight],
      bar: index === 0,
    })),
    {
      key: "count",
      title: "Blocks",
      value: (row) => row.blocks,
      format: estimated(formatShortCount, is_estimate),
    },
  ]);
  return breakdown.cards(capitalized(pluralOfBy(view)));
}
