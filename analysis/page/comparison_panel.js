// What changed since the baseline.
import { page } from "./data.js";
import { el } from "./dom.js";
import { capitalized, formatBytes, formatCount, formatCountOf, formatShare, signed } from "./format.js";
import { liveTitle, pluralOfBy } from "./memory_summary.js";
import { Table } from "./table.js";
import { card, choice, headline, note, tiles, warningList } from "./widgets.js";

/**
 * @import { Change, Comparison } from "./data.js"
 * @import { Format } from "./format.js"
 * @import { Column } from "./table.js"
 */

/** @typedef {Omit<Change, "name"> & {name: string}} NamedChange */

/** @type {Record<string, string | undefined>} */
const PRESENCE_BADGES = { added: "new", removed: "gone", unlisted: "not listed in the baseline" };

/** @param {Comparison} comparison */
export function comparisonPanel(comparison) {
  const named = (/** @type {Change} */ change) => ({ ...change, name: page.strings[change.name] });
  const total = named(comparison.total);
  const items = comparison.rows.map(named);
  // In the order of a change's figures.
  const measures = [
    { key: "peak", title: "Peak", format: formatBytes },
    { key: "live", title: liveTitle(), format: formatBytes },
    { key: "allocated", title: "Allocated", format: formatBytes },
    { key: "count", title: "Allocations", format: formatCount },
  ];
  const drawName = (/** @type {NamedChange} */ { name, presence }) => {
    const badge = PRESENCE_BADGES[presence];
    return el(
      "span",
      { class: "row-name" },
      el("span", {}, name),
      badge && el("span", { class: "badge" }, badge),
    );
  };
  const table = new Table({ nameTitle: capitalized(page.question.by), sortKey: "", drawName, batch: 25 });
  const draw = (/** @type {number} */ at) => {
    const changed = items.filter((item) => item.before[at] !== item.after[at]);
    const size = (/** @type {NamedChange} */ item) => Math.abs(sureChange(item, at));
    table.show({
      items: changed.sort((a, b) => size(b) - size(a)),
      total,
      columns: changeColumns(at, measures[at].format),
    });
  };
  draw(0);

  const figures = measures.map(({ key, title, format }, at) => ({
    key,
    label: title,
    value: sureChange(total, at),
    text: (total.error[at] > 0 ? "≈ " : "") + signed(format)(sureChange(total, at)),
    detail: `${format(total.before[at])} → ${format(total.after[at])}`,
  }));
  const counts = `${formatCountOf(comparison.changed_rows, page.question.by, pluralOfBy())} changed, and ${formatCount(comparison.unchanged_rows)} did not.`;
  const cut =
    items.length < comparison.changed_rows && ` The ${formatCount(items.length)} largest changes are listed.`;
  const measureChoice = choice(
    "Compare",
    measures.map(({ title }) => title),
    0,
    draw,
  );
  return el(
    "div",
    {},
    warningList(comparison.notes),
    headline(...peakChange(total), " since ", el("b", { class: "name" }, comparison.baseline), "."),
    tiles(figures),
    card("rows", "What changed", [measureChoice, table.search], note(counts, cut), table.element),
  );
}

/**
 * An unlisted row's `before` is only the most that it can have had, so only growth beyond that is known.
 * @param {NamedChange} change
 * @param {number} at
 */
function sureChange({ before, after, presence }, at) {
  return presence === "unlisted" ? Math.max(0, after[at] - before[at]) : after[at] - before[at];
}

/** @param {NamedChange} total */
function peakChange(total) {
  const change = sureChange(total, 0);
  if (change === 0) return ["The peak has not changed"];
  const amount = el("b", {}, (total.error[0] > 0 ? "≈ " : "") + formatBytes(Math.abs(change)));
  return [`The peak has ${change > 0 ? "grown" : "fallen"} by `, amount];
}

/**
 * @param {number} at
 * @param {Format} format
 * @returns {Column<NamedChange>[]}
 */
function changeColumns(at, format) {
  const ratio = (/** @type {NamedChange} */ item) =>
    item.before[at] > 0 ? sureChange(item, at) / item.before[at] : 0;
  /** @type {(sign: string, item: NamedChange, text: string) => string} */
  const bounded = (sign, item, text) => (item.presence === "unlisted" ? `${sign} ${text}` : text);
  const percent = signed((share) => formatShare(share, 1));
  const change = (/** @type {NamedChange} */ item) =>
    item.presence === "unlisted" && sureChange(item, at) === 0
      ? "unknown"
      : bounded("≥", item, signed(format)(sureChange(item, at)));
  return [
    {
      key: "before",
      title: "Baseline",
      value: (item) => item.before[at],
      draw: (item) => bounded("≤", item, format(item.before[at])),
    },
    { key: "after", title: "Now", value: (item) => item.after[at], format },
    {
      key: "change",
      title: "Change",
      value: (item) => sureChange(item, at),
      draw: change,
      error: (item) => item.error[at],
      bar: true,
    },
    {
      key: "ratio",
      title: "Relative",
      value: ratio,
      draw: (item) => (ratio(item) === 0 ? "" : bounded("≥", item, percent(ratio(item)))),
    },
  ];
}
