// Starts the page, and shows the chosen tab for the chosen process.
import notices from "notices.txt";

import { comparisonPanel } from "./comparison_panel.js";
import { page } from "./data.js";
import { byId, el, fill, refill } from "./dom.js";
import { budgetList, findingList } from "./findings.js";
import { formatCount } from "./format.js";
import { runHeader } from "./header.js";
import { goTo, place, showPlaces } from "./place.js";
import { processesPanel, processLabel } from "./processes_panel.js";
import { hideTooltip } from "./tooltip.js";
import { viewTabs } from "./views.js";
import { warningList } from "./widgets.js";

/**
 * @import { Subject } from "./data.js"
 * @import { Tab } from "./views.js"
 */

const tabList = el("div", { role: "tablist", "aria-label": "Views" });
const tabPanel = el("div", { role: "tabpanel" });
const processMenu = el("select", {
  "aria-label": "Process",
  change: () => goTo({ process: processMenu.selectedIndex > 0 ? processMenu.value : undefined }),
});

/** @param {Subject} subject */
function tabsOf(subject) {
  const comparison = subject.pid === undefined && page.comparison;
  const tabs = viewTabs(subject);
  if (comparison)
    tabs.push({ key: "comparison", title: "Comparison", build: () => comparisonPanel(comparison) });
  if (page.process_count > 1)
    tabs.push({
      key: "processes",
      title: "Processes",
      detail: formatCount(page.process_count),
      build: processesPanel,
    });
  return tabs;
}

/**
 * @param {Tab[]} tabs
 * @param {Tab} open
 */
function tabButtons(tabs, open) {
  return tabs.map((tab, index) => {
    const keydown = (/** @type {KeyboardEvent} */ event) => {
      const places = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 };
      const next = new Map(Object.entries(places)).get(event.key);
      if (next === undefined || event.altKey) return;
      event.preventDefault();
      const { key } = tabs.at(next) ?? tab;
      goTo({ tab: key });
      byId(`tab-${key}`).focus();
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
      { ...attributes, keydown, click: () => goTo({ tab: tab.key }) },
      tab.title,
      tab.detail && el("small", {}, tab.detail),
    );
  });
}

/** A tab that the process lacks falls back to the heap, which every process has. */
function showPlace() {
  const { process, tab: key = page.comparison ? "comparison" : page.question.view } = place();
  processMenu.selectedIndex = Math.max(
    0,
    page.subjects.findIndex(({ pid }) => String(pid) === process),
  );
  const subject = page.subjects[processMenu.selectedIndex];
  const tabs = tabsOf(subject);
  const open = tabs.find((tab) => tab.key === key) ?? tabs[0];
  const hadFocus = tabPanel.contains(document.activeElement);
  refill(tabList, ...tabButtons(tabs, open));
  if (hadFocus) byId(`tab-${open.key}`).focus({ preventScroll: true });

  hideTooltip();
  const panel = open.build();
  const leads = subject.pid === undefined && open.key === "heap";
  tabPanel.setAttribute("aria-labelledby", `tab-${open.key}`);
  fill(tabPanel, leads && findingList(subject), panel instanceof Element ? panel : panel.element);
  if (!(panel instanceof Element)) panel.draw();
}

fill(
  processMenu,
  ...page.subjects.map(({ pid }) =>
    el("option", { value: pid ?? "all" }, pid === undefined ? "All processes" : processLabel(pid)),
  ),
);
fill(byId("header"), runHeader(), el("nav", {}, tabList, page.subjects.length > 1 && processMenu));
fill(byId("main"), budgetList(), warningList(page.warnings), tabPanel);
fill(byId("notices"), notices);
fill(byId("version"), page.version);
showPlaces(showPlace);
