// What was run, what the report leaves out, and the light or dark theme.
import { page } from "./data.js";
import { el } from "./dom.js";
import { formatCountOf, formatDuration, shortened } from "./format.js";

export function runHeader() {
  const { question } = page;
  const command = page.command || "Memory report";
  document.title = `${shortened(command, 60)} · memlog`;
  const facts = [
    `${page.still_running ? "running for" : "ran"} ${page.duration_text}`,
    page.process_count > 1 && formatCountOf(page.process_count, "process", "processes"),
    page.allocator,
    question.is_window && `only ${formatDuration(question.from_ms)} to ${formatDuration(question.to_ms)}`,
    question.has_since && "only the newer blocks (--since)",
    question.tags.length > 0 && `only tags ${question.tags.join(", ")}`,
    question.processes.length > 0 && `only processes ${question.processes.join(", ")}`,
    question.threads.length > 0 && `only threads ${question.threads.join(", ")}`,
  ];
  return el(
    "div",
    { class: "run" },
    el("span", { class: "brand" }, "memlog"),
    el("h1", { title: command }, command),
    el(
      "ul",
      { class: "facts" },
      ...facts.map((fact) => Boolean(fact) && el("li", {}, fact)),
      page.ending !== "" && el("li", { class: "badge" }, page.ending),
      !page.complete && el("li", { class: "badge" }, "incomplete"),
    ),
    themeButton(),
  );
}

/** The theme follows the system's until the button is pressed. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const button = el("button", { class: "theme", click: () => use(root.dataset.theme !== "dark") });
  const use = (/** @type {boolean} */ isDark) => {
    root.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light theme" : "Dark theme";
  };
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);
  return button;
}
