// One row's heaviest stacks, with file and line.
import { page, recordsOf } from "./data.js";
import { el, refill } from "./dom.js";
import { formatCountOf, formatShare } from "./format.js";
import { note } from "./widgets.js";

/**
 * @import { StacksData, Weight, Weights } from "./data.js"
 * @import { Format } from "./format.js"
 */

const FRAMES_AT_FIRST = 5;

/**
 * @param {StacksData} stacks
 * @param {{index: number, name: string} & Weights} row
 * @param {Weight} weight Which of the weights ranks them.
 * @param {Format} format
 */
export function stackList(stacks, row, weight, format) {
  const ranks = stacks.sure_ranks[row.index];
  const heaviest = recordsOf(stacks.listed)
    .filter((stack) => stack.row === row.index)
    .map((stack) => ({ ...stack, value: stack[weight] ?? 0 }))
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, ranks);
  const whole = row[weight] ?? 0;
  if (whole === 0) return note(`No stacks to rank: ${format(0)}.`);
  if (ranks === 0) return note("The page has no room for its stacks. --tag gives it a page of its own.");
  if (heaviest.length === 0) return note("The log has no stacks for it.");

  const items = heaviest.map(({ node, value, folded }) =>
    el(
      "li",
      { class: "stack", "data-value": value },
      el(
        "div",
        { class: "weight" },
        el("b", {}, format(value)),
        note(formatShare(value, whole)),
        Boolean(folded) && el("span", { class: "badge", title: page.folding_note }, "folded"),
      ),
      frameList(framesOf(stacks, node), row.name),
    ),
  );
  const rest = heaviest.reduce((left, { value }) => left - value, whole);
  const restNote = rest > 0 && note(`Its other stacks have ${format(rest)}.`);
  return el("div", {}, el("ol", { class: "stacks" }, ...items), restNote);
}

/**
 * Innermost first.
 * @param {StacksData} stacks
 * @param {number} innermost
 */
function framesOf({ nodes, frames }, innermost) {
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
 * @param {ReturnType<typeof framesOf>} frames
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
        el("span", { class: "function" }, name, remarks !== "" && el("small", {}, ` ${remarks}`)),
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
