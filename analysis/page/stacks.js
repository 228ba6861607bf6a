// One row's heaviest stacks, with file and line.
import { page } from "./data.js";
import { el, refill } from "./dom.js";
import { formatCountOf, formatShare } from "./format.js";
import { note } from "./widgets.js";

/**
 * @import { StacksData } from "./data.js"
 * @import { Child } from "./dom.js"
 * @import { Format } from "./format.js"
 */

/** @typedef {{name: string, place: string, remarks?: string, isWrapper?: boolean}} ShownFrame */

const FRAMES_AT_FIRST = 5;
const MOST_STACKS = 8;

/**
 * A row that shrank leads with the stacks that shrank most.
 * @param {StacksData} data
 * @param {string} rowName
 * @param {{node: number, value: number, folded?: number, grows_steadily: number}[]} stacks
 * @param {object} options
 * @param {number} options.whole The row's value.
 * @param {Format} options.format
 * @param {number} [options.most] How many of the heaviest are sure to be among them.
 * @param {boolean} [options.leadsWithGrowers]
 */
export function stackList(data, rowName, stacks, { whole, format, most = MOST_STACKS, leadsWithGrowers }) {
  const heaviest = stacks
    .filter(({ value }) => value !== 0)
    .sort((a, b) => (whole < 0 ? a.value - b.value : b.value - a.value))
    .filter((stack, rank) => rank < most || stack.grows_steadily);
  if (leadsWithGrowers) heaviest.sort((a, b) => b.grows_steadily - a.grows_steadily);
  if (heaviest.length === 0) {
    if (whole === 0) return note(`No stacks to rank: ${format(0)}.`);
    if (data.nodes.frame.length === 0) return note("The log has no stacks for it.");
    return note("The page has no room for its stacks. --tag gives it a page of its own.");
  }

  const items = heaviest.map(({ node, value, folded, grows_steadily }) =>
    stackItem(value, framesOf(data, node), rowName, [
      el("b", {}, format(value)),
      value > 0 && value <= whole && note(formatShare(value, whole)),
      Boolean(grows_steadily) && el("span", { class: "badge" }, "growing"),
      Boolean(folded) && el("span", { class: "badge", title: page.folding_note }, "folded"),
    ]),
  );
  const rest = heaviest.reduce((left, { value }) => left - value, whole);
  return el(
    "div",
    {},
    el("ol", { class: "stacks" }, ...items),
    rest !== 0 && note(`Its other stacks have ${format(rest)}.`),
  );
}

/**
 * @param {number} value
 * @param {ShownFrame[]} frames
 * @param {string} rowName
 * @param {Child[]} figures
 */
export function stackItem(value, frames, rowName, figures) {
  return el(
    "li",
    { class: "stack", "data-value": value },
    el("div", { class: "weight" }, ...figures),
    frameList(frames, rowName),
  );
}

/**
 * Innermost first.
 * @param {StacksData} stacks
 * @param {number} innermost
 */
export function framesOf({ nodes, frames }, innermost) {
  const result = [];
  for (let node = innermost; node > 0; node -= nodes.caller_gap[node - 1]) {
    const at = nodes.frame[node - 1];
    const position = frames.line_or_offset[at];
    const suffix = frames.has_source[at]
      ? position > 0
        ? `:${position}`
        : ""
      : `+0x${position.toString(16)}`;
    result.push({
      name: page.strings[frames.function[at]],
      place: page.strings[frames.file_or_module[at]] + suffix,
      remarks: [frames.inlined[at] && "inlined", frames.folded[at] && "folded"].filter(Boolean).join(", "),
      isWrapper: Boolean(frames.wrapper[at]),
    });
  }
  return result;
}

/**
 * Starts at the function that the row is named for, or else past the wrappers, and unfolds on request.
 * @param {ShownFrame[]} frames
 * @param {string} rowName
 */
function frameList(frames, rowName) {
  // A row without a symbol is named `caller › +0x1a2b`.
  const [, offset] = rowName.split(" › ");
  const named = frames.findIndex(({ name }) => (offset ? name.endsWith(offset) : name === rowName));
  const first = Math.max(0, named >= 0 ? named : frames.findIndex((frame) => !frame.isWrapper));
  const few = frames.slice(first, first + FRAMES_AT_FIRST);
  const list = el("div", { class: "frames" });
  const draw = (/** @type {boolean} */ showsAll) => {
    const lines = (showsAll ? frames : few).map(({ name, place, remarks, isWrapper }) =>
      el(
        "div",
        { class: isWrapper ? "frame wrapper" : "frame" },
        el("span", { class: "function" }, name, Boolean(remarks) && el("small", {}, ` ${remarks}`)),
        el("span", { class: "place", title: place }, place.split("/").slice(-2).join("/")),
      ),
    );
    const attributes = {
      class: "link",
      "aria-expanded": showsAll,
      "data-key": "frames",
      click: () => draw(!showsAll),
    };
    const text = showsAll ? "Fewer frames" : `All ${formatCountOf(frames.length, "frame")}`;
    refill(list, ...lines, few.length < frames.length && el("button", attributes, text));
  };
  draw(false);
  return list;
}
