// Starts the page, and shows the chosen tab for the chosen process.
import notices from "notices.txt";

import { comparisonPanel } from "./comparison_panel.js";
import { cpuPanel } from "./cpu_panel.js";
import { page } from "./data.js";
import { byId, el, fill, refill } from "./dom.js";
import { formatCount, shortened } from "./format.js";
import { runHeader } from "./header.js";
import { memoryPanel } from "./memory_panel.js";
import { MEMORY_NAMES, tabFigure } from "./memory_summary.js";
import { processesPanel } from "./processes_panel.js";
import { spansPanel } from "./spans_panel.js";
import { hideTooltip } from "./tooltip.js";
import { warningList } from "./widgets.js";

/** @import { MemoryKind, Subject } from "./data.js" */

/** @typedef {{key: string, title: string, detail?: string, build: () => {element: Element, draw?: () => void}}} Tab */

const tabList = el("div", { role: "tablist", "aria-label": "Views" });
const tabPanel = el("div", { role: "tabpanel" });
const processMenu = el("select", { "aria-label": "Process", change: () => openTab(openKey) });
let openKey = "";

/**
 * @param {Subject} subject
 * @returns {Tab[]}
 */
function tabsOf(subject) {
  const { spans, cpu, pid } = subject;
  const comparison = pid === undefined && page.comparison;
  /** @type {MemoryKind[]} */
  const kinds = ["heap", "mapped", "pools", "leaks"];
  /** @type {(Tab | false | undefined)[]} */
  const tabs = [
    ...kinds.map((kind) => {
      const view = subject[kind];
      if (!view) return undefined;
      if (kind === "leaks" && view.certainty.lacks_frees && page.question.view !== kind) return undefined;
      return {
        key: kind,
        title: MEMORY_NAMES[kind],
        detail: tabFigure(kind, view),
        build: () => memoryPanel(kind, view, pid, openTab),
      };
    }),
    spans && {
      key: "spans",
      title: "Spans",
      build: () => ({ element: spansPanel(spans) }),
    },
    cpu && { key: "cpu", title: "CPU", build: () => ({ element: cpuPanel(cpu) }) },
    comparison && {
      key: "comparison",
      title: "Comparison",
      build: () => ({ element: comparisonPanel(comparison) }),
    },
    page.process_count > 1 && {
      key: "processes",
      title: "Processes",
      detail: formatCount(page.process_count),
      build: () => ({ element: processesPanel(openProcess) }),
    },
  ];
  return tabs.filter((tab) => tab !== false && tab !== undefined);
}

/** @param {string} key Falls back to the heap, which every process has. */
function openTab(key) {
  const tabs = tabsOf(page.subjects[processMenu.selectedIndex]);
  const open = tabs.find((tab) => tab.key === key) ?? tabs[0];
  openKey = open.key;
  const hadFocus = tabPanel.contains(document.activeElement);
  const buttons = tabs.map((tab, index) => {
    const keydown = (/** @type {KeyboardEvent} */ event) => {
      const places = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 };
      const place = new Map(Object.entries(places)).get(event.key);
      if (place === undefined || event.altKey) return;
      event.preventDefault();
      openTab(tabs.at(place)?.key ?? key);
      byId(`tab-${openKey}`).focus();
    };
    const attributes = {
      role: "tab",
      id: `tab-${tab.key}`,
      "data-key": tab.key,
      "aria-selected": tab === open,
      tabindex: tab === open ? 0 : -1,
    };
    return el(
      "button",
      { ...attributes, keydown, click: () => openTab(tab.key) },
      tab.title,
      tab.detail && el("small", {}, tab.detail),
    );
  });
  refill(tabList, ...buttons);
  if (hadFocus) byId(`tab-${openKey}`).focus();

  hideTooltip();
  const panel = open.build();
  tabPanel.setAttribute("aria-labelledby", `tab-${openKey}`);
  fill(tabPanel, panel.element);
  panel.draw?.();
}

/** @param {number} pid */
function openProcess(pid) {
  processMenu.selectedIndex = page.subjects.findIndex((subject) => subject.pid === pid);
  openTab("heap");
}

/**
 * A process that execs goes by its last program.
 * @param {Subject} subject
 */
function processOption({ pid }) {
  if (pid === undefined) return el("option", { value: "all" }, "All processes");
  const programs = page.processes.filter((process) => process.pid === pid);
  const namespaces = new Set(programs.map((process) => process.pid_namespace)).size;
  if (namespaces > 1) return el("option", { value: pid }, `${pid}: in ${namespaces} namespaces, together`);
  const last = programs.at(-1);
  const command = last ? page.strings[last.command].replace(/^\S*\//, "") : "";
  return el("option", { value: pid }, `${pid}: ${shortened(command, 40)}`);
}

fill(processMenu, ...page.subjects.map(processOption));
fill(byId("header"), runHeader(), el("nav", {}, tabList, page.subjects.length > 1 && processMenu));
fill(byId("main"), warningList(page.warnings), tabPanel);
fill(byId("notices"), notices);
fill(byId("version"), page.version);
openTab(page.comparison ? "comparison" : page.question.view);
