// What the report points out unasked, and what became of its budgets.
import { page } from "./data.js";
import { el } from "./dom.js";
import { goTo } from "./place.js";

/** @import { Finding, Subject } from "./data.js" */

const TITLES = {
  growing: "Growing",
  unreachable: "Lost",
  retained: "Held",
  fragmentation: "Resident",
  churn: "Churn",
};

/** @param {Finding} finding */
function follow({ view, row, from_ms, to_ms }) {
  const axis = from_ms === undefined ? undefined : "time";
  goTo({
    tab: view,
    row: row || undefined,
    measure: undefined,
    axis,
    from: from_ms?.toString(),
    to: to_ms?.toString(),
  });
  document.querySelector(".picked")?.scrollIntoView({ block: "center" });
}

/** @param {Subject} run */
export function findingList(run) {
  if (page.findings.length === 0) return undefined;
  const items = page.findings.map((finding) =>
    el(
      "li",
      { "data-kind": finding.kind },
      el("span", { class: "badge" }, TITLES[finding.kind]),
      el(
        "p",
        {},
        finding.text,
        " ",
        finding.view in run
          ? el("button", { class: "link", title: finding.command, click: () => follow(finding) }, "Show")
          : el("code", {}, finding.command),
      ),
    ),
  );
  return el("ul", { class: "findings", id: "findings", "aria-label": "Findings" }, ...items);
}

export function budgetList() {
  if (page.budgets.length === 0) return undefined;
  const items = page.budgets.map(({ budget, outcome, text }) =>
    el(
      "li",
      { "data-outcome": outcome },
      el("span", { class: outcome === "kept" ? "badge calm" : "badge" }, `Budget ${outcome}`),
      el("p", {}, el("code", {}, budget), ` ${text}`),
    ),
  );
  return el("ul", { class: "findings", id: "budgets", "aria-label": "Budgets" }, ...items);
}
