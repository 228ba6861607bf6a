// What a snapshot adds to the leaks view: the blocks that nothing points to, and their cycles.
import { el } from "./dom.js";
import { formatBytes, formatCount, formatCountOf } from "./format.js";
import { card, note } from "./widgets.js";

/**
 * @import { Cycle, Reachability, Row } from "./data.js"
 * @import { Column } from "./table.js"
 * @import { Tile } from "./widgets.js"
 */

/**
 * @param {Row} total
 * @param {Reachability} reachability
 */
export function unreachableStory({ unreachable_bytes = 0, unreachable_blocks = 0 }, { is_least }) {
  if (unreachable_blocks === 0) {
    return [is_least ? "No block was found to be lost, but some may be." : "No block is lost."];
  }
  return [
    is_least ? "At least " : "",
    el("b", {}, formatBytes(unreachable_bytes)),
    " is lost: the program can no longer reach it.",
  ];
}

/**
 * @param {Row} total
 * @returns {(Tile | false)[]}
 */
export function unreachableTiles(total) {
  const { unreachable_bytes: lost = 0, unreachable_blocks: blocks = 0 } = total;
  /** @type {(key: string, label: string, value: number, detail: string) => Tile} */
  const tile = (key, label, value, detail) => ({ key, label, value, text: formatBytes(value), detail });
  return [
    tile("unreachable", "Unreachable", lost, `in ${formatCountOf(blocks, "block")}`),
    blocks > 0 && tile("direct", "Direct", total.direct_bytes ?? 0, "no lost block points to it"),
    Boolean(total.cycle_bytes) && tile("cycle", "On cycles", total.cycle_bytes ?? 0, "they hold each other"),
  ];
}

/** @returns {Column<Row>[]} */
export function unreachableColumns() {
  return [
    {
      key: "unreachable",
      title: "Unreachable",
      hint: "No chain of pointers leads to these blocks",
      value: (row) => row.unreachable_bytes ?? 0,
      format: formatBytes,
      bar: true,
    },
    {
      key: "direct",
      title: "Direct",
      hint: "No other lost block points to these, so mend them first",
      value: (row) => row.direct_bytes ?? 0,
      format: formatBytes,
    },
    { key: "unreachable-blocks", title: "Lost blocks", value: (row) => row.unreachable_blocks ?? 0 },
  ];
}

/** @param {Row} row */
export function unreachableBadge({ unreachable_blocks, direct_blocks, cycle_bytes }) {
  if (!unreachable_blocks) return undefined;
  return el("span", { class: "badge" }, cycle_bytes ? "cycle" : direct_blocks ? "lost" : "lost indirectly");
}

/** @param {Reachability} reachability */
export function cyclesCard({ cycles, cycle_kinds }) {
  if (cycles.length === 0) return undefined;
  const cut =
    cycles.length < cycle_kinds &&
    ` The ${formatCount(cycles.length)} largest of ${formatCount(cycle_kinds)} kinds are listed.`;
  return card(
    "cycles",
    "Cycles",
    [],
    note("These blocks point to each other, and nothing else points to them.", cut),
    el("ol", { class: "stacks" }, ...cycles.map(cycleItem)),
  );
}

/** @param {Cycle} cycle */
function cycleItem({ cycles, bytes, members, member_kinds }) {
  const lines = members.map(({ type, tag, line, blocks }) =>
    el(
      "div",
      { class: "frame" },
      el("span", { class: "function" }, type || tag),
      el("span", { class: "place" }, line),
      el("span", { class: "place" }, formatCountOf(blocks, "block")),
    ),
  );
  return el(
    "li",
    { class: "stack", "data-value": bytes },
    el("div", { class: "weight" }, el("b", {}, formatBytes(bytes)), note(formatCountOf(cycles, "cycle"))),
    el(
      "div",
      { class: "frames" },
      ...lines,
      members.length < member_kinds && note(`and ${formatCount(member_kinds - members.length)} more`),
    ),
  );
}
