// What changed since the baseline.
import { page, recordsOf } from "./data.js";
import { el } from "./dom.js";
import {
  about,
  capitalized,
  formatBytes,
  formatCount,
  formatCountOf,
  formatShare,
  formatShortCount,
  qualified,
  signed,
} from "./format.js";
import { pluralOfBy } from "./memory_summary.js";
import { Table } from "./table.js";
import { card, choice, headline, nameLabel, note, tiles, warningList } from "./widgets.js";

/**
 * @import { ChangeData, Columns, ComparedMeasure, Comparison } from "./data.js"
 * @import { Column } from "./table.js"
 */

/** @typedef {ReturnType<typeof changesOf>[number]} Change */

/**
 * An unlisted row's `before` is only the most that it can have had, so its difference is the least.
 * @param {Columns<ChangeData>} columns
 */
function changesOf(columns) {
  return recordsOf(columns).map((change) => ({
    ...change,
    name: page.strings[change.name],
    presence: page.strings[change.presence],
    difference: change.is_change ? change.after - change.before : 0,
  }));
}

/** @param {Comparison} comparison */
function isEstimate(comparison) {
  return comparison.before.is_estimate || comparison.after.is_estimate;
}

/** @param {Comparison} comparison */
export function comparisonPanel(comparison) {
  const { measures, notes } = comparison;
  const baseline = el("b", { class: "name" }, comparison.baseline);
  if (measures.length === 0)
    return el("div", {}, warningList(notes), headline("What changed since ", baseline, " is unknown."));

  const drawName = (/** @type {Change} */ { name, presence }) =>
    el(
      "span",
      { class: "row-name" },
      nameLabel(name),
      presence !== "" && el("span", { class: "badge" }, presence),
    );
  const table = new Table({ nameTitle: capitalized(page.question.by), sortKey: "", drawName, batch: 25 });
  const draw = (/** @type {number} */ index) =>
    table.show({
      items: changesOf(measures[index].rows).sort((a, b) => Math.abs(b.difference) - Math.abs(a.difference)),
      total: changesOf(measures[index].total)[0],
      columns: changeColumns(comparison, measures[index]),
    });
  draw(0);

  const changed = formatCountOf(comparison.changed_rows, page.question.by, pluralOfBy());
  const rest = formatCount(comparison.unchanged_rows + comparison.unsure_rows);
  const counts = `${changed} changed; ${rest} ${comparison.no_change}.`;
  const cut =
    comparison.listed_rows < comparison.changed_rows &&
    ` The ${formatCount(comparison.listed_rows)} largest changes are listed.`;
  const titles = measures.map(({ label }) => capitalized(label));
  return el(
    "div",
    {},
    warningList(notes),
    headline(...storyOf(comparison, measures[0]), " since ", baseline, "."),
    tiles(measures.map((measure) => tileOf(comparison, measure))),
    card(
      "rows",
      "What changed",
      [choice("Compare", titles, 0, draw), table.search],
      note(counts, cut),
      table.element,
    ),
  );
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure One of bytes.
 */
function storyOf(comparison, measure) {
  const [{ difference }] = changesOf(measure.total);
  const isOfRecorded = comparison.has_gaps && (difference !== 0 || comparison.no_change === "unchanged");
  const subject = `The ${isOfRecorded ? "recorded " : ""}${measure.field === "peak_bytes" ? "peak" : "total allocated"}`;
  if (difference === 0) return [`${subject} is ${comparison.no_change}`];
  const amount = el("b", {}, about(formatBytes, isEstimate(comparison))(Math.abs(difference)));
  return [`${subject} has ${difference > 0 ? "grown" : "fallen"} by `, amount];
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure
 * @param {typeof formatCount} countFormat
 */
function formatsOf(comparison, measure, countFormat) {
  const format = measure.is_bytes ? formatBytes : countFormat;
  const change = about(signed(format), isEstimate(comparison));
  return {
    before: qualified(format, comparison.before),
    after: qualified(format, comparison.after),
    change: (/** @type {number} */ value) => (value === 0 ? comparison.no_change : change(value)),
  };
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure
 */
function tileOf(comparison, measure) {
  const [total] = changesOf(measure.total);
  const { before, after, change } = formatsOf(comparison, measure, formatCount);
  return {
    key: measure.field,
    label: capitalized(measure.label),
    value: total.difference,
    text: change(total.difference),
    detail: `${before(total.before)} → ${after(total.after)}`,
  };
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure
 * @returns {Column<Change>[]}
 */
function changeColumns(comparison, measure) {
  const { before, after, change } = formatsOf(comparison, measure, formatShortCount);
  const ratio = (/** @type {Change} */ item) => (item.before > 0 ? item.difference / item.before : 0);
  /** @type {(sign: string, item: Change, text: string) => string} */
  const bounded = (sign, item, text) => (item.is_unlisted ? `${sign} ${text}` : text);
  const percent = (/** @type {Change} */ item) => {
    const share = formatShare(Math.abs(item.difference), item.before);
    return /^[<>]/.test(share) ? share : (item.difference > 0 ? "+" : "-") + share;
  };
  return [
    {
      key: "before",
      title: "Baseline",
      value: (item) => item.before,
      draw: (item) => bounded("≤", item, before(item.before)),
    },
    { key: "after", title: "Now", value: (item) => item.after, format: after },
    {
      key: "change",
      title: "Change",
      value: (item) => item.difference,
      draw: (item) => bounded("≥", item, change(item.difference)),
      error: (item) => item.error,
      bar: true,
    },
    {
      key: "ratio",
      title: "Relative",
      value: ratio,
      draw: (item) => (ratio(item) === 0 ? "" : bounded("≥", item, percent(item))),
    },
  ];
}
