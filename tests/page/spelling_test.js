// The page spells figures in JavaScript and the text report in C++. Here the two meet, on the same logs.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { browser, withPage } from "./browser.js";
import { htmlReport, nitLog, textReport } from "./product.js";

/**
 * Compares the cells of the two tables, for tags that are named `t` and a number.
 * @param {string[]} args
 * @param {(string | undefined)[]} columns The page's key for each column of the text table.
 * @param {number} rowCount
 */
function expectSameCells(args, columns, rowCount) {
  const lines = textReport("--top", "0", ...args).match(/^t\d+ {2}.*/gm) ?? [];
  assert.equal(lines.length, rowCount);
  return withPage(htmlReport("--top", "0", ...args), async (page) => {
    while ((await page.locator(".more").count()) > 0) await page.click(".more");
    const shown = await page
      .locator("#rows tr[data-name] td[data-column]")
      .evaluateAll((cells) =>
        cells.map((cell) => [`${cell.parentElement?.dataset.name} ${cell.dataset.column}`, cell.textContent]),
      );
    const cells = new Map(/** @type {[string, string][]} */ (shown));
    for (const line of lines) {
      const [name, ...texts] = line.split(/ {2,}/);
      columns.forEach((key, i) => key && assert.equal(cells.get(`${name} ${key}`), texts[i], line));
    }
  });
}

/** So that the log is one with frees. */
const FREE = "+\t1\tx\n-\t1\tx\n";

describe("the page and the terminal spell alike", () => {
  after(() => browser.close());

  test("sizes, counts and growth, at halves and where a unit ends", () => {
    const sizes = [
      1, 999, 1023, 1024, 1152, 1664, 10234, 10235, 10496, 102348, 102349, 102912, 1023487, 1023488,
    ];
    const all = [1, 2 ** 10, 2 ** 20].flatMap((unit) => sizes.map((size) => size * unit));
    const before = all.map((size, i) => `+\t${size}\tt${i}\n`);
    const within = all.map((size, i) => `${i % 2 ? "-" : "+"}\t${size}\tt${i}\n`);
    const counts = [1000, 99_999, 100_500].map((count, i) => `+\t1\tt10${i}\n`.repeat(count));
    const log = nitLog(["# 0\n", ...before, "# 10\n", ...within, ...counts, "# 20\n"].join(""));
    const columns = ["growth", "peak", undefined, "allocated", "count", "live"];
    return expectSameCells([log, "--from", "5ms"], columns, all.length + counts.length);
  });

  test("times and shares", () => {
    const agesNs = [
      4e13, 3.6e12, 3.599e12, 245e9, 99.95e9, 99.94e9, 1.125e9, 999.5e6, 10.25e6, 9995, 1125, 999, 1,
    ];
    const sizes = [1, 9, 10, 25, 125, 250, 994, 995, 1250, 1050, 2450, 2840, 1];
    const blocks = agesNs.map((ns, i) => `# ${((agesNs[0] - ns) / 1e6).toFixed(6)}\n+\t${sizes[i]}\tt${i}\n`);
    const log = nitLog(`# 0\n${FREE}${blocks.join("")}# ${agesNs[0] / 1e6}\n`);
    return expectSameCells([log, "--view", "leaks"], ["live", "share", "count", "age"], agesNs.length);
  });
});
