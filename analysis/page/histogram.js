// How many blocks, and how many bytes, each size class has.
import { recordsOf } from "./data.js";
import { el } from "./dom.js";
import { estimated, formatBytes, formatRoundBytes, formatShortCount } from "./format.js";
import { tableCell } from "./table.js";

/** @import { MemoryView, SizeClass } from "./data.js" */

/** @param {MemoryView} view */
export function sizeHistogram(view) {
  const sizes = recordsOf(view.sizes);
  const byLimit = new Map(sizes.map((size) => [size.up_to_bytes, size]));
  const used = sizes.filter((size) => size.allocations > 0).map((size) => size.up_to_bytes);
  const classes = [];
  for (let limit = Math.min(...used); limit <= Math.max(...used); limit = Math.max(1, 2 * limit)) {
    classes.push(byLimit.get(limit) ?? { up_to_bytes: limit, allocations: 0, allocated_bytes: 0 });
  }
  const columns = /** @type {const} */ ([
    { key: "count", title: "Blocks", field: "allocations", format: formatShortCount },
    { key: "allocated", title: "Bytes", field: "allocated_bytes", format: formatBytes },
  ]).map(({ key, title, field, format }) => ({
    key,
    title,
    value: (/** @type {SizeClass} */ size) => size[field],
    format: estimated(format, view.certainty.is_estimate),
    widest: Math.max(1, ...view.sizes[field]),
  }));

  const rows = classes.map((size) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, `≤ ${formatRoundBytes(size.up_to_bytes)}`),
      ...columns.map((column) => tableCell(column, size, column.widest)),
    ),
  );
  const headings = ["Size", ...columns.map(({ title }) => title)].map((title) =>
    el("th", { scope: "col" }, title),
  );
  return el(
    "table",
    { class: "histogram" },
    el("thead", {}, el("tr", {}, ...headings)),
    el("tbody", {}, ...rows),
  );
}
