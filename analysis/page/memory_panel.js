// One kind of memory: its timeline, its table, its flame graph and its sizes.
import { Breakdown } from "./breakdown.js";
import { page, rowsOf } from "./data.js";
import { el, fill, refill } from "./dom.js";
import {
  about,
  capitalized,
  estimated,
  formatBytes,
  formatCount,
  formatCountOf,
  qualified,
  signed,
} from "./format.js";
import { sizeHistogram } from "./histogram.js";
import { runColumns, windowColumns } from "./memory_columns.js";
import { hasRows, liveTitle, memorySummary, pluralOfBy } from "./memory_summary.js";
import { place, remember } from "./place.js";
import { highest, Steps } from "./steps.js";
import { Timeline } from "./timeline.js";
import { cyclesCard, unreachableBadge } from "./unreachable.js";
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
 */
export function memoryPanel(kind, view, pid) {
  const memory = { kind, view, total: rowsOf(view.total)[0], rows: rowsOf(view.rows) };
  // An empty chart would pass for a measurement.
  if (!hasRows(memory) && (kind === "leaks" || view.rss_timeline.change.length === 0))
    return el("div", {}, ...memorySummary(memory));
  return new MemoryPanel(memory, pid);
}

class MemoryPanel {
  /** @type {Window | undefined} */
  #window;
  #legend = el("div", { class: "legend" });
  #timelineHelp = note();
  #tableTitle = el("span");
  #windowNote = el("div", { id: "window", "aria-live": "polite" });
  #timeline = new Timeline((window) => this.#select(window));
  /** @type {Memory} */
  #memory;
  #steps;
  #breakdown;
  #pid;

  /**
   * @param {Memory} memory
   * @param {number | undefined} pid
   */
  constructor(memory, pid) {
    const { kind, view, total, rows } = memory;
    this.#memory = memory;
    this.#pid = pid;
    this.#steps = new Steps(
      view,
      total,
      rows.length > 0 && view.events_per_step > 0 && place().axis !== "time",
      lifeOf(pid),
    );
    colourLargest(rows, this.#steps);
    this.#breakdown = new Breakdown({
      view,
      rows,
      total,
      nameTitle: capitalized(view.by),
      sortKey: this.#firstSortKey(),
      measures: measuresOf(this.#memory),
      leadsWithGrowers: kind === "leaks" && !view.reachability,
      badge: (row) =>
        unreachableBadge(row) ??
        (Boolean(row.grows_steadily) && el("span", { class: "badge" }, "grows steadily")),
      onPick: () => this.#drawTimeline(),
    });

    if (rows.length === 0) {
      const rssCard = card("timeline", "Resident memory", [], this.#timeline.element, this.#legend);
      this.element = el("div", {}, ...memorySummary(memory), rssCard);
      return;
    }
    const { table, flameCard } = this.#breakdown;
    const title =
      kind === "leaks"
        ? "When it was allocated"
        : view.certainty.lacks_frees
          ? "Bytes allocated so far"
          : "Live bytes";
    const axisChoice = choice("Draw along", ["Events", "Time"], this.#steps.alongEvents ? 0 : 1, (index) =>
      this.#drawAlong(index === 0),
    );
    const histogramNote = note(
      `Each class starts above the one before. All ${pluralOfBy(view)} together, over the whole timeline.`,
    );
    this.element = el(
      "div",
      {},
      ...memorySummary(memory, (weight) => this.#showStacks(weight)),
      card(
        "timeline",
        title,
        [view.events_per_step > 0 && axisChoice],
        this.#timeline.element,
        this.#legend,
        this.#timelineHelp,
      ),
      card("rows", this.#tableTitle, [table.search], this.#windowNote, table.element),
      view.reachability && cyclesCard(view.reachability),
      flameCard,
      view.sizes.up_to_bytes.length > 0 &&
        card("sizes", "Block sizes", [], histogramNote, sizeHistogram(view)),
    );
  }

  /** The timeline needs its width, so this comes after `element` is on the page. */
  draw() {
    const { axis, from, to } = place();
    const steps = this.#steps;
    const [first, last] = [from, to].map((position) => steps.boundaryNear(Number(position)));
    const hasWindow = axis === this.#axis && from !== undefined && first < last;
    this.#showWindow(hasWindow ? { from: first, to: last } : undefined);
    this.#drawTimeline();
  }

  get #axis() {
    return this.#steps.alongEvents ? "events" : "time";
  }

  #firstSortKey() {
    const { kind, view } = this.#memory;
    if (view.certainty.lacks_frees && page.question.sort !== "count") return "allocated";
    // What is lost comes in its order of urgency.
    if (view.reachability) return "";
    return kind === "leaks" ? "live" : page.question.sort;
  }

