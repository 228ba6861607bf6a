// The small parts that every panel is made of.
import { el } from "./dom.js";
import { formatBytes, startAndEnd } from "./format.js";

/**
 * @import { Certainty } from "./data.js"
 * @import { Child } from "./dom.js"
 */

/** How many colours theme.css has for rows. */
export const PALETTE_SIZE = 7;

/** @param {number | undefined} colour A place in the palette. */
export function cssColour(colour) {
  return `var(--colour-${colour ?? "other"})`;
}

/** @param {number | undefined} colour */
export function swatch(colour) {
  return el("span", { class: "swatch", style: `background: ${cssColour(colour)}` });
}

/**
 * @param {string} id
 * @param {Child} title
 * @param {Child[]} controls
 * @param {Child[]} children
 */
export function card(id, title, controls, ...children) {
  const head = el("div", { class: "card-head" }, el("h2", { id: `${id}-title` }, title), ...controls);
  return el("section", { class: "card", id, "aria-labelledby": `${id}-title` }, head, ...children);
}

/**
 * A name that loses its middle when it has no room.
 * @param {string} name
 */
export function nameLabel(name) {
  const [start, end] = startAndEnd(name);
  return el(
    "span",
    { class: "name-label", "aria-label": end === "" ? undefined : name },
    el("span", {}, start),
    end !== "" && el("span", { class: "end" }, end),
  );
}

/** @param {Child[]} children */
export function note(...children) {
  return el("p", { class: "note" }, ...children);
}

/** @param {Child[]} children */
export function headline(...children) {
  return el("p", { class: "headline" }, ...children);
}

/** @param {string[]} warnings */
export function warningList(warnings) {
  if (warnings.length === 0) return undefined;
  const items = warnings.map((warning) => el("li", {}, warning));
  return el("ul", { class: "warnings", "aria-label": "Warnings" }, ...items);
}

/**
 * What a view's figures leave out, and its own warnings.
 * @param {{notes: string[], certainty: Certainty}} view
 * @param {boolean} showsMemory
 */
export function viewNotes({ notes, certainty }, showsMemory = true) {
  const sampling = `Figures marked ~ are estimates: about one allocation in every ${formatBytes(certainty.sample_bytes)} was recorded. ± gives one standard error.`;
  return warningList([
    ...new Set([...(certainty.is_estimate && showsMemory ? [sampling] : []), ...certainty.caveats, ...notes]),
  ]);
}

/**
 * `follow` leads to the stacks behind the figure.
 * @typedef {{key: string, label: string, value: number, text: string, detail?: Child, follow?: () => void}} Tile
 */

/** @param {(Tile | false)[]} figures */
export function tiles(figures) {
  const tile = (/** @type {Tile} */ { key, label, value, text, detail, follow }) =>
    el(
      "div",
      { class: "tile" },
      el("dt", {}, label),
      el(
        "dd",
        { class: /^[a-z]/.test(text) ? "figure words" : "figure", "data-figure": key, "data-value": value },
        follow ? el("button", { class: "follow", title: "Show its stacks", click: follow }, text) : text,
      ),
      el("dd", { class: "note" }, detail),
    );
  return el("dl", { class: "tiles" }, ...figures.map((figure) => figure && tile(figure)));
}

/**
 * A row of buttons, one of which is pressed.
 * @param {string} label
 * @param {string[]} options
 * @param {number} chosen
 * @param {(index: number) => void} onChoose
 */
export function choice(label, options, chosen, onChoose) {
  const buttons = options.map((option, index) => {
    const click = () => {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", String(other === index)));
      onChoose(index);
    };
    return el("button", { "aria-pressed": index === chosen, "data-key": `${label} ${index}`, click }, option);
  });
  return el("div", { class: "choice", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} label
 * @param {(matches: ((name: string) => boolean) | undefined) => void} onSearch Gets nothing for an empty box.
 */
export function searchBox(label, onSearch) {
  const box = el("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: false });
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    onSearch(wanted === "" ? undefined : (name) => name.toLowerCase().includes(wanted));
  });
  return box;
}
