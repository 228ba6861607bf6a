// A table of rows and their flame graph, tied together: picking a row shows its stacks, and it alone. Both weigh
// stacks by one measure, which in a window is growth.
import { page, recordsOf } from "./data.js";
import { el, fill, refill } from "./dom.js";
import { Flame } from "./flame.js";
import { boxesOf, boxesOfGains } from "./flame_tree.js";
import { place, remember } from "./place.js";
import { stackList } from "./stacks.js";
import { Table } from "./table.js";
import { card, choice, nameLabel, note, swatch } from "./widgets.js";

/**
 * @import { Course, FlameData, StacksData, Weight, Weights } from "./data.js"
 * @import { Child } from "./dom.js"
 * @import { Format } from "./format.js"
 * @import { Column } from "./table.js"
 */

/**
 * @typedef {{title: string, weight: Weight, format: Format}} Measure
 *
 * @typedef {object} Growth
 * @property {"Growth"} title
 * @property {"growth"} weight
 * @property {Format} format
 * @property {(course: Course) => number | undefined} of
 * @property {number[]} byRow
 */

/**
 * @template Item
 * @typedef {object} BreakdownOptions
 * @property {{flame: FlameData, stacks: StacksData}} view
 * @property {Item[]} rows
 * @property {Item} [total]
 * @property {string} nameTitle
 * @property {string} sortKey
 * @property {Measure[]} measures What stacks can be weighed by.
 * @property {boolean} [leadsWithGrowers] Stacks that grow steadily are listed first.
 * @property {(row: Item) => Child} [badge]
 * @property {() => void} [onPick]
 */

/** @template {{index: number, name: string, isOther: boolean, colour?: number} & Weights} Item */
export class Breakdown {
  /** @type {Item | undefined} */
  picked;
  /** @type {Column<Item>[]} */
  #columns = [];
  /** @type {Growth | undefined} */
  #growth;
  #flame = new Flame();
  #flameTitle = el("span");
  #flameChoice = el("div");
  #flameScope = el("span");
  #charted;
  #options;

  /** @param {BreakdownOptions<Item>} options */
  constructor(options) {
    this.#options = options;
    const { view, rows, nameTitle, sortKey } = options;
    this.picked = rows.find(({ name }) => name === place().row);
    this.#charted = recordsOf(view.stacks.charted);
    /** @type {Table<Item>} */
    this.table = new Table({ nameTitle, sortKey, drawName: (row) => this.#nameButton(row) });
    this.flameCard = card(
      "flame",
      this.#flameTitle,
      [this.#flameChoice, this.#flame.search],
      note(
        this.#flameScope,
        "Callers are above their callees. Click a box to zoom, and the top one to go back.",
      ),
      this.#flame.element,
      Boolean(view.flame.nodes.folded) && note("↻ marks a folded call. ", page.folding_note),
    );
  }

  /**
   * @param {Column<Item>[]} columns
   * @param {Growth} [growth] In the window that the columns are of.
   */
  showColumns(columns, growth) {
    this.#columns = columns;
    this.#growth = growth;
    this.#draw();
  }

  /**
   * The table and the graph, for a view that has nothing between them.
   * @param {string} title
   */
  cards(title) {
    const { search, element } = this.table;
    return [card("rows", title, [search], note("Click a name for its stacks."), element), this.flameCard];
  }

  /**
   * Picking the picked row lets go of it.
   * @param {Item | undefined} row
   */
  pick(row) {
    this.picked = row === this.picked ? undefined : row;
    remember({ row: this.picked?.name });
    this.#draw();
    this.#options.onPick?.();
  }

  /** @param {Weight | "growth"} weight */
  weighBy(weight) {
    remember({ measure: weight });
    this.#draw();
  }

  get #measures() {
    return [...(this.#growth ? [this.#growth] : []), ...this.#options.measures];
  }

  /** Until the reader chooses one, it is the first that the picked row has any of. */
  get #measure() {
    const { picked } = this;
    const measures = this.#measures;
    return (
      measures.find(({ weight }) => weight === place().measure) ??
      measures.find(({ weight }) => weight === "growth" || !picked || picked[weight]) ??
      measures[0]
    );
  }

  /** @param {Item} row */
  #nameButton(row) {
    const attributes = {
      class: row.isOther ? "row-name other" : "row-name",
      "aria-expanded": row === this.picked,
      "data-key": `row ${row.index}`,
      click: () => this.pick(row),
    };
    return el("button", attributes, swatch(row.colour), nameLabel(row.name), this.#options.badge?.(row));
  }

  /** @param {string} label */
  #measureChoice(label) {
    const measures = this.#measures;
    if (measures.length < 2) return undefined;
    const titles = measures.map(({ title }) => title);
    return choice(label, titles, measures.indexOf(this.#measure), (index) =>
      this.weighBy(measures[index].weight),
    );
  }

  /** @param {Growth} growth */
  #gains(growth) {
    return this.#charted.map((stack) => ({ ...stack, value: growth.of(stack) ?? 0 }));
  }

  /** @param {Item} row */
  #stacksOf(row) {
    const { view, leadsWithGrowers } = this.#options;
    const measure = this.#measure;
    const { format } = measure;
    if (measure.weight === "growth") {
      const stacks = this.#gains(measure).filter((stack) => stack.row === row.index);
      return stackList(view.stacks, row.name, stacks, { whole: measure.byRow[row.index], format });
    }
    const growers = this.#charted.filter((stack) => stack.row === row.index && stack.grows_steadily);
    const stacks = recordsOf(view.stacks.listed)
      .filter((stack) => stack.row === row.index)
      .map((stack) => ({
        ...stack,
        value: stack[measure.weight] ?? 0,
        grows_steadily: Number(growers.some(({ node }) => node === stack.node)),
      }));
    const most = view.stacks.sure_ranks[row.index];
    return stackList(view.stacks, row.name, stacks, {
      whole: row[measure.weight] ?? 0,
      format,
      most,
      leadsWithGrowers,
    });
  }

  #draw() {
    const { view, rows, total } = this.#options;
    const { picked } = this;
    const measure = this.#measure;
    const isGrowth = measure.weight === "growth";
    const scope = this.#growth && !isGrowth ? "This measure covers the whole timeline, not the window. " : "";
    const head = el(
      "div",
      { class: "card-head" },
      el("h3", {}, "Heaviest stacks"),
      this.#measureChoice("Rank stacks by"),
    );
    const detail =
      picked && el("div", { id: "stacks" }, head, scope !== "" && note(scope), this.#stacksOf(picked));
    this.table.show({ items: rows, columns: this.#columns, total, picked, detail });

    this.#flameTitle.textContent = picked ? `Flame graph of ${picked.name}` : "Flame graph";
    fill(this.#flameScope, isGrowth ? "These are the stacks that gained in the window. " : scope);
    refill(this.#flameChoice, this.#measureChoice("Flame graph of"));
    const root = isGrowth
      ? boxesOfGains(view.stacks, this.#gains(measure), rows, measure.byRow, picked?.index)
      : boxesOf(view.flame, rows, measure.weight, picked?.index);
    this.#flame.show(root, measure.format);
  }
}