  /** @param {Weight} weight */
  #showStacks(weight) {
    this.#breakdown.weighBy(weight);
    this.#breakdown.flameCard.scrollIntoView({ block: "start" });
  }

  /** @param {boolean} alongEvents */
  #drawAlong(alongEvents) {
    this.#steps = new Steps(this.#memory.view, this.#memory.total, alongEvents, lifeOf(this.#pid));
    remember({ axis: this.#axis, from: undefined, to: undefined });
    this.#showWindow(undefined);
    this.#drawTimeline();
  }

  /** @param {Window | undefined} window */
  #select(window) {
    if (!window && !this.#window) return;
    const [from, to] = window
      ? [window.from, window.to].map((boundary) => String(this.#steps.positionOf(boundary)))
      : [];
    const isAdjustment =
      window !== undefined && (window.from === this.#window?.from || window.to === this.#window?.to);
    remember({ axis: this.#axis, from, to, ...(isAdjustment ? {} : { measure: undefined }) }, isAdjustment);
    this.#showWindow(window);
  }

  #drawTimeline() {
    const { kind, view, total } = this.#memory;
    const steps = this.#steps;
    const { picked } = this.#breakdown;
    const all = bandsOf(this.#memory, steps);
    const bands = picked ? [bandOf(picked, steps)] : all;
    const label = `${kind === "leaks" || view.certainty.lacks_frees ? "Total" : "Peak"} ${estimated(formatBytes, view.certainty.is_estimate)(total.peak_bytes)}`;
    const peak = picked ? undefined : { bytes: total.peak_bytes, label };
    const spike =
      picked && picked.peak_bytes > 2 * highest(bands[0].series)
        ? {
            bytes: picked.peak_bytes,
            label: `It held ${estimated(formatBytes, view.certainty.is_estimate)(picked.peak_bytes)}, briefly, within a step`,
          }
        : undefined;
    this.#timeline.show({ view, steps, bands, total: steps.seriesOf(total), peak, spike }, this.#window);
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
      !steps.alongEvents && this.#memory.view.snapshots.length > 0 && key("snapshot", "snapshots"),
      steps.pauses.length > 0 &&
        key("paused", page.process_count > 1 && !this.#pid ? "a process is paused" : "paused"),
      picked && el("button", { class: "link", click: showAll }, `Show all ${pluralOfBy(this.#memory.view)}`),
    );
  }

  /** @param {Window | undefined} window */
  #showWindow(window) {
    const steps = this.#steps;
    const { view, rows } = this.#memory;
    const { table } = this.#breakdown;
    if (Boolean(window) !== Boolean(this.#window)) table.sortBy(window ? "growth" : this.#firstSortKey());
    this.#window = window;
    const span = window ? ` from ${steps.nameOf(window.from)} to ${steps.nameOf(window.to)}` : "";
    this.#tableTitle.textContent = capitalized(pluralOfBy(this.#memory.view)) + span;
    fill(
      this.#windowNote,
      window ? this.#describe(window) : note("Click a name to see it alone, with its stacks."),
    );
    const asksGrowth = page.question.is_window && page.question.sort === "growth";
    const stretch = window ?? (asksGrowth ? { from: 0, to: steps.count } : undefined);
    this.#breakdown.showColumns(
      window ? windowColumns(this.#memory, steps, window) : runColumns(this.#memory, steps),
      stretch && {
        title: "Growth",
        weight: "growth",
        format: about(signed(formatBytes), view.certainty.is_estimate),
        of: (course) => steps.growthOf(course, stretch),
        byRow: rows.map((row) => steps.growthOf(row, stretch) ?? 0),
      },
    );
  }

  /** @param {Window} window */
  #describe(window) {
    const { kind, view, total } = this.#memory;
    const steps = this.#steps;
    const { from, to } = window;
    const { bytes: peak, isLeast } = steps.peakIn(total, window);
    const moments = steps.flagsOf(window);
    const flags = [
      kind !== "heap" && `--view ${kind}`,
      this.#pid !== undefined && `--process ${this.#pid}`,
      moments,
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
      `${isLeast ? " or more" : ""} in this window. `,
      `Rows and stacks are exact at ${steps.knowsMarks ? "marks and at " : ""}every step of ${steps.length}. `,
      kind !== "leaks" && page.process_count > 1 && "A process's blocks leave when it ends. ",
      ...(moments ? ["For all their figures in it, add ", el("code", {}, flags.join(" ")), ". "] : []),
      el("button", { class: "link", click: clear }, "Clear the window"),
    );
  }
}

/**
 * @param {number | undefined} pid
 * @returns {[number, number] | undefined}
 */
function lifeOf(pid) {
  const programs = page.processes.filter((process) => process.pid === pid);
  if (programs.length === 0) return undefined;
  return [
    Math.min(...programs.map(({ start_ms }) => start_ms)),
    Math.max(...programs.map(({ end_ms }) => end_ms)),
  ];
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
    /** @type {ReturnType<typeof measuresOf>} */
    const all = [
      { title: "Unreachable", weight: "unreachable_bytes", format: bytes },
      { title: view.reachability ? liveTitle(view) : "Bytes", weight: "live_bytes", format: bytes },
      { title: "Blocks", weight: "blocks", format: blocks },
    ];
    return all.slice(view.total.unreachable_bytes?.[0] ? 0 : 1);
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
