// The timeline's cursor and window, by pointer and by keyboard.
import * as d3 from "./d3.js";
import { announce, el } from "./dom.js";
import { capitalized, estimated, formatBytes } from "./format.js";
import { drawTimeline } from "./timeline_chart.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { nameLabel, swatch } from "./widgets.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Window } from "./steps.js"
 * @import { Frame, Layer, Plot } from "./timeline_chart.js"
 */

/** A pointer this near to a mark means the mark. */
const MARK_PULL_PIXELS = 10;

export class Timeline {
  #svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  #brush = d3.brushX().keyModifiers(false);
  /** @type {{plot: Plot, frame: Frame, brushLayer: Layer, cursorLayer: Layer} | undefined} */
  #drawn;
  /** @type {Plot | undefined} */
  #plot;
  /** @type {Window | undefined} */
  #window;
  #width = 0;
  #cursor = 0;
  /** The end of the window that stays put while the keyboard moves the other. */
  #anchor = 0;
  #onWindow;

  /** @param {(window: Window | undefined) => void} onWindow */
  constructor(onWindow) {
    this.#onWindow = onWindow;
    const attributes = {
      class: "timeline",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Arrow keys read it, Shift and arrows select a window, Escape clears it.",
      keydown: (/** @type {KeyboardEvent} */ event) => this.#pressKey(event),
      pointermove: (/** @type {PointerEvent} */ event) => this.#movePointer(event),
      pointerleave: () => this.#hideCursor(),
      blur: () => this.#hideCursor(),
    };
    this.element = el("div", attributes, this.#svg);
    this.#brush.on("end", () => this.#endDrag());
    new ResizeObserver(() => {
      // Drawing changes the height, which an observer must not do before the next frame.
      if (this.element.clientWidth !== this.#width) requestAnimationFrame(() => this.#draw());
    }).observe(this.element);
  }

  /**
   * @param {Plot} plot
   * @param {Window | undefined} window
   */
  show(plot, window) {
    if (plot.steps !== this.#plot?.steps) this.#cursor = 0;
    this.#plot = plot;
    this.#window = window;
    this.#draw();
  }

  /** @param {Window | undefined} window */
  select(window) {
    this.#window = window;
    this.#drawWindow();
    this.#onWindow(window);
  }

  #draw() {
    const plot = this.#plot;
    this.#width = this.element.clientWidth;
    if (!plot || this.#width === 0) return;
    const frame = drawTimeline(this.#svg, this.#width, plot);
    const [left, right] = frame.x.range();
    const cursorLayer = d3.select(this.#svg).append("g").attr("class", "cursor");
    const brushLayer = d3.select(this.#svg).append("g").attr("class", "window");
    brushLayer.call(
      this.#brush.extent([
        [left, frame.top],
        [right, frame.bottom],
      ]),
    );
    this.#drawn = { plot, frame, brushLayer, cursorLayer };
    this.#drawWindow();
  }

  #drawWindow() {
    if (!this.#drawn) return;
    const { frame, brushLayer } = this.#drawn;
    const window = this.#window;
    brushLayer.call(this.#brush.move, window ? [frame.xOf(window.from), frame.xOf(window.to)] : null);
  }

  /** The page knows the figures only at boundaries, so the window snaps to them. */
  #endDrag() {
    const { sourceEvent, selection } = d3.event;
    if (!this.#drawn || !(sourceEvent instanceof Event)) return;
    this.element.focus({ preventScroll: true });
    if (!selection) return this.select(undefined);
    const { plot, frame } = this.#drawn;
    const [from, to] = selection.map((/** @type {number} */ x) => boundaryAt(plot, frame, x));
    this.#anchor = Math.min(from, plot.steps.count - 1);
    this.#cursor = Math.max(to, this.#anchor + 1);
    this.select({ from: this.#anchor, to: this.#cursor });
  }

  /** @param {PointerEvent} event */
  #movePointer(event) {
    if (!this.#drawn) return;
    const { plot, frame } = this.#drawn;
    const x = event.clientX - this.#svg.getBoundingClientRect().left;
    this.#showCursor(boundaryAt(plot, frame, x), event.clientY);
  }

  /** @param {KeyboardEvent} event */
  #pressKey(event) {
    if (!this.#drawn || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") return this.select(undefined);
    const { count } = this.#drawn.plot.steps;
    const tenth = Math.ceil(count / 10);
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -tenth, PageDown: tenth, Home: -count, End: count };
    const move = new Map(Object.entries(moves)).get(event.key);
    if (move === undefined) return;
    event.preventDefault();
    if (!this.#window) this.#anchor = this.#cursor;
    this.#cursor = Math.max(0, Math.min(count, this.#cursor + move));
    if (event.shiftKey) {
      const [from, to] = [this.#anchor, this.#cursor].sort((a, b) => a - b);
      this.select(from < to ? { from, to } : undefined);
    } else {
      this.#anchor = this.#cursor;
    }
    announce(this.#showCursor(this.#cursor, this.#svg.getBoundingClientRect().top));
  }

  /**
   * @param {number} boundary
   * @param {number} clientY
   * @returns {string} What it shows.
   */
  #showCursor(boundary, clientY) {
    if (!this.#drawn) return "";
    const { plot, frame, cursorLayer } = this.#drawn;
    const x = frame.xOf(boundary);
    cursorLayer.selectAll("path").data([0]).join("path").attr("d", `M${x},${frame.top}V${frame.bottom}`);
    const readout = readoutAt(plot, boundary);
    showTooltip(this.#svg.getBoundingClientRect().left + x, clientY, readout);
    return readout.innerText;
  }

  #hideCursor() {
    this.#drawn?.cursorLayer.selectAll("path").remove();
    hideTooltip();
  }
}

/**
 * @param {Plot} plot
 * @param {Frame} frame
 * @param {number} x
 */
function boundaryAt({ steps }, frame, x) {
  return steps.boundaryNear(frame.x.invert(x), frame.x.invert(x + MARK_PULL_PIXELS) - frame.x.invert(x));
}

/**
 * @param {Plot} plot
 * @param {number} boundary
 */
function readoutAt({ view, steps, bands, total }, boundary) {
  const spell = estimated(formatBytes, view.certainty.is_estimate);
  const format = (/** @type {number} */ bytes) =>
    (bytes === 0 && boundary > 0 && view.certainty.zero) || spell(bytes);
  /** @type {(key: Child, name: string, bytes: number, text?: string) => HTMLElement} */
  const line = (key, name, bytes, text = format(bytes)) =>
    el(
      "div",
      { class: "reading", "data-name": name, "data-value": bytes },
      key,
      nameLabel(name),
      el("b", {}, text),
    );

  const rss = steps.rss?.[boundary];
  const isHere = (/** @type {{position: number}} */ { position }) =>
    steps.boundaryNear(position) === boundary;
  const marks = steps.knowsMarks ? [] : steps.marks.filter(isHere).slice(0, 5);
  return el(
    "div",
    { "data-boundary": boundary },
    el("h3", {}, capitalized(steps.nameOf(boundary))),
    ...marks.map((mark) => el("div", { class: "note" }, `Mark: ${mark.name}`)),
    ...bands.map((band) => line(swatch(band.colour), band.name, band.series[boundary])).reverse(),
    el("hr"),
    line(undefined, "Total", total[boundary]),
    steps.peaks[boundary] > total[boundary] &&
      line(undefined, "Most in the step before", steps.peaks[boundary]),
    rss !== undefined && boundary > 0 && line(undefined, "RSS", rss, rss > 0 ? formatBytes(rss) : "not read"),
  );
}
