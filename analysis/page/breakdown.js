// A table of rows and their flame graph, tied together: picking a row shows its stacks, and it alone.
import { page } from "./data.js";
import { el, refill } from "./dom.js";
import { Flame } from "./flame.js";
import { boxesOf } from "./flame_tree.js";
import { stackList } from "./stacks.js";
import { Table } from "./table.js";
import { card, choice, nameLabel, note, swatch } from "./widgets.js";

/**
 * @import { FlameData, StacksData, Weight, Weights } from "./data.js"
 * @import { Child } from "./dom.js"
 * @import { Format } from "./format.js"
 * @import { Column } from "./table.js"
 */

/**
 * @template Item
 * @typedef {object} BreakdownOptions
 * @property {{flame: FlameData, stacks: StacksData}} view
 * @property {Item[]} rows
 * @property {Item} [total]
 * @property {string} nameTitle
 * @property {string} sortKey
 * @property {{title: string, weight: Weight, format: Format}[]} measures What stacks can be weighed by.
 * @property {(row: Item) => Child} [badge]
 * @property {() => void} [onPick]
 */

/** @template {{index: number, name: string, isOther: boolean, colour?: number} & Weights} Item */
export class Breakdown {
  /** @type {Item | undefined} */
  picked;
  /** @type {Column<Item>[]} */
  #columns = [];
  #measure = 0;
  #flame = new Flame();
  #flameTitle = el("span");
  #flameChoice = el("div");
  #options;

  /** @param {BreakdownOptions<Item>} options */
  constructor(options) {
    this.#options = options;
    const { nameTitle, sortKey } = options;
    /** @type {Table<Item>} */
    this.table = new Table({ nameTitle, sortKey, drawName: (row) => this.#nameButton(row) });
    /** Said when the table's window doesn't apply to the graph. */
    this.flameScope = el("span");
    const help = note(
      this.flameScope,
      "Callers are above their callees. Click a box to zoom, and the top one to go back.",
    );
    this.flameCard = card(
      "flame",
      this.#flameTitle,
      [this.#flameChoice, this.#flame.search],
      help,
      this.#flame.element,
      Boolean(options.view.flame.nodes.folded) && note("↻ marks a folded call. ", page.folding_note),
    );
    this.#drawFlame();
  }

  /** @param {Column<Item>[]} columns */
  showColumns(columns) {
    this.#columns = columns;
    this.#drawTable();
  }

  /**
   * Picking the picked row lets go of it.
   * @param {Item | undefined} row
   */
  pick(row) {
    const picked = row === this.picked ? undefined : row;
    this.picked = picked;
    const { measures, onPick } = this.#options;
    const hasSome = (/** @type {{weight: Weight}} */ { weight }) => !picked || Boolean(picked[weight]);
    if (!hasSome(measures[this.#measure])) this.#measure = Math.max(0, measures.findIndex(hasSome));
    this.#drawTable();
    this.#drawFlame();
    onPick?.();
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
    const titles = this.#options.measures.map(({ title }) => title);
    if (titles.length < 2) return undefined;
    return choice(label, titles, this.#measure, (measure) => {
      this.#measure = measure;
      this.#drawTable();
      this.#drawFlame();
    });
  }

  #drawTable() {
    const { view, rows, total, measures } = this.#options;
    const { weight, format } = measures[this.#measure];
    const { picked } = this;
    const head = el(
      "div",
      { class: "card-head" },
      el("h3", {}, "Heaviest stacks"),
      this.#measureChoice("Rank stacks by"),
    );
    const detail =
      picked && el("div", { id: "stacks" }, head, stackList(view.stacks, picked, weight, format));
    this.table.show({ items: rows, columns: this.#columns, total, picked, detail });
  }

  #drawFlame() {
    const { view, rows, measures } = this.#options;
    const { weight, format } = measures[this.#measure];
    this.#flameTitle.textContent = this.picked ? `Flame graph of ${this.picked.name}` : "Flame graph";
    refill(this.#flameChoice, this.#measureChoice("Flame graph of"));
    this.#flame.show(boxesOf(view.flame, rows, weight, this.picked?.index), format);
  }
}
