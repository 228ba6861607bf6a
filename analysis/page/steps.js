// The moments at which a timeline's figures are known: the boundaries between its steps, along time or along
// events, and its marks.
import { page, unpackSeries } from "./data.js";
import { formatCount, formatCountOf, formatInstant } from "./format.js";

/** @import { Course, MemoryView, Row } from "./data.js" */

/**
 * @typedef {{from: number, to: number}} Window Two boundaries.
 *
 * @typedef {object} Boundary
 * @property {number} position Milliseconds or events.
 * @property {number} step How many steps have ended by then.
 * @property {number} [mark] Its place among the view's marks, if it is one.
 */

export class Steps {
  /** @type {Map<Course, Float64Array>} */
  #series = new Map();
  #view;
  #stepCount;
  #stepPeaks;
  /** @type {Boundary[]} */
  #boundaries;

  /**
   * @param {MemoryView} view
   * @param {Row} total
   * @param {boolean} alongEvents
   * @param {[number, number]} [life] Leaves out the steps before and after these times.
   */
  constructor(view, total, alongEvents, life) {
    this.#view = view;
    this.alongEvents = alongEvents;
    this.#stepCount = Math.max(1, alongEvents ? view.event_steps : view.steps);
    this.length = alongEvents
      ? formatCountOf(view.events_per_step, "event")
      : formatInstant(view.interval_ms);
    this.marks = view.marks.map((mark) => ({
      name: page.strings[mark.name],
      position: alongEvents ? mark.events : mark.time_ms,
    }));
    /** Whether windows can end at marks. */
    this.knowsMarks = total.at_marks !== undefined;
    this.#boundaries = this.#listBoundaries(alongEvents ? undefined : life);
    this.count = this.#boundaries.length - 1;

    const totals = this.seriesOf(total);
    const stepPeaks = unpackSeries(
      alongEvents ? view.event_step_peaks : view.step_peaks,
      this.#stepCount,
      total.start_bytes,
    );
    /** The most that the total held in the step that ends at each boundary, spikes included. */
    this.peaks = totals.map((bytes, i) => {
      const { step, mark } = this.#boundaries[i];
      return mark === undefined && i > 0 ? stepPeaks[step] : bytes;
    });
    this.#stepPeaks = stepPeaks;
    const readings = unpackSeries(view.rss_timeline, this.#stepCount, 0);
    /** NaN where it was not read. */
    this.rss =
      alongEvents || view.peak_rss_bytes === 0
        ? undefined
        : totals.map((_, i) => readings[this.#boundaries[i].step] || NaN);
    /** A pause has no events, so along them it is an instant. */
    this.pauses = view.pauses.map(({ from_ms, to_ms, events }) =>
      alongEvents ? [events, events] : [from_ms, to_ms],
    );
  }

  /** @param {[number, number] | undefined} life */
  #listBoundaries(life) {
    const { events, events_per_step, from_ms, to_ms, interval_ms } = this.#view;
    const [start, end, size] = this.alongEvents
      ? [0, events, events_per_step]
      : [from_ms, to_ms, interval_ms];
    const last = this.#stepCount - 1;
    const stepAt = (/** @type {number} */ position) =>
      Math.max(0, Math.min(last, Math.floor((position - start) / size)));
    const [firstStep, lastStep] = life ? life.map(stepAt) : [0, last];
    /** @type {Boundary[]} */
    const boundaries = [];
    for (let step = firstStep; step <= lastStep + 1; step++) {
      const position = start + step * size;
      // The last step is cut short where the run ends, unless that would leave nothing of it to draw.
      boundaries.push({ step, position: position > end && position - size < end ? end : position });
    }
    const marks = this.marks.map(({ position }, mark) => ({ position, mark, step: stepAt(position) }));
    if (this.knowsMarks)
      boundaries.push(...marks.filter(({ step }) => step >= firstStep && step <= lastStep));
    return boundaries.sort((a, b) => a.step - b.step || (a.mark ?? -1) - (b.mark ?? -1));
  }

  /**
   * What a row or a stack held at each boundary.
   * @param {Course} course
   */
  seriesOf(course) {
    let series = this.#series.get(course);
    if (!series) {
      const none = { gap: [], change: [] };
      const changes = this.alongEvents ? course.event_timeline : course.timeline;
      const atSteps = unpackSeries(changes ?? none, this.#stepCount, course.start_bytes);
      const atMarks = unpackSeries(course.at_marks ?? none, this.marks.length, 0);
      series = Float64Array.from(this.#boundaries, ({ step, mark }) =>
        mark === undefined ? atSteps[step] : atMarks[mark + 1],
      );
      this.#series.set(course, series);
    }
    return series;
  }

  /**
   * Undefined for a stack that has no timeline along this axis.
   * @param {Course} course
   * @param {Window} window
   */
  growthOf(course, { from, to }) {
    if (this.alongEvents && !course.event_timeline) return undefined;
    return this.seriesOf(course)[to] - this.seriesOf(course)[from];
  }

  /**
   * A spike in a step that a mark cuts may lie on either side of it.
   * @param {Row} total
   * @param {Window} window
   */
  peakIn(total, { from, to }) {
    const [first, last] = [this.#boundaries[from], this.#boundaries[to]];
    const [isFirstCut, isLastCut] = [first, last].map(({ mark }) => Number(mark !== undefined));
    const inner = highest(this.#stepPeaks, first.step + 1 + isFirstCut, last.step);
    const bytes = Math.max(highest(this.seriesOf(total), from, to), inner);
    return { bytes, isLeast: highest(this.#stepPeaks, first.step + 1, last.step + isLastCut) > bytes };
  }

  /** @param {number} boundary */
  positionOf(boundary) {
    return this.#boundaries[boundary].position;
  }

  /**
   * @param {number} position
   * @param {number} pull A mark wins if it is no further away than this.
   */
  boundaryNear(position, pull = 0) {
    const distance = (/** @type {Boundary} */ boundary) => Math.abs(boundary.position - position);
    const marks = this.#boundaries.filter(
      (boundary) => boundary.mark !== undefined && distance(boundary) <= pull,
    );
    const candidates = marks.length > 0 ? marks : this.#boundaries;
    return this.#boundaries.indexOf(
      candidates.reduce((best, next) => (distance(next) < distance(best) ? next : best)),
    );
  }

  /** @param {number} boundary */
  nameOf(boundary) {
    const { position, step, mark } = this.#boundaries[boundary];
    if (mark !== undefined) return `mark ${this.marks[mark].name}`;
    if (step === this.#stepCount) return "the end";
    return this.alongEvents ? `event ${formatCount(position)}` : formatInstant(position);
  }

  /**
   * The flags that give memlog-report the same window, if any can.
   * @param {Window} window
   */
  flagsOf({ from, to }) {
    const momentOf = (/** @type {Boundary} */ { position, mark }, /** @type {number} */ firstMark) => {
      const name = mark === undefined ? undefined : this.marks[mark].name;
      // A flag means the first mark of its name.
      if (
        name !== undefined &&
        this.marks.findIndex((other, i) => i >= firstMark && other.name === name) === mark
      )
        return /^[\w./:=-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
      return this.alongEvents ? undefined : `${Number(position.toFixed(6))}ms`;
    };
    const [first, last] = [this.#boundaries[from], this.#boundaries[to]];
    const next =
      first.mark === undefined
        ? this.marks.findIndex(({ position }) => position >= first.position)
        : first.mark + 1;
    const isOpenEnded = last.step === this.#stepCount && !page.question.is_window;
    const [start, end] = [momentOf(first, 0), momentOf(last, next)];
    if (start === undefined || (end === undefined && !isOpenEnded)) return undefined;
    return isOpenEnded ? `--from ${start}` : `--from ${start} --to ${end}`;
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
