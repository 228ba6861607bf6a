// The call tree of spans, as a table and as a flame graph.
import { el } from "./dom.js";
import { Flame } from "./flame.js";
import {
  estimated,
  formatBytes,
  formatCount,
  formatCountOf,
  formatDuration,
  formatShortCount,
} from "./format.js";
import { Table } from "./table.js";
import { arrangeTree, branchName, treeBoxes, unpackTree } from "./tree.js";
import { card, choice, headline, note, viewNotes } from "./widgets.js";

/**
 * @import { SpanData, SpansView } from "./data.js"
 * @import { Format } from "./format.js"
 * @import { Column } from "./table.js"
 * @import { Branch } from "./tree.js"
 */

/**
 * @typedef {Branch<SpanData>} Span
 * @typedef {Exclude<keyof SpanData, "name">} Figure
 */

/** @param {SpansView} view */
export function spansPanel(view) {
  if (view.why_empty) return el("div", {}, viewNotes(view), headline(view.why_empty));
  const spans = unpackTree(view.spans, true);
  const { is_estimate, is_untraced } = view.certainty;
  const bytes = estimated(formatBytes, is_estimate);
  const count = estimated(formatShortCount, is_estimate);
  /** @type {(key: Figure, title: string, format: Format) => Column<Span>} */
  const column = (key, title, format) => ({ key, title, format, value: (span) => span[key] ?? 0 });
  const columns = [
    column("calls", "Calls", formatShortCount),
    { ...column("total_ms", "Time", formatDuration), bar: true },
    column("self_ms", "Self time", formatDuration),
  ];
  if (!is_untraced) {
    columns.push(
      column("allocated_bytes", "Allocated", bytes),
      column("self_allocated_bytes", "By itself", bytes),
      column("allocations", "Allocations", count),
      column("self_allocations", "By itself", count),
    );
  }
  if (spans.some((span) => span.instructions !== null)) {
    const draw = (/** @type {Span} */ span) => (span.instructions === null ? "" : undefined);
    columns.push({ ...column("instructions", "Instructions", formatShortCount), draw });
  }
  const drawTable = () => table.show({ items: spans, columns });
  const drawName = (/** @type {Span} */ span) =>
    branchName(
      span,
      span.unfinished_calls > 0 &&
        el("span", { class: "badge" }, `${formatCount(span.unfinished_calls)} unfinished`),
      drawTable,
    );
  /** @type {Table<Span>} */
  const table = new Table({
    nameTitle: "Span",
    sortKey: "total_ms",
    drawName,
    arrange: arrangeTree,
    batch: 30,
  });
  drawTable();

  const flame = new Flame();
  const measures = /** @type {const} */ ([
    { title: "Time", key: "total_ms", format: formatDuration },
    { title: "Allocated", key: "allocated_bytes", format: bytes },
    { title: "Allocations", key: "allocations", format: count },
  ]).slice(0, is_untraced ? 1 : undefined);
  const drawFlame = (/** @type {number} */ index) =>
    flame.show(
      treeBoxes(spans, (span) => span[measures[index].key], 1),
      measures[index].format,
    );
  drawFlame(0);

  // A process's own time is that outside all its spans, which for a shell is only waiting.
  const scopes = spans.filter((span) => span.parent);
  const busiest = (scopes.length > 0 ? scopes : spans).reduce((a, b) => (b.self_ms > a.self_ms ? b : a));
  const cost = view.span_cost_ms > 0 && ` Logging a span costs about ${formatDuration(view.span_cost_ms)}.`;
  const cut =
    spans.length < view.span_count &&
    ` The ${formatCount(spans.length)} longest of ${formatCount(view.span_count)} are listed; the rest count in their parents' figures.`;
  const flameChoice = choice(
    "Flame graph of",
    measures.map(({ title }) => title),
    0,
    drawFlame,
  );
  return el(
    "div",
    {},
    viewNotes(view),
    headline(
      el("b", { class: "name" }, busiest.name),
      " took the most time by itself: ",
      el("b", {}, formatDuration(busiest.self_ms)),
      ` in ${formatCountOf(busiest.calls, "call")}.`,
    ),
    card(
      "rows",
      "Call tree",
      [table.search],
      note("A span's figures include the spans inside it.", cost, cut),
      table.element,
    ),
    card("flame", "Flame graph", [flameChoice, flame.search], flame.element),
  );
}
