// The report's data, as ../html/page_data.cpp writes it. A number that stands for text indexes `strings`.

/**
 * @typedef {object} PageData
 * @property {string} version
 * @property {boolean} complete
 * @property {number} duration_ms
 * @property {string[]} warnings
 * @property {Question} question
 * @property {Subject[]} subjects The whole run, then the largest processes.
 * @property {number} process_count
 * @property {number} program_count A process that execs runs several programs.
 * @property {string} command
 * @property {string} allocator
 * @property {Process[]} processes
 * @property {Comparison} [comparison]
 * @property {string[]} strings
 *
 * @typedef {{view: string, by: string, sort: string, is_window: boolean, from_ms: number, to_ms: number,
 *   tags: string[], processes: string[], threads: string[]}} Question
 *
 * @typedef {"heap" | "leaks" | "mapped" | "pools"} MemoryKind
 * @typedef {{pid?: number, heap: MemoryView, leaks?: MemoryView, mapped?: MemoryView, pools?: MemoryView,
 *   spans?: SpansView, cpu?: CpuView[]}} Subject
 *
 * @typedef {{pid: number, parent: number, command: number, ended: string, start_ms: number, end_ms: number,
 *   allocations: number, peak_bytes: number}} Process
 *
 * @typedef {number[]} Changes A series, as pairs: steps since the last change, and the change.
 *
 * @typedef {object} MemoryView
 * @property {string[]} notes
 * @property {number} from_ms
 * @property {number} to_ms
 * @property {number} interval_ms
 * @property {number} steps
 * @property {number} events_per_step Not 0 when the run also has timelines along its events.
 * @property {number} events
 * @property {number} event_steps
 * @property {number} peak_ms
 * @property {Changes} step_peaks
 * @property {Changes} event_step_peaks
 * @property {Changes} rss_timeline
 * @property {number} peak_mapped_bytes
 * @property {number} peak_rss_bytes
 * @property {number} suppressed_bytes
 * @property {number} sample_bytes Not 0 when the figures are estimates.
 * @property {number} mark_count
 * @property {{name: number, time_ms: number, events: number}[]} marks
 * @property {{from_ms: number, to_ms: number, events: number}[]} pauses
 * @property {[number, number, number][]} sizes The largest size, allocations and bytes of each class.
 * @property {PackedRow} total
 * @property {PackedRow[]} rows
 * @property {PackedFlame} flame
 * @property {PackedStacks} stacks
 *
 * @typedef {{name: number, is_other?: boolean, usage: number[], timeline: Changes, event_timeline?: Changes,
 *   growth?: number, error?: number[], oldest_age_ms?: number, grows_steadily?: boolean}} PackedRow
 *
 * @typedef {object} PackedFlame
 * @property {number[]} nodes From node 1 on, pairs: how far back its parent is, and its function.
 * @property {number[]} shares Groups: how far on its node is, its row, 1 if folded, then its weights.
 *
 * @typedef {object} PackedStacks
 * @property {number[]} nodes From node 1 on, pairs: how far back its caller is, and its frame.
 * @property {number[]} frames Groups: function, file or module, line or offset, flags.
 * @property {number[][]} rows How many ranks are sure, then groups: the innermost node, and the weights.
 *
 * @typedef {{notes: string[], span_count: number, span_cost_ms: number, spans: number[][]}} SpansView
 *
 * @typedef {{notes: string[], by: string, samples: number, requested_hz: number, achieved_hz: number,
 *   cpu_ms: number, rows: {name: number, is_other?: boolean, running: number, waiting: number}[],
 *   flame: PackedFlame, stacks: PackedStacks}} CpuView
 *
 * @typedef {{name: number, presence: string, before: number[], after: number[], error: number[]}} Change
 * @typedef {{baseline: string, notes: string[], changed_rows: number, unchanged_rows: number,
 *   total: Change, rows: Change[]}} Comparison
 */

/** @type {PageData} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @param {PackedRow} packed
 * @param {number} index
 */
export function unpackRow(packed, index) {
  const [peak, atPeak, live, liveBlocks, allocated, count, temporary, start] = packed.usage;
  const [peakError, liveError, allocatedError, countError] = packed.error ?? [];
  return {
    index,
    packed,
    name: page.strings[packed.name],
    isOther: packed.is_other ?? false,
    ...{ peak, atPeak, live, liveBlocks, allocated, count, temporary, start },
    growth: packed.growth ?? live,
    ...{ peakError, liveError, allocatedError, countError },
    /** In the order of a stack's weights. */
    weights: [atPeak, live, allocated, count],
    /** Its place in the palette, if the timeline draws it as a band of its own. */
    colour: /** @type {number | undefined} */ (undefined),
  };
}

/** @typedef {ReturnType<typeof unpackRow>} Row */

/**
 * The value at each boundary between steps: `start`, then the value at the end of each step.
 * @param {Changes} changes
 * @param {number} steps
 * @param {number} start
 */
export function unpackSeries(changes, steps, start) {
  const series = new Float64Array(steps + 1);
  let boundary = 1;
  let value = 0;
  for (let i = 0; i < changes.length; i += 2) {
    series.fill(value, boundary, boundary + changes[i]);
    boundary += changes[i];
    value += changes[i + 1];
  }
  series.fill(value, boundary);
  series[0] = start;
  return series;
}
