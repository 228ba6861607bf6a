// The report's data, as ../output/html/page_data.cpp writes it. A number that stands for text indexes `strings`.

/**
 * A table, with an array for each field. Truth is 0 or 1.
 * @template Item
 * @typedef {{[Field in keyof Item]: Item[Field][]}} Columns
 */

/**
 * @typedef {object} PageData
 * @property {string} version
 * @property {boolean} complete
 * @property {number} duration_ms
 * @property {string} duration_text
 * @property {boolean} still_running
 * @property {string} ending How the first process ended, unless it was plainly.
 * @property {string} folding_note
 * @property {string[]} warnings
 * @property {Question} question
 * @property {Subject[]} subjects The whole run, then the largest processes.
 * @property {number} process_count
 * @property {number} program_count A process that execs runs several programs.
 * @property {string} command
 * @property {string} allocator
 * @property {Process[]} processes
 * @property {Finding[]} findings
 * @property {{budget: string, outcome: string, text: string}[]} budgets
 * @property {Comparison} [comparison]
 * @property {string[]} strings
 *
 * @typedef {{view: string, by: string, sort: string, is_window: boolean, from_ms: number, to_ms: number,
 *   has_since: boolean, tags: string[], processes: string[], threads: string[]}} Question
 *
 * @typedef {{kind: "growing" | "unreachable" | "retained" | "fragmentation" | "churn", row: string,
 *   text: string, view: string, command: string, from_ms?: number, to_ms?: number}} Finding
 *
 * @typedef {"heap" | "leaks" | "mapped" | "pools"} MemoryKind
 * @typedef {{pid?: number, heap: MemoryView, leaks?: MemoryView, mapped?: MemoryView, pools?: MemoryView,
 *   holders?: HoldersView, resident?: ResidentView, churn?: ChurnView, spans?: SpansView,
 *   cpu?: CpuView[]}} Subject
 *
 * @typedef {{pid: number, pid_namespace: number, parent: number, command: number, ended: string,
 *   ending: string, end_is_known: boolean, start_ms: number, end_ms: number, allocations: number,
 *   peak_bytes: number}} Process
 *
 * @typedef {object} Certainty What a view's figures can be taken for; see ../base/certainty.h.
 * @property {boolean} is_estimate
 * @property {boolean} is_untraced
 * @property {boolean} has_gaps
 * @property {boolean} lacks_frees
 * @property {string} zero What a zero stands for, unless it is a fact.
 * @property {string} live_label
 * @property {number} sample_bytes
 * @property {string[]} caveats
 *
 * @typedef {Columns<{gap: number, change: number}>} Changes A series; `gap` is in steps since the last change.
 *
 * @typedef {object} ViewFacts
 * @property {string[]} notes
 * @property {Certainty} certainty
 * @property {string} by What a row is, which need not be what the question says.
 *
 * @typedef {{name: string, number: number, time_ms: number, at_exit: boolean, shown: boolean}} Snapshot
 * @typedef {{snapshots: Snapshot[], snapshot_count: number, shown_count: number,
 *   snapshot_notes: string[]}} SnapshotFacts
 *
 * @typedef {ViewFacts & SnapshotFacts & MemoryFigures} MemoryView
 * @typedef {object} MemoryFigures
 * @property {Reachability} [reachability]
 * @property {number} [outside_share] Why that is an own function: the share of the peak in tags outside them.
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
 * @property {Changes} rss_timeline 0 where it was not read.
 * @property {number} peak_mapped_bytes
 * @property {number} peak_rss_bytes
 * @property {string} peak_rss_text
 * @property {boolean} is_mostly_mapped
 * @property {number} suppressed_bytes
 * @property {number} mark_count
 * @property {{name: number, time_ms: number, events: number}[]} marks
 * @property {{from_ms: number, to_ms: number, events: number}[]} pauses
 * @property {Columns<SizeClass>} sizes
 * @property {Columns<RowData>} total
 * @property {Columns<RowData>} rows
 * @property {FlameData} flame
 * @property {StacksData} stacks
 *
 * @typedef {{up_to_bytes: number, allocations: number, allocated_bytes: number}} SizeClass
 *
 * @typedef {"bytes_at_peak" | "live_bytes" | "allocated_bytes" | "blocks" | "running" | "unreachable_bytes"
 *   | "unreachable_blocks" | "pinned_bytes" | "resident_bytes" | "untouched_bytes" | "short_lived"
 *   | "growth_steps" | "copied_bytes"} Weight
 * @typedef {Partial<Record<Weight, number>>} Weights What stacks can be weighed by.
 *
 * @typedef {{start_bytes: number, timeline: Changes, event_timeline?: Changes, at_marks?: Changes,
 *   grows_steadily: number}} Course What a row or a stack held, over time.
 *
 * @typedef {Course & {name: number, is_other: number, peak_bytes: number, bytes_at_peak: number,
 *   live_bytes: number, live_blocks: number, allocated_bytes: number, blocks: number, temporary: number,
 *   growth_bytes: number, peak_error?: number, live_error?: number, allocated_error?: number,
 *   blocks_error?: number, oldest_age_ms?: number, peak_is_least: number, unreachable_bytes?: number,
 *   unreachable_blocks?: number, direct_bytes?: number, direct_blocks?: number, cycle_bytes?: number}} RowData
 *
 * @typedef {{cycles: number, bytes: number, member_kinds: number,
 *   members: {type: string, tag: string, line: string, blocks: number}[]}} Cycle
 * @typedef {{is_least: boolean, cycle_kinds: number, cycles: Cycle[]}} Reachability
 *
 * @typedef {{name: number, remark: string, depth: number, bytes: number, blocks: number, is_other: number,
 *   is_shared: number}} HeldData
 * @typedef {{name: string, before_bytes: number, after_bytes: number}} GrowthRow
 * @typedef {{from: Snapshot, to: Snapshot, row_count: number, rows: GrowthRow[]}} Growth
 * @typedef {ViewFacts & SnapshotFacts & {is_known: boolean, bytes: number, is_cut: boolean,
 *   links: Columns<HeldData>, growth?: Growth}} HoldersView
 *
 * @typedef {{name: string, meaning: string, bytes: number, is_known: boolean,
 *   places: {name: string, bytes: number}[]}} Part
 * @typedef {{name: string, rss_bytes: number, knows_blocks: boolean, parts: number[]}} ResidentProcess
 * @typedef {{rss_bytes: number, knows_pinned: boolean, parts: Part[], processes: ResidentProcess[],
 *   advice: string[], limits: string[]}} Residency
 * @typedef {{name: number, is_other: number, pinned_bytes: number, resident_bytes: number,
 *   untouched_bytes: number, blocks: number}} ResidentRowData
 * @typedef {ViewFacts & SnapshotFacts & {residency?: Residency, total: Columns<ResidentRowData>,
 *   rows: Columns<ResidentRowData>, flame: FlameData, stacks: StacksData}} ResidentView
 *
 * @typedef {{name: number, is_other: number, short_lived: number, growth_steps: number, copied_bytes: number,
 *   blocks: number}} ChurnRowData
 * @typedef {ViewFacts & {is_known: boolean, total: Columns<ChurnRowData>, rows: Columns<ChurnRowData>,
 *   regrowth: string[], flame: FlameData, stacks: StacksData}} ChurnView
 *
 * @typedef {object} FlameData Node 0 is the root, and isn't listed. A gap is a distance between nodes.
 * @property {Columns<{parent_gap: number, function: number, folded?: number}>} nodes
 * @property {Columns<{node_gap: number, row: number, is_cut: number} & Weights>} shares What ends in each.
 *
 * @typedef {object} StacksData Node 0 is the empty stack, and isn't listed.
 * @property {Columns<{caller_gap: number, frame: number}>} nodes
 * @property {Columns<{function: number, has_source: number, file_or_module: number, line_or_offset: number,
 *   inlined: number, wrapper: number, folded: number}>} frames
 * @property {number[]} sure_ranks For each row, how many of its heaviest stacks are sure to be listed.
 * @property {Columns<{row: number, node: number, folded: number} & Weights>} listed
 * @property {Columns<{row: number, node: number} & Course>} charted The larger ones.
 *
 * @typedef {{name: number, depth: number, calls: number, unfinished_calls: number, total_ms: number,
 *   self_ms: number, allocations: number, self_allocations: number, allocated_bytes: number,
 *   self_allocated_bytes: number, instructions: number | null}} SpanData
 * @typedef {{notes: string[], certainty: Certainty, why_empty?: string, span_count: number,
 *   span_cost_ms: number, spans: Columns<SpanData>}} SpansView
 *
 * @typedef {{notes: string[], certainty: Certainty, why_empty?: string, by: string, samples: number,
 *   requested_hz: number, achieved_hz: number, cpu_ms: number, flame: FlameData, stacks: StacksData,
 *   rows: Columns<{name: number, is_other: number, running: number, waiting: number}>}} CpuView
 *
 * @typedef {{name: number, presence: number, is_unlisted: number, before: number, after: number,
 *   error: number, is_change: number}} ChangeData
 * @typedef {{field: string, label: string, is_bytes: boolean, total: Columns<ChangeData>,
 *   rows: Columns<ChangeData>}} ComparedMeasure
 * @typedef {{before: Record<string, number>, after: Record<string, number>,
 *   frames: Columns<{function: number, place: number}>}} StackChange
 * @typedef {Pick<Certainty, "is_estimate" | "zero">} ComparedRun
 * @typedef {{baseline: string, notes: string[], changed_rows: number, listed_rows: number, unsure_rows: number,
 *   unchanged_rows: number, before: ComparedRun, after: ComparedRun, no_change: string, has_gaps: boolean,
 *   memory: string, renamed: string, knows_stacks: boolean, measures: ComparedMeasure[],
 *   details: {name: number, broke_budget: boolean, stacks: StackChange[]}[]}} Comparison
 */

/** @type {PageData} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @template {object} Item
 * @param {Columns<Item>} columns
 * @returns {Item[]}
 */
export function recordsOf(columns) {
  const entries = /** @type {[string, unknown[]][]} */ (Object.entries(columns));
  const recordAt = (/** @type {number} */ i) =>
    Object.fromEntries(entries.map(([field, cells]) => [field, cells[i]]));
  return entries[0][1].map((_, i) => /** @type {Item} */ (recordAt(i)));
}

/**
 * @template {{name: number, is_other: number}} Item
 * @param {Columns<Item>} columns
 */
export function rowsOf(columns) {
  return recordsOf(columns).map((record, index) => ({
    .../** @type {Omit<Item, "name">} */ (record),
    index,
    name: page.strings[record.name],
    isOther: Boolean(record.is_other),
    /** Its place in the palette, if it has a colour of its own. */
    colour: /** @type {number | undefined} */ (undefined),
  }));
}

/** @typedef {ReturnType<typeof rowsOf<RowData>>[number]} Row */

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
  for (const { gap, change } of recordsOf(changes)) {
    series.fill(value, boundary, boundary + gap);
    boundary += gap;
    value += change;
  }
  series.fill(value, boundary);
  series[0] = start;
  return series;
}
