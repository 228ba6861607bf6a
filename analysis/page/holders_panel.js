// Who keeps the heap alive: each root with the chains below it, and which of them grew.
import { el } from "./dom.js";
import { Flame } from "./flame.js";
import { formatBytes, formatCount, formatCountOf, formatShare, signed } from "./format.js";
import { goTo } from "./place.js";
import { snapshotNote, snapshotWithTime } from "./snapshots.js";
import { Table } from "./table.js";
import { arrangeTree, branchName, treeBoxes, unpackTree } from "./tree.js";
import { card, headline, note, viewNotes } from "./widgets.js";

/**
 * @import { Growth, GrowthRow, HeldData, HoldersView } from "./data.js"
 * @import { Column } from "./table.js"
 * @import { Branch } from "./tree.js"
 */

/** @typedef {Branch<HeldData> & {isOther?: boolean}} Held */

/** A chain starts unfolded down to the links that hold this share of everything. */
const SHARE_TO_OPEN = 0.1;
const DEEPEST_OPEN = 4;

/** @param {HoldersView} view */
export function holdersPanel(view) {
  /** @type {Held[]} */
  const links = unpackTree(view.links, false);
  if (links.length === 0) {
    const story = view.is_known ? "No root holds any of these blocks." : "Who holds the heap is unknown.";
    return el("div", {}, viewNotes(view), headline(story), snapshotNote(view), growthCard(view.growth));
  }
  for (const link of links) {
    link.isOther = Boolean(link.is_other);
    link.isOpen = link.depth < DEEPEST_OPEN && link.bytes >= SHARE_TO_OPEN * view.bytes;
  }
  /** @type {Column<Held>[]} */
  const columns = [
    {
      key: "retained",
      title: "Retained",
      hint: "What would be freed if it let go",
      value: (link) => link.bytes,
      format: formatBytes,
      bar: true,
    },
    {
      key: "share",
      title: "Share",
      value: (link) => link.bytes,
      format: (bytes) => formatShare(bytes, view.bytes),
    },
    { key: "count", title: "Blocks", value: (link) => link.blocks },
  ];
  const drawTable = () => table.show({ items: links, columns });
  const drawName = (/** @type {Held} */ link) =>
    el(
      "span",
      { class: "with-link" },
      branchName(link, link.remark !== "" && el("small", { class: "remark" }, link.remark), drawTable),
      link.depth > 0 && !link.isOther && stacksLink(link.remark.replace(/^from /, "") || link.name),
    );
  /** @type {Table<Held>} */
  const table = new Table({
    nameTitle: "Holder",
    sortKey: "retained",
    drawName,
    arrange: arrangeTree,
    batch: 30,
  });
  drawTable();

  const flame = new Flame();
  flame.show(
    treeBoxes(links, (link) => link.bytes, 0),
    formatBytes,
  );
  const cut = view.is_cut && " The smallest links are left out, and count in those above them.";
  return el(
    "div",
    {},
    viewNotes(view),
    headline(...storyOf(view, links)),
    snapshotNote(view),
    card(
      "rows",
      "Holders",
      [table.search],
      note("Each line is what would be freed if the line above it let go. Click to unfold.", cut),
      table.element,
    ),
    growthCard(view.growth),
    card("flame", "Holders by size", [flame.search], flame.element),
  );
}

/** @param {string} row */
function stacksLink(row) {
  const click = () => goTo({ tab: "heap", row });
  return el("button", { class: "link", title: `Where ${row} allocates`, click }, "stacks");
}

/**
 * @param {HoldersView} view
 * @param {Held[]} links
 */
function storyOf({ bytes, growth }, links) {
  const largest = links
    .filter((link) => !link.parent && !link.isOther)
    .reduce((a, b) => (b.bytes > a.bytes ? b : a), links[0]);
  const grower = growth?.rows.find((row) => row.after_bytes > row.before_bytes);
  const name = (/** @type {string} */ text) => el("b", { class: "name" }, text);
  return [
    el("b", {}, formatBytes(bytes)),
    " is still reachable. ",
    ...(largest.is_shared ? ["Several roots share"] : [name(largest.name), " holds"]),
    ` ${formatShare(largest.bytes, bytes)} of it.`,
    ...(grower
      ? [" ", name(grower.name), ` grew most, by ${formatBytes(grower.after_bytes - grower.before_bytes)}.`]
      : []),
  ];
}

/** @param {Growth | undefined} growth */
function growthCard(growth) {
  if (!growth) return undefined;
  const { from, to, rows, row_count } = growth;
  const stretch = `From ${snapshotWithTime(from)} to ${snapshotWithTime(to)}.`;
  if (rows.length === 0) return card("growth", "Growth", [], note(`${stretch} No holder changed.`));
  /** @type {Table<GrowthRow>} */
  const table = new Table({ nameTitle: "Holder", sortKey: "growth" });
  table.show({
    items: rows,
    columns: [
      {
        key: "growth",
        title: "Growth",
        value: (row) => row.after_bytes - row.before_bytes,
        format: signed(formatBytes),
        bar: true,
      },
      { key: "before", title: "Before", value: (row) => row.before_bytes, format: formatBytes },
      { key: "after", title: "After", value: (row) => row.after_bytes, format: formatBytes },
    ],
  });
  const cut =
    rows.length < row_count &&
    ` ${formatCount(rows.length)} of ${formatCountOf(row_count, "holder")} that changed are listed.`;
  return card("growth", "Growth", [], note(stretch, cut), table.element);
}
