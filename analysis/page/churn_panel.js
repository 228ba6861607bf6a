// Allocation that the program could spare itself: short-lived blocks, and blocks that are grown step by step.
import { Breakdown } from "./breakdown.js";
import { rowsOf } from "./data.js";
import { el } from "./dom.js";
import { capitalized, formatBytes, formatCountOf, formatShare, formatShortCount } from "./format.js";
import { pluralOfBy } from "./memory_summary.js";
import { headline, viewNotes } from "./widgets.js";

/** @import { ChurnView } from "./data.js" */

const MEASURES = /** @type {const} */ ([
  {
    weight: "short_lived",
    title: "Short-lived",
    hint: "Blocks freed within their thread's next 100 allocations",
    format: formatShortCount,
  },
  {
    weight: "growth_steps",
    title: "Growth steps",
    hint: "Blocks that took the place of a smaller one from the same stack",
    format: formatShortCount,
  },
  {
    weight: "copied_bytes",
    title: "Copied",
    hint: "The sizes of the blocks that they replaced",
    format: formatBytes,
  },
  { weight: "blocks", title: "Allocations", hint: undefined, format: formatShortCount },
]);

/** @param {ChurnView} view */
export function churnPanel(view) {
  if (!view.is_known) return el("div", {}, viewNotes(view), headline("What churns is unknown."));
  const [total] = rowsOf(view.total);
  const breakdown = new Breakdown({
    view,
    rows: rowsOf(view.rows),
    total,
    nameTitle: capitalized(view.by),
    sortKey: "",
    measures: [...MEASURES],
    badge: ({ index }) =>
      view.regrowth[index] !== "" && el("span", { class: "badge" }, `${view.regrowth[index]}: reserve`),
  });
  breakdown.showColumns(
    MEASURES.map((measure, index) => ({
      ...measure,
      key: measure.weight,
      value: (row) => row[measure.weight],
      bar: index < 2,
    })),
  );
  return el(
    "div",
    {},
    viewNotes(view),
    headline(
      el("b", {}, formatShare(total.short_lived, total.blocks)),
      ` of ${formatCountOf(total.blocks, "block")} were short-lived, and `,
      el("b", {}, formatShare(total.growth_steps, total.blocks)),
      " only took the place of a smaller one.",
    ),
    ...breakdown.cards(capitalized(pluralOfBy(view))),
  );
}
