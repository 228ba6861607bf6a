// One kind of memory: its timeline, its table, its flame graph and its sizes.
import { Breakdown } from "./breakdown.js";
import { page, rowsOf } from "./data.js";
import { el, fill, refill } from "./dom.js";
import { capitalized, estimated, formatBytes, formatCount, formatCountOf, qualified } from "./format.js";
import { sizeHistogram } from "./histogram.js";
import { runColumns, windowColumns } from "./memory_columns.js";
import { hasRows, liveTitle, memorySummary, pluralOfBy } from "./memory_summary.js";
import { highest, Steps } from "./steps.js";
import { Timeline } from "./timeline.js";
import { card, choice, nameLabel, note, PALETTE_SIZE, swatch } from "./widgets.js";

/**
 * @import { MemoryKind, MemoryView, Row, Weight } from "./data.js"
 * @import { Memory } from "./memory_summary.js"
 * @import { Window } from "./steps.js"
 * @import { Band } from "./timeline_chart.js"
 */

/**
 * @param {MemoryKind} kind
 * @param {MemoryView} view
 * @param {number | undefined} pid
 * @param {(tab: string) => void} openTab
 */
export function memoryPanel(kind, view, pid, openTab) {
  const memory = { kind, view, total: rowsOf(view.total)[0], rows: rowsOf(view.rows) };
  // An empty chart would pass for a measurement.
  if (!hasRows(memory) && (kind === "leaks" || view.rss_timeline.change.length === 0))
    return { element: el("div", {}, ...memorySummary(memory, openTab)) };
  return new MemoryPanel(memory, pid, openTab);
}

class MemoryPanel {
  /** @type {Window | undefined} */
  #window;
  #legend = el("div", { class: "legend" });
  #timelineHelp = note();
  #tableTitle = el("span");
  #windowNote = el("div", { id: "window", "aria-live": "polite" });
  #timeline = new Timeline((window) => this.#showWindow(window));
  /** @type {Memory} */
  #memory;
  #steps;
  #breakdown;
  #pid;

