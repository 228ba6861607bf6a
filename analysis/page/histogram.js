// How many blocks, and how many bytes, each size class has.
import { el } from "./dom.js";
import { estimated, formatBytes, formatCount, formatRoundBytes } from "./format.js";
import { tableCell } from "./table.js";

/** @import { MemoryView } from "./data.js" */

/** @param {MemoryView} view */
export function sizeHistogram({ sizes, sample_bytes }) {
  const byLimit = new Map(sizes.map((size) => [size[0], size]));
  const used = sizes.filter(([, count]) => count > 0).map(([limit]) => limit);
  const classes = [];
  for (let limit = Math.min(...used); limit <= Math.max(...used); limit = Math.max(1, 2 * limit)) {
    classes.push(byLimit.get(limit) ?? [limit, 0, 0]);
  }
  const columns = [
    { key: "count", title: "Blocks", at: 1, format: formatCount },
    { key: "allocated", title: "Bytes", at: 2, format: formatBytes },
  ].map(({ key, title, at, format }) => ({
    key,
    title,
    value: (/** @type {number[]} */ size) => size[at],
    format: estimated(format, sample_bytes > 0),
    widest: Math.max(1, ...sizes.map((size) => size[at])),
  }));

  const rows = classes.map((size) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, `≤ ${formatRoundBytes(size[0])}`),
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
