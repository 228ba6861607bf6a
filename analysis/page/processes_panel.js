// Every process of the run, and a way into those that have views of their own.
import { page } from "./data.js";
import { el } from "./dom.js";
import {
  formatBytes,
  formatCount,
  formatCountOf,
  formatDuration,
  formatShortCount,
  qualified,
  shortened,
} from "./format.js";
import { goTo } from "./place.js";
import { Table } from "./table.js";
import { card, headline, note } from "./widgets.js";

/** @import { Process } from "./data.js" */

/**
 * A process that execs goes by its last program. Processes that run the same one are told apart by the
 * arguments that the others lack.
 * @param {number} pid
 */
export function processLabel(pid) {
  const programs = page.processes.filter((process) => process.pid === pid);
  const namespaces = new Set(programs.map((process) => process.pid_namespace)).size;
  const last = programs.at(-1);
  if (namespaces > 1 || !last) return `${pid}: in ${namespaces} namespaces, together`;
  return `${pid}: ${shortened(briefCommand(last), 48)} (${formatBytes(Math.max(...programs.map(({ peak_bytes }) => peak_bytes)))})`;
}

/** @type {Map<string, string[][]>} The arguments of each program's runs. */
const runsByProgram = new Map();

/** @param {Process} process */
function wordsOf({ command }) {
  return page.strings[command]
    .split(" ")
    .map((word) => (word.startsWith("-") ? word : word.replace(/^.*\/(?=.)/, "")));
}

/** @param {Process} process */
function briefCommand(process) {
  if (runsByProgram.size === 0) {
    for (const [program, ...words] of page.processes.map(wordsOf))
      runsByProgram.set(program, [...(runsByProgram.get(program) ?? []).slice(-20), words]);
  }
  const [program, ...words] = wordsOf(process);
  const runs = runsByProgram.get(program) ?? [];
  const telling = [...new Set(words)].filter((word) => runs.some((run) => !run.includes(word)));
  return [program, ...(telling.length > 0 && telling.length < words.length ? ["…", ...telling] : words)].join(
    " ",
  );
}

export function processesPanel() {
  const items = page.processes.map((process) => ({
    ...process,
    name: `${process.pid} ${page.strings[process.command]}`,
  }));
  const pidsWithViews = new Set(page.subjects.map(({ pid }) => pid));
  const drawName = (/** @type {(typeof items)[number]} */ process) => {
    const { pid, ended, ending } = process;
    const content = [
      el("small", {}, String(pid)),
      el("span", {}, briefCommand(process)),
      (ended === "exec" || ending !== "") && el("span", { class: "badge" }, ending || ended),
    ];
    if (!pidsWithViews.has(pid)) return el("span", { class: "row-name" }, ...content);
    return el(
      "button",
      { class: "row-name link", click: () => goTo({ process: String(pid), tab: "heap" }) },
      ...content,
    );
  };
  const { certainty } = page.subjects[0].heap;
  const table = new Table({ nameTitle: "Process", sortKey: "peak", drawName, batch: 25 });
  table.show({
    items,
    columns: [
      { key: "lifetime", title: "Lifetime", draw: lifetime },
      { key: "parent", title: "Parent", value: (process) => process.parent, format: String },
      { key: "start", title: "Started", value: (process) => process.start_ms, format: formatDuration },
      {
        key: "duration",
        title: "Ran for",
        value: (process) => process.end_ms - process.start_ms,
        format: formatDuration,
        draw: (process) => (process.end_is_known || page.still_running ? undefined : "unknown"),
      },
      {
        key: "peak",
        title: certainty.lacks_frees ? "Allocated" : "Heap peak",
        value: (process) => process.peak_bytes,
        format: qualified(formatBytes, certainty),
        bar: true,
      },
      {
        key: "count",
        title: "Allocations",
        value: (process) => process.allocations,
        format: qualified(formatShortCount, certainty),
      },
    ],
  });

  const ownViews = page.subjects.length - 1;
  const help = note(
    "A process that execs has a row for each program. ",
    items.length < page.program_count &&
      `The largest ${formatCount(items.length)} of ${formatCount(page.program_count)} rows are listed. `,
    ...(items.length < page.program_count || items.some(({ pid }) => !pidsWithViews.has(pid))
      ? [
          `Click one of the ${ownViews} largest to see it alone. For any other, add `,
          el("code", {}, "--process PID"),
          ".",
        ]
      : ["Click one to see it alone."]),
  );
  return el(
    "div",
    {},
    headline(
      page.complete ? "The run had " : "The log shows ",
      el("b", {}, formatCountOf(page.process_count, "process", "processes")),
      ".",
    ),
    card("rows", "Processes", [table.search], help, table.element),
  );
}

/** @param {Process} process */
function lifetime({ start_ms, end_ms }) {
  const percent = (/** @type {number} */ ms) => `${(100 * ms) / (page.duration_ms || 1)}%`;
  const style = `margin-left: ${percent(start_ms)}; width: ${percent(end_ms - start_ms)}`;
  return el("span", { class: "bar lifetime" }, el("span", { style }));
}
