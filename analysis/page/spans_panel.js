// The call tree of spans, as a table and as a flame graph.
import * as d3 from "./d3.js";
import { page } from "./data.js";
import { el } from "./dom.js";
import { Flame } from "./flame.js";
import { addBox } from "./flame_tree.js";
import { estimated, formatBytes, formatCount, formatCountOf, formatDuration } from "./format.js";
import { Table } from "./table.js";
import { card, choice, headline, note, PALETTE_SIZE, warningList } from "./widgets.js";

/**
 * @import { SpansView } from "./data.js"
 * @import { Box } from "./flame_tree.js"
 * @import { Format } from "./format.js"
 * @import { Arrange, Column } from "./table.js"
 */

/**
 * @typedef {{index: number, name: string, depth: number, unfinished: number, figures: Record<string, number>,
 *   parent?: Span, children: Span[], isOpen: boolean}} Span
 */

/** Deeper spans are indented no further, or their names would leave the table. */
const DEEPEST_INDENT = 16;

/**
 * @param {SpansView} view
 * @param {boolean} isSampled
 */
export function spansPanel(view, isSampled) {
  const spans = unpackSpans(view);
  if (spans.length === 0) return el("div", {}, warningList(view.notes), headline("The log has no spans."));
  const bytes = estimated(formatBytes, isSampled);
  const count = estimated(formatCount, isSampled);
  /** @type {(key: string, title: string, format: Format) => Column<Span>} */
  const column = (key, title, format) => ({ key, title, format, value: (span) => span.figures[key] ?? 0 });
  const columns = [
    column("calls", "Calls", formatCount),
    { ...column("total", "Time", formatDuration), bar: true },
    column("self", "Self time", formatDuration),
    column("allocated", "Allocated", bytes),
    column("selfAllocated", "By itself", bytes),
    column("count", "Allocations", count),
    column("selfCount", "By itself", count),
  ];
  if (spans.some((span) => span.figures.instructions !== undefined)) {
    columns.push(column("instructions", "Instructions", formatCount));
  }
  const drawTable = () => table.show({ items: spans, columns });
  const drawName = (/** @type {Span} */ span) => spanName(span, drawTable);
  /** @type {Table<Span>} */
  const table = new Table({
    nameTitle: "Span",
    sortKey: "total",
    drawName,
    arrange: arrangeSpans,
    batch: 30,
  });
  drawTable();

  const flame = new Flame();
  const measures = [
    { title: "Time", key: "total", format: formatDuration },
    { title: "Allocated", key: "allocated", format: bytes },
    { title: "Allocations", key: "count", format: count },
  ];
  const drawFlame = (/** @type {number} */ index) =>
    flame.show(spanBoxes(spans, measures[index].key), measures[index].format);
  drawFlame(0);

  const busiest = spans.reduce((a, b) => (b.figures.self > a.figures.self ? b : a));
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
    warningList(view.notes),
    headline(
      el("b", { class: "name" }, busiest.name),
      " took the most time by itself: ",
      el("b", {}, formatDuration(busiest.figures.self)),
      ` in ${formatCountOf(busiest.figures.calls, "call")}.`,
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
  return view.spans.map((packed, index) => {
    const [
      name,
      depth,
      calls,
      unfinished,
      total,
      self,
      count,
      selfCount,
      allocated,
      selfAllocated,
      instructions,
    ] = packed;
    const figures = { calls, total, self, count, selfCount, allocated, selfAllocated, instructions };
    const parent = ancestors[depth - 1];
    /** @type {Span} */
    const span = {
      index,
      name: page.strings[name],
      depth,
      unfinished,
      figures,
      parent,
      children: [],
      isOpen: true,
    };
    parent?.children.push(span);
    ancestors[depth] = span;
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
    span.unfinished > 0 && el("span", { class: "badge" }, `${formatCount(span.unfinished)} unfinished`);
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
 * @param {string} key
 */
function spanBoxes(spans, key) {
  /** @type {Box} */
  const root = { name: "all", value: 0, children: [] };
  /** @type {Box[]} */
  const boxes = [];
  let colours = 0;
  for (const { name, depth, figures, parent } of spans) {
    const outer = parent ? boxes[parent.index] : root;
    const colour = depth === 1 ? colours++ % PALETTE_SIZE : outer.colour;
    boxes.push(addBox(outer, { name, value: figures[key], colour }));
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
