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
import { place, remember } from "./place.js";
import { stackItem } from "./stacks.js";
import { Table } from "./table.js";
import { card, choice, headline, nameLabel, note, tiles, warningList } from "./widgets.js";

/**
 * @import { ChangeData, Columns, ComparedMeasure, Comparison, StackChange } from "./data.js"
 * @import { Place } from "./place.js"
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

  const details = new Map(comparison.details.map((detail) => [page.strings[detail.name], detail]));
  const chosen = () =>
    measures.find(({ field }) => field === place().measure) ??
    measures.find(({ rows }) => rows.name.length > 0) ??
    measures[0];
  const move = (/** @type {Place} */ changes) => {
    remember(changes);
    draw();
  };
  const drawName = (/** @type {Change} */ { name, presence }) => {
    const isPicked = name === place().row;
    const click = () => move({ row: isPicked ? undefined : name });
    return el(
      "button",
      { class: "row-name", "aria-expanded": isPicked, "data-key": `row ${name}`, click },
      nameLabel(name),
      presence !== "" && el("span", { class: "badge calm" }, presence),
      details.get(name)?.broke_budget && el("span", { class: "badge" }, "over budget"),
    );
  };
  const table = new Table({ nameTitle: capitalized(page.question.by), sortKey: "", drawName, batch: 25 });
  const draw = () => {
    const measure = chosen();
    const items = changesOf(measure.rows).sort((a, b) => Math.abs(b.difference) - Math.abs(a.difference));
    const picked = items.find(({ name }) => name === place().row);
    const detail =
      picked && changedStacks(comparison, measure, picked.name, details.get(picked.name)?.stacks ?? []);
    table.show({
      items,
      total: changesOf(measure.total)[0],
      columns: changeColumns(comparison, measure),
      picked,
      detail,
    });
  };
  draw();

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
    headline(
      ...storyOf(comparison, measures.find(({ total }) => total.is_change[0]) ?? measures[0]),
      " since ",
      baseline,
      ".",
    ),
    tiles(measures.map((measure) => tileOf(comparison, measure))),
    card(
      "rows",
      "What changed",
      [
        choice("Compare", titles, measures.indexOf(chosen()), (index) =>
          move({ measure: measures[index].field }),
        ),
        table.search,
      ],
      note(
        counts,
        cut,
        comparison.renamed !== "" && ` ${comparison.renamed}.`,
        " Click a name for its stacks.",
      ),
      table.element,
    ),
  );
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure
 * @param {string} rowName
 * @param {StackChange[]} stacks
 */
function changedStacks(comparison, measure, rowName, stacks) {
  const { before, after, change } = formatsOf(comparison, measure, formatShortCount);
  const { field } = measure;
  const items = stacks
    .map((stack) => ({ ...stack, value: stack.after[field] - stack.before[field] }))
    .filter(({ value }) => value !== 0)
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value))
    .map((stack) => {
      const frames = recordsOf(stack.frames).map((frame) => ({
        name: page.strings[frame.function],
        place: page.strings[frame.place],
      }));
      const figures = comparison.knows_stacks
        ? [
            el("b", {}, change(stack.value)),
            note(`${before(stack.before[field])} → ${after(stack.after[field])}`),
          ]
        : [el("b", {}, after(stack.value))];
      return stackItem(stack.value, frames, rowName, figures);
    });
  return el(
    "div",
    { id: "stacks" },
    el(
      "div",
      { class: "card-head" },
      el("h3", {}, comparison.knows_stacks ? "Stacks that changed" : "Heaviest stacks now"),
    ),
    !comparison.knows_stacks && note("A JSON baseline has no stacks to compare. A log or a packed log has."),
    items.length > 0 ? el("ol", { class: "stacks" }, ...items) : note("The page has no stacks for it."),
  );
}

/**
 * @param {Comparison} comparison
 * @param {ComparedMeasure} measure
 */
function storyOf(comparison, measure) {
  const [{ difference }] = changesOf(measure.total);
  const isOfRecorded = comparison.has_gaps && (difference !== 0 || comparison.no_change === "unchanged");
  const figures = {
    peak_bytes: "peak",
    allocated_bytes: "total allocated",
    allocations: "count of allocations",
  };
  const figure = new Map(Object.entries(figures)).get(measure.field) ?? `total ${measure.label}`;
  const subject = `${capitalized(comparison.memory)}: the ${isOfRecorded ? "recorded " : ""}${figure}`;
  if (difference === 0) return [`${subject} is ${comparison.no_change}`];
  const amount = el(
    "b",
    {},
    about(measure.is_bytes ? formatBytes : formatCount, isEstimate(comparison))(Math.abs(difference)),
  );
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
