// The steps that a timeline is cut into, along time or along events. Boundary 0 is the start of the first.
import { page, unpackSeries } from "./data.js";
import { formatCount, formatCountOf, formatInstant } from "./format.js";

/** @import { MemoryView, Row } from "./data.js" */

/** @typedef {{from: number, to: number}} Window Two boundaries. */

export class Steps {
  /** @type {Map<Row, Float64Array>} */
  #series = new Map();
  #view;

  /**
   * @param {MemoryView} view
   * @param {Row} total
   * @param {boolean} alongEvents
   */
  constructor(view, total, alongEvents) {
    this.#view = view;
    this.alongEvents = alongEvents;
    this.count = Math.max(1, alongEvents ? view.event_steps : view.steps);
    /** The most that the total held in the step before each boundary, spikes included. */
    this.peaks = unpackSeries(
      alongEvents ? view.event_step_peaks : view.step_peaks,
      this.count,
      total.start_bytes,
    );
    /** NaN where it was not read. */
    this.rss =
      alongEvents || view.peak_rss_bytes === 0
        ? undefined
        : unpackSeries(view.rss_timeline, this.count, 0).map((bytes) => bytes || NaN);
    this.length = alongEvents
      ? formatCountOf(view.events_per_step, "event")
      : formatInstant(view.interval_ms);
    this.marks = view.marks.map((mark) => ({
      name: page.strings[mark.name],
      position: alongEvents ? mark.events : mark.time_ms,
    }));
    /** A pause has no events, so along them it is an instant. */
    this.pauses = view.pauses.map(({ from_ms, to_ms, events }) =>
      alongEvents ? [events, events] : [from_ms, to_ms],
    );
  }

  /**
   * The row's live bytes at each boundary.
   * @param {Row} row
   */
  seriesOf(row) {
    let series = this.#series.get(row);
    if (!series) {
      const changes = this.alongEvents ? row.event_timeline : row.timeline;
      series = unpackSeries(changes ?? { gap: [], change: [] }, this.count, row.start_bytes);
      this.#series.set(row, series);
    }
    return series;
  }

  /**
   * Milliseconds or events.
   * @param {number} boundary
   */
  positionOf(boundary) {
    const { events, events_per_step, from_ms, to_ms, interval_ms } = this.#view;
    const [start, end, step] = this.alongEvents
      ? [0, events, events_per_step]
      : [from_ms, to_ms, interval_ms];
    const position = start + boundary * step;
    // The last step is cut short where the run ends, unless that would leave nothing of it to draw.
    return position > end && position - step < end ? end : position;
  }

  /** @param {number} position */
  boundaryNear(position) {
    const first = this.positionOf(0);
    const before = Math.floor((position - first) / (this.positionOf(1) - first));
    const from = Math.max(0, Math.min(this.count - 1, before || 0));
    return position - this.positionOf(from) < this.positionOf(from + 1) - position ? from : from + 1;
  }

  /** @param {number} boundary */
  nameOf(boundary) {
    if (boundary === this.count) return "the end";
    const position = this.positionOf(boundary);
    return this.alongEvents ? `event ${formatCount(position)}` : formatInstant(position);
  }
}

/**
 * @param {Float64Array} series
 * @param {number} from
 * @param {number} to Included.
 */
export function highest(series, from = 0, to = series.length - 1) {
  let most = 0;
  for (let i = from; i <= to; i++) if (series[i] > most) most = series[i];
  return most;
}
