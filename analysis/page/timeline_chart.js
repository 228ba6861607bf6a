// Draws the stacked timeline. timeline.js makes it interactive.
import * as d3 from "./d3.js";
import { formatBytes, formatCount, formatInstant, shortened, shortenedName } from "./format.js";
import { highest } from "./steps.js";
import { cssColour } from "./widgets.js";

/**
 * @import { ScaleLinear } from "d3-scale"
 * @import { Selection } from "d3-selection"
 * @import { MemoryView, Row } from "./data.js"
 * @import { Steps } from "./steps.js"
 */

/**
 * @typedef {{name: string, colour?: number, row?: Row, series: Float64Array}} Band
 *
 * @typedef {object} Plot
 * @property {MemoryView} view
 * @property {Steps} steps
 * @property {Band[]} bands From the bottom up.
 * @property {Float64Array} total
 * @property {{bytes: number, label: string}} [peak] The total's. Left out while one row is shown alone.
 * @property {{bytes: number, label: string}} [spike] That row's peak, if it came and went within a step.
 *
 * @typedef {Selection<SVGGElement, unknown, null, undefined>} Layer
 * @typedef {ScaleLinear<number, number>} Scale
 * @typedef {{x: Scale, xOf: (boundary: number) => number, top: number, bottom: number}} Frame
 */

/** Labels are placed by length, which spares measuring each. */
const CHARACTER_WIDTH = 7;

/**
 * @param {SVGSVGElement} element
 * @param {number} width
 * @param {Plot} plot
 * @returns {Frame}
 */
export function drawTimeline(element, width, plot) {
  const { view, steps, bands, peak, spike } = plot;
  const most = Math.max(1, (peak ?? spike)?.bytes ?? highest(bands[0].series));
  const rssMost = steps.rss ? highest(steps.rss) : 0;
  // On one scale with a much larger RSS, the bands would be too flat to read.
  const rssIsApart = bands.length > 0 && rssMost > 2 * most;

  const top = steps.marks.length > 0 ? 24 : 6;
  const plotTop = top + (rssIsApart ? 88 : 0);
  const bottom = plotTop + (width < 600 ? 200 : 270);
  const x = d3.scaleLinear([steps.positionOf(0), steps.positionOf(steps.count)], [64, width - 14]);
  /** @type {Frame} */
  const frame = { x, xOf: (boundary) => x(steps.positionOf(boundary)) ?? 0, top, bottom };
  const y = d3.scaleLinear([0, Math.max(most, rssIsApart ? 0 : rssMost)], [bottom, plotTop + 24]);

  const svg = d3.select(element).attr("width", width);
  svg
    .attr("height", bottom + 26)
    .selectAll("*")
    .remove();
  const layer = (/** @type {string} */ name) => svg.append("g").attr("class", name);

  drawSizeAxis(layer("axis sizes"), frame, y, 5);
  drawStepAxis(layer("axis steps"), frame, steps);
  if (peak)
    layer("spikes")
      .append("path")
      .attr("d", areaOf(frame, y, steps.peaks));
  drawBands(layer("bands"), frame, y, bands);
  if (steps.rss && rssMost > 0) {
    const rssY = rssIsApart ? d3.scaleLinear([0, rssMost], [plotTop - 10, top + 18]) : y;
    if (rssIsApart) drawSizeAxis(layer("axis sizes"), frame, rssY, 2);
    drawRss(layer("rss"), frame, rssY, steps.rss, rssIsApart);
  }
  const peakX = frame.xOf(steps.peaks.indexOf(highest(steps.peaks)));
  drawPauses(layer("pauses"), frame, steps, peak ? peakX : -Infinity);
  drawMarks(layer("marks"), frame, steps);
  if (!steps.alongEvents) drawSnapshots(layer("snapshots"), frame, view);
  if (spike) drawSpike(layer("spike"), frame, y(spike.bytes) ?? 0, spike.label);
  if (peak && peak.bytes > 0) drawPeak(layer("peak"), peakX, y(peak.bytes) ?? 0, peak.label, width);
  return frame;
}

/**
 * @param {Frame} frame
 * @param {Scale} y
 * @param {Float64Array} upper
 * @param {Float64Array} [lower]
 */
