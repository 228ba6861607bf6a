// Where the reader is: the tab, the process, the row, the window and the measure. It lives in the URL, so that it
// outlasts a reload, Back, a copied link and a change of tab.

/**
 * @typedef {object} Place
 * @property {string} [tab]
 * @property {string} [process] A pid.
 * @property {string} [row] A name.
 * @property {string} [measure] What stacks are weighed by.
 * @property {string} [axis] `time` or `events`.
 * @property {string} [from] With `to`, positions along that axis.
 * @property {string} [to]
 */

/** @type {() => void} */
let show = () => {};

/** @returns {Place} */
export function place() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * Records a move that the caller has already drawn.
 * @param {Place} changes Those that are undefined are dropped.
 * @param {boolean} isAdjustment Back skips it.
 */
export function remember(changes, isAdjustment = false) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value !== undefined);
  const hash = `#${new URLSearchParams(entries)}`;
  if (hash === (location.hash || "#")) return;
  if (isAdjustment) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
}

/** @param {Place} changes */
export function goTo(changes) {
  remember(changes);
  show();
}

/** @param {() => void} draw Draws the page for place(), now and whenever that changes. */
export function showPlaces(draw) {
  show = draw;
  addEventListener("popstate", draw);
  draw();
}
