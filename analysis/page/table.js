// A table that sorts, searches, and shows its rows a batch at a time.
import { el, refill } from "./dom.js";
import { formatCount, formatShare, formatShortCount } from "./format.js";
import { searchBox } from "./widgets.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Format } from "./format.js"
 */

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [hint]
 * @property {(item: Item) => number} [value] What it sorts by. Without one it is a picture.
 * @property {Format} [format]
 * @property {(item: Item) => Child} [draw] Instead of the formatted value.
 * @property {(item: Item) => number | undefined} [error] One standard error.
 * @property {boolean} [bar]
 */

/**
 * @template Item
 * @typedef {object} TableContent
 * @property {Item[]} items
 * @property {Column<Item>[]} columns
 * @property {Item} [total]
 * @property {Item} [picked] Always shown, with `detail` below it.
 * @property {Child} [detail]
 */

/**
 * @template Item
 * @typedef {(items: Item[], compare: (a: Item, b: Item) => number, matches?: (item: Item) => boolean)
 *   => Item[]} Arrange
 */

/** @template {{name: string, isOther?: boolean}} Item */
export class Table {
  /** @type {TableContent<Item>} */
  #content = { items: [], columns: [] };
  /** @type {((name: string) => boolean) | undefined} */
  #matches;
  #options;
  #shown;
  #sortKey;
  #descending = true;

  /**
   * @param {object} options
   * @param {string} options.nameTitle
   * @param {string} options.sortKey Until a column has this key, the items keep their order.
   * @param {(item: Item) => Child} [options.drawName]
   * @param {Arrange<Item>} [options.arrange] Instead of a plain filter and sort.
   * @param {number} [options.batch]
   */
  constructor(options) {
    this.#options = options;
    this.#shown = options.batch ?? 12;
    this.#sortKey = options.sortKey;
    this.element = el("div");
    this.search = searchBox("Search", (matches) => {
      this.#matches = matches;
      this.#draw();
    });
  }

  /** @param {TableContent<Item>} content */
  show(content) {
    this.#content = content;
    this.#draw();
  }

  /**
   * Takes effect at the next show().
   * @param {string} key
   */
  sortBy(key) {
    this.#sortKey = key;
    this.#descending = key !== "name";
  }

  #arranged() {
    const { items, columns } = this.#content;
    const value = columns.find((column) => column.key === this.#sortKey)?.value ?? (() => 0);
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    /** @type {(a: Item, b: Item) => number} */
    const compare = (a, b) => {
      const ascending = this.#sortKey === "name" ? byName(a.name, b.name) : value(a) - value(b);
      return Number(a.isOther ?? 0) - Number(b.isOther ?? 0) || (this.#descending ? -ascending : ascending);
    };
    const nameMatches = this.#matches;
    const matches = nameMatches && ((/** @type {Item} */ item) => nameMatches(item.name));
    const { arrange } = this.#options;
    return arrange ? arrange(items, compare, matches) : items.filter(matches ?? (() => true)).sort(compare);
  }

  #draw() {
    const { items, columns, total, picked, detail } = this.#content;
    const arranged = this.#arranged();
    const shown = arranged.slice(0, this.#shown);
    if (picked && !shown.includes(picked)) shown.push(picked);
    const widest = columns.map(({ bar, value }) =>
      bar && value ? items.reduce((most, item) => Math.max(most, Math.abs(value(item))), 0) : 0,
    );

    const wideRow = (/** @type {string} */ kind, /** @type {Child} */ child) =>
      el("tr", { class: kind }, el("td", { colspan: columns.length + 1 }, child));
    const rows = shown.flatMap((item) => [
      el(
        "tr",
        { "data-name": item.name, class: item === picked ? "picked" : undefined },
        el("th", { scope: "row", title: item.name }, this.#options.drawName?.(item) ?? item.name),
        ...columns.map((column, index) => tableCell(column, item, widest[index])),
      ),
      item === picked && detail !== undefined && wideRow("detail", detail),
    ]);
    if (shown.length === 0) rows.push(wideRow("empty", this.#matches ? "Nothing matches." : "Nothing here."));

    const headings = [{ key: "name", title: this.#options.nameTitle }, ...columns];
    const totalCells = total && columns.map((column) => tableCell(column, total, 0));
    const table = el(
      "table",
      {},
      el("thead", {}, el("tr", {}, ...headings.map((column) => this.#heading(column)))),
      el("tbody", {}, ...rows),
      totalCells && el("tfoot", {}, el("tr", {}, el("th", { scope: "row" }, "Total"), ...totalCells)),
    );
    const scrolled = this.element.firstElementChild?.scrollLeft ?? 0;
    const scroller = el("div", { class: "scroller" }, table);
    refill(this.element, scroller, this.#moreButton(arranged.length - this.#shown));
    if (scrolled > 0) scroller.scrollLeft = scrolled;
  }

  /** @param {Column<Item>} column */
  #heading({ key, title, hint, value }) {
    if (!value && key !== "name") return el("th", { scope: "col", class: "picture", title: hint }, title);
    const isSorted = key === this.#sortKey;
    const click = () => {
      if (isSorted) this.#descending = !this.#descending;
      else this.sortBy(key);
      this.#draw();
    };
    const direction = this.#descending ? "descending" : "ascending";
    const button = el("button", { "data-key": `sort ${key}`, title: hint, click }, title);
    return el("th", { scope: "col", "aria-sort": isSorted ? direction : undefined }, button);
  }

  /** @param {number} hidden */
  #moreButton(hidden) {
    if (hidden <= 0) return undefined;
    const more = Math.min(hidden, 3 * this.#shown);
    const click = () => {
      this.#shown += more;
      this.#draw();
    };
    const text = `Show ${formatCount(more)} more${more < hidden ? ` of ${formatCount(hidden)}` : ""}`;
    return el("button", { class: "link more", "data-key": "more", click }, text);
  }
}

/**
 * @template Item
 * @param {Column<Item>} column
 * @param {Item} item
 * @param {number} widest The value that fills a bar, or 0 for no bar.
 */
export function tableCell(column, item, widest) {
  if (!column.value) return el("td", { class: "picture" }, column.draw?.(item));
  const value = column.value(item);
  const error = column.error?.(item);
  const exact = Number.isInteger(value) ? formatCount(value) : String(value);
  const title = error ? `${exact} ± ${formatCount(error)} (one standard error)` : exact;
  const text = column.draw?.(item) ?? (column.format ?? formatShortCount)(value);
  const attributes = { "data-column": column.key, "data-value": value, title };
  const margin = Boolean(error && value) && el("small", {}, ` ±${formatShare(error ?? 0, Math.abs(value))}`);
  const content = el("span", { class: value === 0 ? "amount zero" : "amount" }, text, margin);
  if (widest === 0) return el("td", attributes, content);
  const bar = el("span", {
    class: value < 0 ? "fell" : undefined,
    style: `width: ${(100 * Math.abs(value)) / widest}%`,
  });
  return el("td", attributes, el("span", { class: "with-bar" }, el("span", { class: "bar" }, bar), content));
}