function areaOf(frame, y, upper, lower) {
  const area = d3
    .area()
    .defined((_, i) => !Number.isNaN(upper[i]))
    .x((_, i) => frame.xOf(i))
    .y0((_, i) => y(lower?.[i] ?? 0) ?? 0)
    .y1((_, i) => y(upper[i]) ?? 0);
  return area(Array(upper.length)) ?? "";
}

/**
 * Ticks are round in the unit that they are shown in.
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Scale} y
 * @param {number} count
 */
function drawSizeAxis(layer, frame, y, count) {
  const most = y.domain()[1];
  const unit = 1024 ** Math.floor(Math.log(most) / Math.log(1024));
  const ticks = d3.ticks(0, most / unit, count).map((tick) => tick * unit);
  const [left, right] = frame.x.range();
  const unitName = formatBytes(unit).split(" ")[1];
  const axis = d3
    .axisLeft(y)
    .tickValues(unit === 1 ? ticks.filter(Number.isInteger) : ticks)
    .tickFormat((bytes) => (bytes === 0 ? "0" : `${Number((Number(bytes) / unit).toFixed(2))} ${unitName}`))
    .tickSize(left - right)
    .tickPadding(8);
  layer.attr("transform", `translate(${left}, 0)`).call(axis);
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Steps} steps
 */
function drawStepAxis(layer, frame, steps) {
  const [from, to] = frame.x.domain();
  const count = Math.max(2, Math.floor((frame.x.range()[1] - frame.x.range()[0]) / 130));
  const units = steps.alongEvents ? [] : [3600_000, 60_000];
  const unit = units.find((ms) => to - from >= count * ms) ?? 1;
  const ticks = d3.ticks(from / unit, to / unit, count).map((tick) => tick * unit);
  const eventsText = (/** @type {number} */ events) => (events === 0 ? "event 0" : formatCount(events));
  const axis = d3
    .axisBottom(frame.x)
    .tickValues(steps.alongEvents ? ticks.filter(Number.isInteger) : ticks)
    .tickFormat((tick) => (steps.alongEvents ? eventsText : formatInstant)(Number(tick)))
    .tickSizeOuter(0);
  layer.attr("transform", `translate(0, ${frame.bottom})`).call(axis);
  const isAtEdge = (/** @type {unknown} */ tick) => (frame.x(Number(tick)) ?? 0) > frame.x.range()[1] - 16;
  layer.selectAll("text").filter(isAtEdge).attr("text-anchor", "end");
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Scale} y
 * @param {Band[]} bands
 */
function drawBands(layer, frame, y, bands) {
  let lower = new Float64Array(bands[0]?.series.length ?? 0);
  for (const band of bands) {
    const below = lower;
    const upper = below.map((bytes, i) => bytes + band.series[i]);
    layer
      .insert("path", "text")
      .attr("d", areaOf(frame, y, upper, below))
      .style("fill", cssColour(band.colour));
    drawBandName(layer, frame, y, band, below, upper);
    lower = upper;
  }
}

/**
 * Names the band where it has the most room, so that telling bands apart doesn't rest on colour alone.
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Scale} y
 * @param {Band} band
 * @param {Float64Array} lower
 * @param {Float64Array} upper
 */
function drawBandName(layer, frame, y, band, lower, upper) {
  const text = shortenedName(band.name, 36);
  const span = Math.ceil(
    (text.length * CHARACTER_WIDTH + 24) /
      ((frame.xOf(upper.length - 1) - frame.xOf(0)) / (upper.length - 1)),
  );
  let best = { room: 16, x: NaN, y: NaN };
  for (let from = 0; from + span < upper.length - 1; from += Math.ceil(span / 8)) {
    const ceiling = y(d3.min(upper.subarray(from, from + span + 1)) ?? 0) ?? 0;
    const floor = y(highest(lower, from, from + span)) ?? 0;
    if (floor - ceiling <= best.room) continue;
    best = {
      room: floor - ceiling,
      x: (frame.xOf(from) + frame.xOf(from + span)) / 2,
      y: (floor + ceiling) / 2,
    };
  }
  if (Number.isNaN(best.x)) return;
  const ink = `var(--ink-on-${band.colour ?? "other"}, var(--ink-on-colour))`;
  layer.append("text").attr("x", best.x).attr("y", best.y).style("fill", ink).text(text);
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Scale} y
 * @param {Float64Array} rss
 * @param {boolean} isApart
 */
