// One Chromium for all the tests, and ways to read a page's numbers.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

import { CHROMIUM_FLAGS, programPath } from "./programs.js";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

export const browser = await chromium.launch({
  executablePath: programPath("chromium", "chromium-browser"),
  args: CHROMIUM_FLAGS,
});

const tab = await browser.newPage();
/** @type {string[]} */
let noises = [];
tab.on("console", (message) => noises.push(`console: ${message.text()}`));
tab.on("pageerror", (error) => noises.push(`error: ${error.stack}`));
tab.on("request", (request) => noises.push(`request: ${request.url()}`));

/**
 * Fails if the page logs anything, throws, or asks for any file but its own, whatever `check` does with it.
 * @param {string} path
 * @param {(page: Page) => Promise<void>} check
 * @param {Pick<BrowserContextOptions, "colorScheme" | "viewport">} options
 */
export async function withPage(path, check, options = {}) {
  const url = pathToFileURL(path).href;
  await tab.goto("about:blank");
  await tab.setViewportSize(options.viewport ?? { width: 1280, height: 1100 });
  await tab.emulateMedia({ colorScheme: options.colorScheme ?? "light" });
  noises = [];
  await tab.goto(url);
  try {
    await check(tab);
  } finally {
    assert.deepEqual(noises, [`request: ${url}`]);
  }
}

/**
 * The exact figures of the table's rows, in the order shown.
 * @param {Page} page
 * @returns {Promise<Map<string, Record<string, number>>>}
 */
export async function tableOf(page) {
  const entries = await page.locator("#rows tr[data-name]").evaluateAll((rows) =>
    rows.map((row) => {
      const cells = [...row.querySelectorAll("td[data-column]")];
      const figures = cells.map((cell) => [
        cell.getAttribute("data-column"),
        Number(cell.getAttribute("data-value")),
      ]);
      return { name: row.getAttribute("data-name") ?? "", figures: Object.fromEntries(figures) };
    }),
  );
  return new Map(entries.map(({ name, figures }) => [name, figures]));
}

/** @param {Locator} locator */
export async function valueOf(locator) {
  return Number(await locator.getAttribute("data-value"));
}

/** @param {Locator} locator */
export function valuesOf(locator) {
  return locator.evaluateAll((elements) =>
    elements.map((element) => Number(element.getAttribute("data-value"))),
  );
}

/**
 * A point of the timeline's plot.
 * @param {Page} page
 * @param {number} fraction How far along it is.
 * @returns {Promise<[number, number]>}
 */
export async function timelinePoint(page, fraction) {
  const box = await page.locator(".window .overlay").boundingBox();
  assert.ok(box);
  return [box.x + fraction * box.width, box.y + box.height / 2];
}
