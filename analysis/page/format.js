// Sizes, counts and times, spelled as ../base/units.h spells them for the text report.

/** @typedef {(value: number) => string} Format */

/**
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const scale = 10 ** decimals;
  return (Math.round(value * scale) / scale).toFixed(decimals);
}

/**
 * Three significant digits. The thresholds are where rounding would add one.
 * @param {number} value
 * @param {number} base
 * @param {string[]} units
 */
function scaled(value, base, units) {
  let unit = 0;
  for (value /= base; value >= 999.5 && unit + 1 < units.length; unit++) value /= base;
  return `${fixed(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @type {Format} */
export function formatBytes(bytes) {
  return bytes < 1024 ? `${bytes} B` : scaled(bytes, 1024, ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

/**
 * For values that are round: `4 KiB`, not `4.00 KiB`.
 * @type {Format}
 */
export function formatRoundBytes(bytes) {
  return formatBytes(bytes).replace(/(\.\d*[1-9])0+ |\.0+ /, "$1 ");
}

/** @type {Format} */
export function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @type {Format} */
export function formatShortCount(count) {
  return count < 100_000 ? formatCount(count) : scaled(count, 1000, ["k", "M", "G", "T", "P", "E"]);
}

/**
 * @param {number} count
 * @param {string} singular
 */
export function formatCountOf(count, singular, plural = `${singular}s`) {
  return `${formatCount(count)} ${count === 1 ? singular : plural}`;
}

/**
 * @param {Format} format
 * @returns {Format}
 */
export function signed(format) {
  return (value) => (value > 0 ? "+" : value < 0 ? "-" : "") + format(Math.abs(value));
}

/**
 * For a figure that is worked out from others, and so may be zero whatever was sampled.
 * @param {Format} format
 * @param {boolean} isEstimate
 * @returns {Format}
 */
export function about(format, isEstimate) {
  return isEstimate ? (value) => `~${format(value)}` : format;
}

/**
 * @param {Format} format
 * @param {boolean} isEstimate
 * @returns {Format}
 */
export function estimated(format, isEstimate) {
  return (value) => (isEstimate && value === 0 ? "none sampled" : about(format, isEstimate)(value));
}

/**
 * For a total, whose zero may stand for something else.
 * @param {Format} format
 * @param {{is_estimate: boolean, zero: string}} certainty
 * @returns {Format}
 */
export function qualified(format, { is_estimate, zero }) {
  return (value) => (value === 0 && zero) || about(format, is_estimate)(value);
}

/** @type {Format} */
export function formatDuration(ms) {
  const ns = Math.round(ms * 1e6);
  if (ns === 0) return "0 ms";
  if (ns < 1000) return `${ns} ns`;
  if (ns < 99.95e9) return scaled(ns, 1000, ["us", "ms", "s"]);
  const seconds = Math.floor(ns / 1e9);
  const [count, units] = seconds < 3600 ? [seconds, "ms"] : [Math.floor(seconds / 60), "hm"];
  return `${Math.floor(count / 60)}${units[0]} ${String(count % 60).padStart(2, "0")}${units[1]}`;
}

/**
 * Unrounded, so that neighbouring steps differ however long the run: `1.25 s`, `2m 5.5s`.
 * @type {Format}
 */
export function formatInstant(ms) {
  const trimmed = (/** @type {number} */ value) => Number(value.toFixed(6));
  if (ms < 1000) return `${trimmed(ms)} ms`;
  if (ms < 100_000) return `${trimmed(ms / 1000)} s`;
  const parts = {
    h: Math.floor(ms / 3600_000),
    m: Math.floor(ms / 60_000) % 60,
    s: trimmed((ms % 60_000) / 1000),
  };
  return Object.entries(parts)
    .filter(([, amount]) => amount > 0)
    .map(([unit, amount]) => amount + unit)
    .join(" ");
}

/**
 * Only all of `whole` is `100%`, and only nothing is `0%`.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (part <= 0 || whole <= 0) return "0%";
  const percent = (100 * part) / whole;
  if (percent < 0.1) return "<0.1%";
  if (part < whole && percent >= 99.5) return ">99%";
  return `${fixed(percent, percent < 9.95 ? 1 : 0)}%`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Parts a name into a start that may be cut short and an end that must show, since methods differ in their ends.
 * @param {string} name
 * @returns {[string, string]}
 */
export function startAndEnd(name) {
  const characters = [...name];
  // Of `caller › +0x1a2b` it is the start that says something.
  if (characters.length <= 16 || name.includes(" › ")) return [name, ""];
  let depth = 0;
  let cut = characters.length - 10;
  characters.forEach((character, i) => {
    if ("<({".includes(character)) depth++;
    if (">)}".includes(character) && depth > 0) depth--;
    if (depth === 0 && character === ":" && characters[i + 1] === ":" && characters[i + 2] !== "<") cut = i;
  });
  return [characters.slice(0, cut).join(""), characters.slice(cut).join("")];
}

/**
 * @param {string} name
 * @param {number} length
 */
export function shortenedName(name, length) {
  if ([...name].length <= length) return name;
  const [start, wholeEnd] = startAndEnd(name);
  const end = shortened(wholeEnd, Math.floor(0.7 * length));
  return shortened(start, length - [...end].length) + end;
}

/**
 * @param {string} text
 * @param {number} length
 */
export function shortened(text, length) {
  const characters = [...text];
  return characters.length <= length ? text : `${characters.slice(0, Math.max(0, length - 1)).join("")}…`;
}
