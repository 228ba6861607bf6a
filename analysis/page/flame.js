// A flame graph, callers above their callees, that zooms by pointer and by keyboard.
import { announce, el, fill } from "./dom.js";
import { formatCountOf, formatShare } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { cssColour, nameLabel, note, searchBox } from "./widgets.js";

/**
 * @import { Box } from "./flame_tree.js"
 * @import { Format } from "./format.js"
 */

/** Narrower boxes, as a share of the graph's width, appear only after zooming. */
const NARROWEST_BOX = 0.002;
const NARROWEST_NAMED_BOX = 0.015;
const LEVELS_AT_A_TIME = 40;

export class Flame {
  /** @type {Box} */
  #root = { name: "", value: 0, children: [] };
  #zoomed = this.#root;
  #selected = this.#root;
  /** @type {Format} */
  #format = String;
  /** @type {((name: string) => boolean) | undefined} */
  #matches;
  /**
   * The boxes that match, and those that lead to one, which may be too narrow to draw.
   * @type {Map<Box, "matched" | "leading">}
   */
  #found = new Map();
  #tally = el("p", { class: "note tally", "aria-live": "polite" });
  /** @type {Map<Box, HTMLElement>} */
  #elements = new Map();
  /** @type {WeakMap<EventTarget, Box>} */
  #boxes = new WeakMap();
  /** @type {{box: Box, left: number}[]} */
  #nextLevel = [];
  #status = note();
  #graph = el("div", {
    class: "flame",
    tabindex: 0,
    role: "application",
    "aria-label": "Flame graph. Arrow keys move, Enter zooms, Escape zooms out.",
    keydown: (/** @type {KeyboardEvent} */ event) => this.#pressKey(event),
    click: (/** @type {MouseEvent} */ event) => this.#zoom(this.#boxAt(event)),
    pointermove: (/** @type {PointerEvent} */ event) => this.#movePointer(event),
    pointerleave: hideTooltip,
    scroll: () => this.#scroll(),
  });

  constructor() {
    this.element = el("div", {}, this.#tally, this.#graph, this.#status);
    this.search = searchBox("Highlight", (matches) => {
      this.#matches = matches;
      this.#search();
      this.#highlight();
    });
  }

  /**
   * @param {Box} root
   * @param {Format} format
   */
  show(root, format) {
    this.#root = root;
    this.#format = format;
    this.#search();
    this.#zoom(root);
  }

  /** @param {Box | undefined} box */
  #zoom(box) {
    if (!box) return;
    this.#zoomed = box;
    this.#draw();
    this.#select(box);
  }

  #draw() {
    this.#elements.clear();
    this.#nextLevel = [];
    if (this.#root.value === 0)
      return fill(this.#graph, el("p", { class: "empty" }, `Nothing to show: ${this.#format(0)}.`));
    const levels = [];
    for (let caller = this.#zoomed.parent; caller; caller = caller.parent) {
      levels.push(el("div", { class: "level callers" }, this.#drawBox(caller, 0, 1)));
    }
    levels.reverse();

    fill(this.#graph, ...levels);
    this.#nextLevel = [{ box: this.#zoomed, left: 0 }];
    this.#drawMoreLevels();
  }

  /** Deep graphs have many thousands of boxes, so levels are drawn as scrolling nears them. */
  #drawMoreLevels() {
    const whole = this.#zoomed.value;
    for (let drawn = 0; drawn < LEVELS_AT_A_TIME && this.#nextLevel.length > 0; drawn++) {
      const boxes = this.#nextLevel.map(({ box, left }) => this.#drawBox(box, left, box.value / whole));
      this.#graph.append(el("div", { class: "level" }, ...boxes));
      this.#nextLevel = this.#nextLevel.flatMap(({ box, left }) =>
        widestFirst(box)
          .filter((child) => child.value >= NARROWEST_BOX * whole)
          .map((child) => {
            left += child.value / whole;
            return { box: child, left: left - child.value / whole };
          }),
      );
    }
    this.#highlight();
  }

  #scroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#graph;
    if (scrollTop + 2 * clientHeight > scrollHeight) this.#drawMoreLevels();
  }

  /**
   * @param {Box} box
   * @param {number} left
   * @param {number} width
   */
  #drawBox(box, left, width) {
    const tint = box.colour === undefined ? "" : `--tint: ${cssColour(box.colour)}`;
    const attributes = {
      class: box.isCut ? "box cut" : "box",
      style: `left: ${100 * left}%; width: ${100 * width}%; ${tint}`,
      "data-value": box.value,
    };
    const element = el(
      "div",
      attributes,
      width >= NARROWEST_NAMED_BOX && nameLabel(box.isFolded ? `↻ ${box.name}` : box.name),
    );
    this.#elements.set(box, element);
    this.#boxes.set(element, box);
    return element;
  }

  /** A match inside another is part of it, and counts once in the sum. */
  #search() {
    const matches = this.#matches;
    this.#found.clear();
    if (!matches) return fill(this.#tally);
    /** @type {Box[]} */
    const outermost = [];
    let count = 0;
    const pending = this.#root.children.map((box) => ({ box, isInside: false }));
    for (let next = pending.pop(); next; next = pending.pop()) {
      const { box, isInside } = next;
      const isMatch = !box.isCut && matches(box.name);
      for (const child of box.children) pending.push({ box: child, isInside: isInside || isMatch });
      if (!isMatch) continue;
      count++;
      if (!isInside) outermost.push(box);
      this.#found.set(box, "matched");
      for (let caller = box.parent; caller && !this.#found.has(caller); caller = caller.parent)
        this.#found.set(caller, "leading");
    }
    if (count === 0) return fill(this.#tally, "Nothing matches.");
    const sum = outermost.reduce((value, box) => value + box.value, 0);
    const widest = outermost.reduce((a, b) => (b.value > a.value ? b : a));
    fill(
      this.#tally,
      `${formatCountOf(count, "match", "matches")}: `,
      el("b", { "data-value": sum }, this.#format(sum)),
      `, ${formatShare(sum, this.#root.value)} of the graph. `,
      el("button", { class: "link", click: () => this.#zoom(widest) }, "Zoom to the widest"),
    );
  }

  #highlight() {
    for (const [box, element] of this.#elements) {
      element.classList.toggle("unmatched", this.#found.size > 0 && !this.#found.has(box));
      element.classList.toggle("matched", this.#found.get(box) === "matched");
    }
  }

  /** @param {Box} box */
  #select(box) {
    this.#elements.get(this.#selected)?.classList.remove("selected");
    this.#elements.get(box)?.classList.add("selected");
    this.#selected = box;
    fill(this.#status, el("b", {}, box.name), `: ${this.#amountOf(box)}`);
  }

  /** @param {Box} box */
  #amountOf(box) {
    return `${this.#format(box.value)}, ${formatShare(box.value, this.#root.value)} of the graph${box.isFolded ? ", folded" : ""}`;
  }

  /** @param {Event} event */
  #boxAt(event) {
    return event.target ? this.#boxes.get(event.target) : undefined;
  }

  /** @param {PointerEvent} event */
  #movePointer(event) {
    const box = this.#boxAt(event);
    if (!box) return hideTooltip();
    showTooltip(event.clientX, event.clientY, el("h3", {}, box.name), this.#amountOf(box));
  }

  /** @param {KeyboardEvent} event */
  #pressKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const selected = this.#selected;
    const siblings = selected.parent ? widestFirst(selected.parent) : [];
    const targets = new Map([
      ["ArrowUp", selected.parent],
      ["ArrowDown", widestFirst(selected)[0]],
      ["ArrowLeft", siblings[siblings.indexOf(selected) - 1]],
      ["ArrowRight", siblings[siblings.indexOf(selected) + 1]],
      ["Enter", selected],
      ["Escape", this.#root],
    ]);
    if (!targets.has(event.key)) return;
    event.preventDefault();
    const target = targets.get(event.key);
    if (!target) return;
    if (event.key.startsWith("Arrow") && this.#elements.has(target)) this.#select(target);
    else this.#zoom(target);
    this.#elements.get(target)?.scrollIntoView({ block: "nearest" });
    announce(this.#status.textContent ?? "");
  }
}

/** @param {Box} box */
function widestFirst(box) {
  return box.children.sort((a, b) => Number(a.isCut ?? 0) - Number(b.isCut ?? 0) || b.value - a.value);
}
