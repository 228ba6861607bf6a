// Naming snapshots, and saying which of them a view shows.
import { el } from "./dom.js";
import { formatCount, formatCountOf, formatDuration } from "./format.js";
import { note } from "./widgets.js";

/** @import { Snapshot, SnapshotFacts } from "./data.js" */

/** @param {Snapshot} snapshot */
export function snapshotName({ name, number, at_exit }) {
  if (at_exit) return "the snapshot at exit";
  return `snapshot ${formatCount(number)}${name && ` “${name}”`}`;
}

/** @param {Snapshot} snapshot */
export function snapshotWithTime(snapshot) {
  return `${snapshotName(snapshot)} (${formatDuration(snapshot.time_ms)})`;
}

/**
 * Which snapshot the figures are of, and what can't be known from it.
 * @param {SnapshotFacts} view
 */
export function snapshotNote({ snapshots, snapshot_count, shown_count, snapshot_notes }) {
  const shown = snapshots.find((snapshot) => snapshot.shown);
  if (!shown && snapshot_notes.length === 0) return undefined;
  const which =
    shown &&
    (shown_count > 1
      ? `From one snapshot of each of ${formatCountOf(shown_count, "process", "processes")}. `
      : `From ${snapshotWithTime(shown)}. `);
  const others =
    shown && snapshot_count > shown_count
      ? [`The log has ${formatCount(snapshot_count)}: `, el("code", {}, "--at"), " picks another. "]
      : [];
  return el("div", { class: "snapshot-note" }, note(which, ...others, snapshot_notes.join(" ")));
}
