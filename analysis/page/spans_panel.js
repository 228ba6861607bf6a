// The call tree of spans, as a table and as a flame graph.
import * as d3 from "./d3.js";
import { page, recordsOf } from "./data.js";
import { el } from "./dom.js";
import { Flame } from "./flame.js";
import { addBox } from "./flame_tree.js";
import {
  estimated,
  formatBytes,
  formatCount,
  formatCountOf,
  formatDuration,
  formatShortCount,
} from "./format.js";
import { Table } from "./table.js";
import { card, choice, headline, note, PALETTE_SIZE, viewNotes } from "./widgets.js";

/**
 * @import { SpanData, SpansView } from "./data.js"
 * @import { Box } from "./flame_tree.js"
 * @import { Format } from "./format.js"
 * @import { Arrange, Column } from "./table.js"
 */

/**
 * @typedef {Omit<SpanData, "name"> & {index: number, name: string, parent?: Span, children: Span[],
 *   isOpen: boolean}} Span
 * @typedef {Exclude<keyof SpanData, "name">} Figure
 */

/** Deeper spans are indented no further, or their names would leave the table. */
const DEEPEST_INDENT = 16;

/** @param {SpansView} view */
export function spansPanel(view) {
  if (view.why_empty) return el("div", {}, viewNotes(view), headline(view.why_empty));
  const spans = unpackSpans(view);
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
  const drawName = (/** @type {Span} */ span) => spanName(span, drawTable);
  /** @type {Table<Span>} */
  const table = new Table({
    nameTitle: "Span",
    sortKey: "total_ms",
    drawName,
    arrange: arrangeSpans,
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
    flame.show(spanBoxes(spans, measures[index].key), measures[index].format);
  drawFlame(0);

  const busiest = spans.reduce((a, b) => (b.self_ms > a.self_ms ? b : a));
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

/** @param {SpansView} view */
function unpackSpans(view) {
  /** @type {Span[]} */
  const ancestors = [];
  return recordsOf(view.spans).map((record, index) => {
    const parent = ancestors[record.depth - 1];
    /** @type {Span} */
    const span = { ...record, index, name: page.strings[record.name], parent, children: [], isOpen: true };
    parent?.children.push(span);
    ancestors[span.depth] = span;
    return span;
  });
}

/**
 * Sorts among siblings. A search keeps the spans that enclose what it finds.
 * @type {Arrange<Span>}
 */
function arrangeSpans(spans, compare, matches) {
  const found = new Set(matches ? spans.filter(matches) : spans);
  for (const span of found) if (span.parent) found.add(span.parent);
  const lastFirst = (/** @type {Span[]} */ siblings) =>
    siblings
      .filter((span) => found.has(span))
      .sort(compare)
      .reverse();
  const pending = lastFirst(spans.filter((span) => !span.parent));
  const arranged = [];
  for (let span = pending.pop(); span; span = pending.pop()) {
    arranged.push(span);
    if (span.isOpen || matches) pending.push(...lastFirst(span.children));
  }
  return arranged;
}

/**
 * @param {Span} span
 * @param {() => void} onToggle
 */
function spanName(span, onToggle) {
  const style = `padding-left: ${Math.min(span.depth, DEEPEST_INDENT)}em`;
  const badge =
    span.unfinished_calls > 0 &&
    el("span", { class: "badge" }, `${formatCount(span.unfinished_calls)} unfinished`);
  const content = [el("span", { class: "twisty" }), el("span", {}, span.name), badge];
  if (span.children.length === 0) return el("span", { class: "row-name", style }, ...content);
  const click = () => {
    span.isOpen = !span.isOpen;
    onToggle();
  };
  return el(
    "button",
    { class: "row-name", style, "aria-expanded": span.isOpen, "data-key": `span ${span.index}`, click },
    ...content,
  );
}

/**
 * Each span directly inside a process has a colour, which the spans inside it share.
 * @param {Span[]} spans
 * @param {Figure} key
 */
function spanBoxes(spans, key) {
  /** @type {Box} */
  const root = { name: "all", value: 0, children: [] };
  /** @type {Box[]} */
  const boxes = [];
  let colours = 0;
  for (const span of spans) {
    const { name, depth, parent } = span;
    const outer = parent ? boxes[parent.index] : root;
    const colour = depth === 1 ? colours++ % PALETTE_SIZE : outer.colour;
    boxes.push(addBox(outer, { name, value: span[key] ?? 0, colour }));
  }
  // Spans on several threads can take longer together than the process that they are in.
  for (const box of [...boxes.reverse(), root]) {
    box.value = Math.max(
      box.value,
      d3.sum(box.children, (child) => child.value),
    );
  }
  return root;
}
