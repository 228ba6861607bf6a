// The parts of D3 that the page uses. The bundle holds only these, and what they need.
export { min, sum, ticks } from "d3-array";
export { axisBottom, axisLeft } from "d3-axis";
export { brushX } from "d3-brush";
export { scaleLinear } from "d3-scale";
export { create, event, select } from "d3-selection";
export { area, line } from "d3-shape";
