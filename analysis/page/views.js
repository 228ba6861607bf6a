// The views' tabs. A view has one if ../output/html/questions.cpp wrote it under that name.
import { churnPanel } from "./churn_panel.js";
import { cpuPanel } from "./cpu_panel.js";
import { page } from "./data.js";
import { formatBytes } from "./format.js";
import { holdersPanel } from "./holders_panel.js";
import { memoryPanel } from "./memory_panel.js";
import { tabFigure } from "./memory_summary.js";
import { residentPanel } from "./resident_panel.js";
import { spansPanel } from "./spans_panel.js";

/** @import { MemoryKind, Subject } from "./data.js" */

/**
 * @typedef {Element | {element: Element, draw: () => void}} Panel `draw` runs once the element is on the page.
 * @typedef {{key: string, title: string, detail?: string, build: () => Panel}} Tab
 */

/**
 * @param {Subject} subject
 * @returns {Tab[]}
 */
export function viewTabs(subject) {
  const { holders, resident, churn, spans, cpu, pid } = subject;
  const memoryTab = (/** @type {MemoryKind} */ kind, /** @type {string} */ title) => {
    const view = subject[kind];
    if (!view || (kind === "leaks" && view.certainty.lacks_frees && page.question.view !== kind))
      return undefined;
    return { key: kind, title, detail: tabFigure(kind, view), build: () => memoryPanel(kind, view, pid) };
  };
  /** @type {(Tab | undefined)[]} */
  const tabs = [
    memoryTab("heap", "Heap"),
    memoryTab("mapped", "Mapped"),
    memoryTab("pools", "Pools"),
    memoryTab("leaks", "Leaks"),
    holders && {
      key: "holders",
      title: "Holders",
      detail: holders.is_known ? formatBytes(holders.bytes) : undefined,
      build: () => holdersPanel(holders),
    },
    resident && {
      key: "resident",
      title: "Resident",
      detail: resident.residency && formatBytes(resident.residency.rss_bytes),
      build: () => residentPanel(resident),
    },
    churn && { key: "churn", title: "Churn", build: () => churnPanel(churn) },
    spans && { key: "spans", title: "Spans", build: () => spansPanel(spans) },
    cpu && { key: "cpu", title: "CPU", build: () => cpuPanel(cpu) },
  ];
  return tabs.filter((tab) => tab !== undefined);
}
