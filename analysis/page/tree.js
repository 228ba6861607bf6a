// Rows that unfold: a tree in a table, and the same tree as a flame graph.
import * as d3 from "./d3.js";
import { page, recordsOf } from "./data.js";
import { el } from "./dom.js";
import { addBox } from "./flame_tree.js";
import { PALETTE_SIZE } from "./widgets.js";

/**
 * @import { Columns } from "./data.js"
 * @import { Child } from "./dom.js"
 * @import { Box } from "./flame_tree.js"
 */

/**
 * @template Item
 * @typedef {Omit<Item, "name"> & {index: number, name: string, depth: number, parent?: Branch<Item>,
 *   children: Branch<Item>[], isOpen: boolean}} Branch
 */

/** Deeper rows are indented no further, or their names would leave the table. */
const DEEPEST_INDENT = 16;

/**
 * @template {{name: number, depth: number}} Item
 * @param {Columns<Item>} columns Depth first, parents before children.
 * @param {boolean} isOpen
 */
export function unpackTree(columns, isOpen) {
  /** @type {Branch<Item>[]} */
  const ancestors = [];
  return recordsOf(columns).map((record, index) => {
    const parent = ancestors[record.depth - 1];
    /** @type {Branch<Item>} */
    const branch = { ...record, index, name: page.strings[record.name], parent, children: [], isOpen };
    parent?.children.push(branch);
    ancestors[record.depth] = branch;
    return branch;
  });
}

/**
 * Sorts among siblings. A search keeps the rows that enclose what it finds.
 * @template Item
 * @param {Branch<Item>[]} branches
 * @param {(a: Branch<Item>, b: Branch<Item>) => number} compare
 * @param {(branch: Branch<Item>) => boolean} [matches]
 */
export function arrangeTree(branches, compare, matches) {
  const found = new Set(matches ? branches.filter(matches) : branches);
  for (const branch of found) if (branch.parent) found.add(branch.parent);
  const lastFirst = (/** @type {Branch<Item>[]} */ siblings) =>
    siblings
      .filter((branch) => found.has(branch))
      .sort(compare)
      .reverse();
  const pending = lastFirst(branches.filter((branch) => !branch.parent));
  const arranged = [];
  for (let branch = pending.pop(); branch; branch = pending.pop()) {
    arranged.push(branch);
    if (branch.isOpen || matches) pending.push(...lastFirst(branch.children));
  }
  return arranged;
}

/**
 * @template Item
 * @param {Branch<Item>} branch
 * @param {Child} remark
 * @param {() => void} onToggle
 */
export function branchName(branch, remark, onToggle) {
  const style = `padding-left: ${Math.min(branch.depth, DEEPEST_INDENT)}em`;
  const content = [el("span", { class: "twisty" }), el("span", {}, branch.name), remark];
  if (branch.children.length === 0) return el("span", { class: "row-name", style }, ...content);
  const click = () => {
    branch.isOpen = !branch.isOpen;
    onToggle();
  };
  return el(
    "button",
    { class: "row-name", style, "aria-expanded": branch.isOpen, "data-key": `branch ${branch.index}`, click },
    ...content,
  );
}

/**
 * @template Item
 * @param {Branch<Item>[]} branches
 * @param {(branch: Branch<Item>) => number} valueOf
 * @param {number} colouredDepth Each row at this depth has a colour, which those inside it share.
 */
export function treeBoxes(branches, valueOf, colouredDepth) {
  /** @type {Box} */
  const root = { name: "all", value: 0, children: [] };
  /** @type {Box[]} */
  const boxes = [];
  let colours = 0;
  for (const branch of branches) {
    const { name, depth, parent } = branch;
    const outer = parent ? boxes[parent.index] : root;
    const colour = depth === colouredDepth ? colours++ % PALETTE_SIZE : outer.colour;
    boxes.push(addBox(outer, { name, value: valueOf(branch), colour }));
  }
  // Spans on several threads can take longer together than the process that they are in.
  for (const box of [...boxes.reverse(), root]) {
    box.value = Math.max(
      box.value,
      d3.sum(box.children, (child) => child.value),
    );
  }
  return root;
}