  /**
   * @param {Memory} memory
   * @param {number | undefined} pid
   * @param {(tab: string) => void} openTab
   */
  constructor(memory, pid, openTab) {
    const { kind, view, total, rows } = memory;
    this.#memory = memory;
    this.#pid = pid;
    this.#steps = new Steps(view, total, rows.length > 0 && view.events_per_step > 0);
    colourLargest(rows, this.#steps);
    this.#breakdown = new Breakdown({
      view,
      rows,
      total,
      nameTitle: capitalized(view.by),
      sortKey: this.#firstSortKey(),
      measures: measuresOf(this.#memory),
      badge: (row) => Boolean(row.grows_steadily) && el("span", { class: "badge" }, "grows steadily"),
      onPick: () => this.#drawTimeline(),
    });

    if (rows.length === 0) {
      const rssCard = card("timeline", "Resident memory", [], this.#timeline.element, this.#legend);
      this.element = el("div", {}, ...memorySummary(memory, openTab), rssCard);
      return;
    }
    const { table, flameCard } = this.#breakdown;
    const title =
      kind === "leaks"
        ? "When it was allocated"
        : view.certainty.lacks_frees
          ? "Bytes allocated so far"
          : "Live bytes";
    const axisChoice = choice("Draw along", ["Events", "Time"], 0, (index) => this.#drawAlong(index === 0));
    const histogramNote = note(`Each class starts above the one before. All ${pluralOfBy(view)} together.`);
    this.element = el(
      "div",
      {},
      ...memorySummary(this.#memory, openTab),
      card(
        "timeline",
        title,
        [view.events_per_step > 0 && axisChoice],
        this.#timeline.element,
        this.#legend,
        this.#timelineHelp,
      ),
      card("rows", this.#tableTitle, [table.search], this.#windowNote, table.element),
      flameCard,
      view.sizes.up_to_bytes.length > 0 &&
        card("sizes", "Block sizes", [], histogramNote, sizeHistogram(view)),
    );
  }

  /** The timeline needs its width, so this comes after `element` is on the page. */
  draw() {
    this.#drawTimeline();
    this.#showWindow(undefined);
  }

  #firstSortKey() {
    if (this.#memory.view.certainty.lacks_frees && page.question.sort !== "count") return "allocated";
    return this.#memory.kind === "leaks" ? "live" : page.question.sort;
  }

  /** @param {boolean} alongEvents */
  #drawAlong(alongEvents) {
    this.#steps = new Steps(this.#memory.view, this.#memory.total, alongEvents);
    this.#showWindow(undefined);
    this.#drawTimeline();
  }

  #drawTimeline() {
    const { kind, view, total } = this.#memory;
    const steps = this.#steps;
    const { picked } = this.#breakdown;
    const all = bandsOf(this.#memory, steps);
    const bands = picked ? [bandOf(picked, steps)] : all;
    const label = `${kind === "leaks" || view.certainty.lacks_frees ? "Total" : "Peak"} ${estimated(formatBytes, view.certainty.is_estimate)(total.peak_bytes)}`;
    const peak = picked ? undefined : { bytes: total.peak_bytes, label };
    this.#timeline.show({ view, steps, bands, total: steps.seriesOf(total), peak }, this.#window);
    this.#drawLegend(all);

    const someMarks = `${formatCount(view.marks.length)} of ${formatCountOf(view.mark_count, "mark")} are drawn. `;
    fill(
      this.#timelineHelp,
      steps.alongEvents && `This run is short, so it is drawn along its events. `,
      view.marks.length < view.mark_count && someMarks,
      `Each step is ${steps.length}. Drag to select a window, or use the arrow keys with Shift.`,
    );
  }

  /** @param {Band[]} bands */
  #drawLegend(bands) {
    const { picked } = this.#breakdown;
    const steps = this.#steps;
    const total = steps.seriesOf(this.#memory.total);
    const key = (/** @type {string} */ kind, /** @type {string} */ text) =>
      el("span", {}, el("span", { class: `swatch ${kind}` }), text);
    const entries = bands.map(({ name, colour, row }) => {
      if (!row) return el("span", {}, swatch(colour), name);
      const click = () => this.#breakdown.pick(row);
      const attributes = {
        "aria-pressed": row === picked,
        "data-key": `legend ${row.index}`,
        title: name,
        click,
      };
      return el("button", attributes, swatch(colour), nameLabel(name));
    });
    const showAll = () => {
      this.#breakdown.pick(undefined);
      this.#timeline.element.focus();
    };
    this.#legend.classList.toggle("isolating", picked !== undefined);
    refill(
      this.#legend,
      ...entries,
      !picked && steps.peaks.some((bytes, i) => bytes > total[i]) && key("spikes", "spikes within a step"),
      steps.rss &&
        key("rss", steps.rss.subarray(1).some(Number.isNaN) ? "RSS, with gaps where it was not read" : "RSS"),
      steps.pauses.length > 0 &&
        key("paused", page.process_count > 1 && !this.#pid ? "a process is paused" : "paused"),
      picked && el("button", { class: "link", click: showAll }, `Show all ${pluralOfBy(this.#memory.view)}`),
    );
  }

  /** @param {Window | undefined} window */
  #showWindow(window) {
    const steps = this.#steps;
    const { table, flameScope } = this.#breakdown;
    if (Boolean(window) !== Boolean(this.#window)) table.sortBy(window ? "growth" : this.#firstSortKey());
    this.#window = window;
    const span = window ? ` from ${steps.nameOf(window.from)} to ${steps.nameOf(window.to)}` : "";
    this.#tableTitle.textContent = capitalized(pluralOfBy(this.#memory.view)) + span;
    flameScope.textContent = window ? "Stacks and sizes cover the whole timeline, not the window. " : "";
    fill(
      this.#windowNote,
      window ? this.#describe(window) : note("Click a name to see it alone, with its stacks."),
    );
    this.#breakdown.showColumns(
      window ? windowColumns(this.#memory, steps, window) : runColumns(this.#memory, steps),
    );
  }

  /** @param {Window} window */
  #describe({ from, to }) {
    const { kind, view, total } = this.#memory;
    const steps = this.#steps;
    const peak = Math.max(steps.seriesOf(total)[from], highest(steps.peaks, from + 1, to));
    const time = (/** @type {number} */ boundary) => `${Number(steps.positionOf(boundary).toFixed(6))}ms`;
    const flags = [
      kind !== "heap" && `--view ${kind}`,
      this.#pid !== undefined && `--process ${this.#pid}`,
      `--from ${time(from)}`,
      (to < steps.count || page.question.is_window) && `--to ${time(to)}`,
    ].filter(Boolean);
    const clear = () => {
      this.#timeline.select(undefined);
      this.#timeline.element.focus();
    };
    return el(
      "p",
      { class: "note window-note", "data-from": from, "data-to": to },
      view.certainty.lacks_frees
        ? "The total reached "
        : view.certainty.has_gaps
          ? "The recorded total peaked at "
          : "The total peaked at ",
      el("b", { "data-value": peak }, qualified(formatBytes, view.certainty)(peak)),
      ` in this window. Rows are known at every step of ${steps.length}, not within one. `,
      kind !== "leaks" && page.process_count > 1 && "A process's blocks leave when it ends. ",
      ...(steps.alongEvents
        ? []
        : ["For their own figures and stacks in it, add ", el("code", {}, flags.join(" ")), ". "]),
      el("button", { class: "link", click: clear }, "Clear the window"),
    );
  }
}

/**
 * Colours go to the rows that show most on the timeline: a row of brief spikes would waste one.
 * @param {Row[]} rows
 * @param {Steps} steps
 */
function colourLargest(rows, steps) {
  const heights = rows.map((row) => highest(steps.seriesOf(row)));
  const named = rows.filter((row) => !row.isOther);
  const largest = named
    .sort((a, b) => heights[b.index] - heights[a.index] || b.peak_bytes - a.peak_bytes)
    .slice(0, PALETTE_SIZE);
  largest.sort((a, b) => a.index - b.index).forEach((row, colour) => (row.colour = colour));
}

/**
 * @param {Row} row
 * @param {Steps} steps
 * @returns {Band}
 */
function bandOf(row, steps) {
  return { name: row.name, colour: row.colour, row, series: steps.seriesOf(row) };
}

/**
 * @param {Memory} memory
 * @param {Steps} steps
 */
function bandsOf({ view, rows, total }, steps) {
  const bands = rows.filter((row) => row.colour !== undefined).map((row) => bandOf(row, steps));
  if (bands.length === rows.length) return bands;
  const restAt = (/** @type {number} */ bytes, /** @type {number} */ i) =>
    Math.max(
      0,
      bands.reduce((rest, band) => rest - band.series[i], bytes),
    );
  return [...bands, { name: `other ${pluralOfBy(view)}`, series: steps.seriesOf(total).map(restAt) }];
}

/**
 * @param {Memory} memory
 * @returns {{title: string, weight: Weight, format: (value: number) => string}[]}
 */
function measuresOf({ kind, view }) {
  const bytes = estimated(formatBytes, view.certainty.is_estimate);
  const blocks = estimated((count) => formatCountOf(count, "block"), view.certainty.is_estimate);
  if (kind === "leaks") {
    return [
      { title: "Bytes", weight: "live_bytes", format: bytes },
      { title: "Blocks", weight: "blocks", format: blocks },
    ];
  }
  /** @type {ReturnType<typeof measuresOf>} */
  const measures = [
    { title: "At peak", weight: "bytes_at_peak", format: bytes },
    { title: liveTitle(view), weight: "live_bytes", format: bytes },
    { title: "Allocated", weight: "allocated_bytes", format: bytes },
    { title: "Allocations", weight: "blocks", format: blocks },
  ];
  return measures.slice(view.certainty.lacks_frees ? 2 : 0);
}
