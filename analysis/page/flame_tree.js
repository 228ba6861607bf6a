// Turns the page's call tree into the boxes of one flame graph.
import { page } from "./data.js";
import { framesOf } from "./stacks.js";
import { PALETTE_SIZE } from "./widgets.js";

/** @import { FlameData, StacksData, Weight } from "./data.js" */

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {number} value
 * @property {Box[]} children
 * @property {Box} [parent]
 * @property {number} [colour]
 * @property {boolean} [isCut] The sum of calls too small for the page to keep.
 * @property {boolean} [isFolded] In some stack, repeats of this call are left out.
 */

/** A box takes a row's colour when at least this much of it belongs to the row. */
const SHARE_FOR_COLOUR = 0.9;

/**
 * @param {Box} parent
 * @param {Omit<Box, "children" | "parent">} fields
 */
export function addBox(parent, fields) {
  /** @type {Box} */
  const box = { ...fields, children: [], parent };
  parent.children.push(box);
  return box;
}

/**
 * @param {FlameData} flame
 * @param {{name: string, colour?: number}[]} rows
 * @param {Weight} weight Which of the weights gives the widths.
 * @param {number | undefined} onlyRow
 * @returns {Box}
 */
export function boxesOf({ nodes, shares }, rows, weight, onlyRow) {
  const count = nodes.function.length + 1;
  const parentOf = (/** @type {number} */ node) => node - nodes.parent_gap[node - 1];
  const values = new Float64Array(count);
  const cut = new Float64Array(count);
  const byColour = Array.from({ length: PALETTE_SIZE }, () => new Float64Array(count));
  /** @type {Box} */
  const root = { name: onlyRow === undefined ? "all" : rows[onlyRow].name, value: 0, children: [] };

  for (let i = 0, node = 0; i < shares.row.length; i++) {
    node += shares.node_gap[i];
    const row = shares.row[i];
    const value = shares[weight]?.[i] ?? 0;
    if (value === 0 || (onlyRow !== undefined && row !== onlyRow)) continue;
    const { name, colour } = rows[row];
    values[node] += value;
    if (colour !== undefined) byColour[colour][node] += value;
    if (shares.is_cut[i]) cut[node] += value;
    else if (node === 0) addBox(root, { name: count === 1 ? name : `${name} (no stack)`, value, colour });
  }
  for (const sums of [values, ...byColour]) {
    for (let node = count - 1; node > 0; node--) sums[parentOf(node)] += sums[node];
  }

  root.value = values[0];
  /** @type {Box[]} */
  const boxes = Array(count);
  boxes[0] = root;
  for (let node = 0; node < count; node++) {
    const value = values[node];
    if (value === 0) continue;
    if (node > 0) {
      const name = page.strings[nodes.function[node - 1]];
      boxes[node] = addBox(boxes[parentOf(node)], {
        name,
        value,
        isFolded: Boolean(nodes.folded?.[node - 1]),
      });
    }
    const colour = byColour.findIndex((sums) => sums[node] >= SHARE_FOR_COLOUR * value);
    if (colour >= 0) boxes[node].colour = colour;
    if (cut[node] > 0) addBox(boxes[node], { name: "smaller calls", value: cut[node], isCut: true });
  }
  return root;
}

/**
 * The same for a window, from the stacks that have timelines.
 * @param {StacksData} data
 * @param {{row: number, node: number, value: number}[]} stacks
 * @param {{name: string, colour?: number}[]} rows
 * @param {number[]} rowValues
 * @param {number | undefined} onlyRow
 */
export function boxesOfGains(data, stacks, rows, rowValues, onlyRow) {
  /** @type {Box} */
  const root = { name: onlyRow === undefined ? "all" : rows[onlyRow].name, value: 0, children: [] };
  const rests = [...rowValues];
  for (const { row, node, value } of stacks) {
    rests[row] -= value;
    if (value <= 0 || (onlyRow ?? row) !== row) continue;
    const { colour } = rows[row];
    let box = root;
    root.value += value;
    for (const { name } of framesOf(data, node).reverse()) {
      box = box.children.find((child) => child.name === name) ?? addBox(box, { name, value: 0, colour });
      box.value += value;
      if (box.colour !== colour) box.colour = undefined;
    }
  }
  rests.forEach((value, row) => {
    if (value <= 0 || (onlyRow ?? row) !== row) return;
    root.value += value;
    addBox(root, { name: `${rows[row].name}, smaller stacks`, value, isCut: true });
  });
  return root;
}
