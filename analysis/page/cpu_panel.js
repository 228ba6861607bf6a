// CPU samples, by function or by tag.
import { Breakdown } from "./breakdown.js";
import { page, rowsOf } from "./data.js";
import { el, refill } from "./dom.js";
import { capitalized, formatCount, formatCountOf, formatDuration, formatShare } from "./format.js";
import { card, choice, headline, note, PALETTE_SIZE, tiles, viewNotes } from "./widgets.js";

/** @import { CpuView } from "./data.js" */

/** @param {CpuView[]} views The same samples, grouped in different ways. */
export function cpuPanel(views) {
  const panel = el("div");
  const groupings = views.map((view) => `By ${view.by}`);
  const draw = (/** @type {number} */ index) =>
    refill(panel, ...cpuContent(views[index], choice("Group samples", groupings, index, draw)));
  draw(
    Math.max(
      0,
      views.findIndex(({ by }) => page.question.view === "cpu" && by === page.question.by),
    ),
  );
  return panel;
}

/**
 * @param {CpuView} view
 * @param {HTMLElement} groupingChoice
 */
function cpuContent(view, groupingChoice) {
  if (view.why_empty) return [viewNotes(view, false), headline(view.why_empty)];
  const rows = rowsOf(view.rows);
  for (const row of rows.slice(0, PALETTE_SIZE)) if (!row.isOther && row.running > 0) row.colour = row.index;
  const share = (/** @type {number} */ samples) => formatShare(samples, view.samples);
  const measures = [
    {
      title: "Samples",
      weight: /** @type {const} */ ("running"),
      format: (/** @type {number} */ samples) => formatCountOf(samples, "sample"),
    },
  ];
  const breakdown = new Breakdown({
    view,
    rows,
    nameTitle: capitalized(view.by),
    sortKey: "running",
    measures,
  });
  breakdown.showColumns([
    { key: "running", title: "Running", value: (row) => row.running, bar: true },
    { key: "running-share", title: "Share", value: (row) => row.running, format: share },
    { key: "waiting", title: "Waiting", value: (row) => row.waiting, bar: true },
    { key: "waiting-share", title: "Share", value: (row) => row.waiting, format: share },
  ]);

  const rate = Math.round(view.achieved_hz);
  const help = note(
    "Running counts the samples in which it was innermost; Waiting, those in which it was on the stack at all.",
  );
  return [
    viewNotes(view, false),
    headline(
      el("b", { class: "name" }, rows[0].name),
      " was running in ",
      el("b", {}, share(rows[0].running)),
      " of the samples.",
    ),
    tiles([
      { key: "samples", label: "Samples", value: view.samples, text: formatCount(view.samples) },
      { key: "cpu", label: "CPU time", value: view.cpu_ms, text: formatDuration(view.cpu_ms) },
      {
        key: "rate",
        label: "Rate achieved",
        value: rate,
        text: `${formatCount(rate)} Hz`,
        detail: `${formatCount(view.requested_hz)} Hz requested`,
      },
    ]),
    card(
      "rows",
      "Where the time went",
      [groupingChoice, breakdown.table.search],
      help,
      breakdown.table.element,
    ),
    breakdown.flameCard,
  ];
}
