// One row's heaviest stacks, with file and line.
import { page } from "./data.js";
import { el, refill } from "./dom.js";
import { formatCountOf, formatShare } from "./format.js";
import { note } from "./widgets.js";

/**
 * @import { PackedStacks } from "./data.js"
 * @import { Format } from "./format.js"
 */

const FRAMES_AT_FIRST = 5;

/**
 * @param {PackedStacks} stacks
 * @param {{index: number, name: string, weights: number[]}} row
 * @param {number} weight Which of the weights ranks them.
 * @param {Format} format
 */
export function stackList(stacks, row, weight, format) {
  const [ranks, ...groups] = stacks.rows[row.index];
  const listed = [];
  for (let i = 0; i < groups.length; i += 1 + row.weights.length) {
    listed.push({ node: groups[i], value: groups[i + 1 + weight] });
  }
  const heaviest = listed
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, ranks);
  const whole = row.weights[weight];
  if (whole === 0) return note("It has none.");
  if (ranks === 0) return note("The page has no room for its stacks. --tag gives it a page of its own.");
  if (heaviest.length === 0) return note("The log has no stacks for it.");

  const items = heaviest.map(({ node, value }) =>
    el(
      "li",
      { class: "stack", "data-value": value },
      el("div", { class: "weight" }, el("b", {}, format(value)), note(formatShare(value, whole))),
      frameList(framesOf(stacks, node), row.name),
    ),
  );
  const rest = heaviest.reduce((left, { value }) => left - value, whole);
  const restNote = rest > 0 && note(`Its other stacks have ${format(rest)}.`);
  return el("div", {}, el("ol", { class: "stacks" }, ...items), restNote);
}

/**
 * Innermost first.
 * @param {PackedStacks} stacks
 * @param {number} innermost
 */
function framesOf({ nodes, frames }, innermost) {
  const result = [];
  for (let node = innermost; node > 0; node -= nodes[2 * node - 2]) {
    const at = 4 * nodes[2 * node - 1];
    const [name, place, position, flags] = frames.slice(at, at + 4);
    const [hasSource, isInlined, isWrapper] = [1, 2, 4].map((flag) => (flags & flag) !== 0);
    const suffix = hasSource ? (position > 0 ? `:${position}` : "") : `+0x${position.toString(16)}`;
    result.push({ name: page.strings[name], place: page.strings[place] + suffix, isInlined, isWrapper });
  }
  return result;
}

/**
 * Starts at the function that the row is named for, or else past the wrappers, and unfolds on request.
 * @param {ReturnType<typeof framesOf>} frames
 * @param {string} rowName
 */
function frameList(frames, rowName) {
  const named = frames.findIndex((frame) => frame.name === rowName);
  const first = Math.max(0, named >= 0 ? named : frames.findIndex((frame) => !frame.isWrapper));
  const few = frames.slice(first, first + FRAMES_AT_FIRST);
  const list = el("div", { class: "frames" });
  const draw = (/** @type {boolean} */ showsAll) => {
    const lines = (showsAll ? frames : few).map(({ name, place, isInlined, isWrapper }) =>
      el(
        "div",
        { class: isWrapper ? "frame wrapper" : "frame" },
        el("span", { class: "function" }, name, isInlined && el("small", {}, " inlined")),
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
