// Runs memlog as a user does, in a folder of its own.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * The parts of the JSON report that the page is checked against.
 * @typedef {{name: string, timeline: number[]} & Record<Figure, number>} JsonRow
 * @typedef {"peak_bytes" | "bytes_at_peak" | "live_bytes" | "live_blocks" | "allocated_bytes" | "allocations"
 *   | "temporary" | "growth_bytes" | "calls" | "total_ms" | "self_ms" | "running" | "waiting"} Figure
 * @typedef {{total: JsonRow, rows: JsonRow[], interval_ms: number, peak_rss_bytes: number,
 *   rss_timeline: number[], warnings: string[], processes: {pid: number, peak_bytes: number}[],
 *   rss_unknown: {from_ms: number, to_ms: number}[],
 *   sizes: {allocations: number, allocated_bytes: number}[]}} JsonReport
 */

const sourceFolder = fileURLToPath(new URL("../..", import.meta.url));
// No test may reach the machine's debuginfod servers.
delete process.env.DEBUGINFOD_URLS;

const buildFolder = process.env.MEMLOG_BUILD_DIR ?? join(sourceFolder, "build");
export const scratch = mkdtempSync(join(tmpdir(), "memlog-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

let filesMade = 0;
/** @type {Set<string>} */
const compiled = new Set();

/** @param {string} program */
export function sourceOf(program) {
  return join(sourceFolder, "tests/programs/page", `${program}.c`);
}

/**
 * `file:N`, for the first line of the program that has the text.
 * @param {string} program
 * @param {string} text
 */
export function lineWith(program, text) {
  const lines = readFileSync(sourceOf(program), "utf8").split("\n");
  return `${basename(program)}.c:${lines.findIndex((line) => line.includes(text)) + 1}`;
}

/**
 * @param {string} program
 * @param {string} argument
 * @param {Record<string, string>} settings
 * @returns {string} The log.
 */
export function trace(program, argument, settings = {}) {
  const executable = join(scratch, basename(program));
  if (!compiled.has(program)) {
    const flags = ["-g", "-O0", "-fno-builtin", `-I${join(sourceFolder, "src/include")}`];
    execFileSync("cc", [...flags, sourceOf(program), "-o", executable]);
    compiled.add(program);
  }
  const log = join(scratch, `${filesMade++}.log`);
  const env = { LD_PRELOAD: join(buildFolder, "libmemlog.so"), MEMLOG_FILE: log, ...settings };
  execFileSync(executable, [argument], { env });
  return log;
}

/**
 * @param {string} text
 * @returns {string} The log.
 */
export function nitLog(text) {
  const log = join(scratch, `${filesMade++}.nit`);
  writeFileSync(log, text);
  return log;
}

/** @param {string[]} args */
export function textReport(...args) {
  return report(args);
}

/** @param {string[]} args */
function report(args) {
  return execFileSync(join(buildFolder, "memlog-report"), args, {
    encoding: "utf8",
    env: { ...process.env, COLUMNS: "160" },
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
}

/**
 * @param {string[]} args
 * @returns {JsonReport}
 */
export function jsonReport(...args) {
  return JSON.parse(report(["--format", "json", "--top", "0", ...args]));
}

/**
 * @param {string[]} args
 * @returns {string} The page's path.
 */
export function htmlReport(...args) {
  const path = join(scratch, `${filesMade++}.html`);
  try {
    report(["-o", path, ...args]);
  } catch (error) {
    // A broken budget leaves a page too.
    if (/** @type {{status?: number}} */ (error).status !== 1) throw error;
  }
  return path;
}