function drawRss(layer, frame, y, rss, isApart) {
  const line = d3
    .line()
    .defined((_, i) => !Number.isNaN(rss[i]))
    .x((_, i) => frame.xOf(i))
    .y((_, i) => y(rss[i]) ?? 0);
  if (isApart) {
    layer
      .append("path")
      .attr("class", "area")
      .attr("d", areaOf(frame, y, rss));
    layer
      .append("text")
      .attr("x", frame.x.range()[0])
      .attr("y", y.range()[1] - 6)
      .text("RSS, on its own scale");
  }
  layer
    .append("path")
    .attr("class", "line")
    .attr("d", line(Array(rss.length)) ?? "");
  rss.forEach((bytes, i) => {
    const standsAlone = bytes > 0 && !rss[i - 1] && !rss[i + 1];
    if (standsAlone)
      layer
        .append("circle")
        .attr("cx", frame.xOf(i))
        .attr("cy", y(bytes) ?? 0)
        .attr("r", 2.5);
  });
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Steps} steps
 * @param {number} peakX Where the peak's label needs the room.
 */
function drawPauses(layer, { x, top, bottom }, steps, peakX) {
  const clamped = x.copy().clamp(true);
  for (const pause of steps.pauses) {
    const [left, right] = pause.map((position) => clamped(position) ?? 0);
    const width = Math.max(2, right - left);
    layer
      .append("rect")
      .attr("x", left)
      .attr("y", top)
      .attr("width", width)
      .attr("height", bottom - top);
    if (width < 8 * CHARACTER_WIDTH || Math.abs(left + width / 2 - peakX) < 12 * CHARACTER_WIDTH) continue;
    layer
      .append("text")
      .attr("x", left + width / 2)
      .attr("y", top + 14)
      .text("paused");
  }
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {Steps} steps
 */
function drawMarks(layer, { x, top, bottom }, steps) {
  const [left, right] = x.range();
  const xs = steps.marks.map((mark) => x(mark.position) ?? 0);
  let freeFrom = 0;
  steps.marks.forEach((mark, i) => {
    if (xs[i] < left || xs[i] > right) return;
    layer.append("path").attr("d", `M${xs[i]},${top - 4}V${bottom}`);
    const text = shortened(mark.name, 24);
    const width = text.length * CHARACTER_WIDTH;
    const start = Math.max(freeFrom, Math.min(xs[i] - width / 2, right - width));
    if (start > xs[i] || start + width > right + 14) return;
    layer
      .append("text")
      .attr("x", start + width / 2)
      .attr("y", top - 9)
      .text(text);
    freeFrom = start + width + 8;
  });
}

/**
 * @param {Layer} layer
 * @param {number} x
 * @param {number} y
 * @param {string} label
 * @param {number} width
 */
function drawPeak(layer, x, y, label, width) {
  const half = (label.length * CHARACTER_WIDTH) / 2;
  layer.append("circle").attr("cx", x).attr("cy", y).attr("r", 4);
  layer
    .append("text")
    .attr("x", Math.max(64 + half, Math.min(x, width - half - 8)))
    .attr("y", y - 10)
    .text(label);
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {number} y
 * @param {string} label
 */
function drawSpike(layer, { x }, y, label) {
  const [left, right] = x.range();
  layer.append("path").attr("d", `M${left},${y}H${right}`);
  layer
    .append("text")
    .attr("x", (left + right) / 2)
    .attr("y", y - 6)
    .text(label);
}

/**
 * @param {Layer} layer
 * @param {Frame} frame
 * @param {MemoryView} view
 */
function drawSnapshots(layer, { x, bottom }, view) {
  const clamped = x.copy().clamp(true);
  for (const { time_ms } of view.snapshots)
    layer.append("path").attr("d", `M${clamped(time_ms)},${bottom - 5}l5,5l-5,5l-5,-5z`);
}
