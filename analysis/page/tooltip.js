// The one floating box that gives values under the pointer.
import { byId, fill } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Shows it beside a point of the viewport, on whichever side has room.
 * @param {number} x
 * @param {number} y
 * @param {Child[]} children
 */
export function showTooltip(x, y, ...children) {
  const gap = 16;
  const tooltip = byId("tooltip");
  fill(tooltip, ...children);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const left = x + gap + width <= clientWidth ? x + gap : x - gap - width;
  const top = y + gap + height <= clientHeight ? y + gap : y - gap - height;
  tooltip.style.transform = `translate(${Math.max(0, left)}px, ${Math.max(0, top)}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
