// From a figure to its stacks, and keeping one's place, in Chromium and in Firefox. Playwright can't drive a
// distribution's Firefox, so these use Puppeteer for both.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

import { CHROMIUM_FLAGS, programPath } from "./programs.js";
import { htmlReport, lineWith, trace } from "./product.js";

/** @import { Browser, Page } from "puppeteer-core" */

const [WINDOW, HELPER, PHASES] = ["growth_in_window", "leak_behind_helper", "phases_at_marks"].map(
  (name) => `../scenarios/${name}`,
);
const pages = new Map([WINDOW, HELPER, PHASES].map((program) => [program, htmlReport(trace(program, ""))]));
const [small, large] = ["10", "15"].map((size) => trace("shop", size));
pages.set("shop", htmlReport(small));
pages.set("comparison", htmlReport(large, "--baseline", small, "--max-growth", "10%"));
pages.set("counts", htmlReport(trace("turns", "3000"), "--baseline", trace("turns", "1000")));

for (const name of /** @type {const} */ (["chrome", "firefox"])) {
  describe(`following figures in ${name}`, () => {
    /** @type {Browser} */
    let browser;
    /** @type {Page} */
    let page;
    /** @type {unknown[]} */
    const errors = [];
    before(async () => {
      const isChromium = name === "chrome";
      browser = await puppeteer.launch({
        browser: name,
        executablePath: isChromium
          ? programPath("chromium", "chromium-browser")
          : programPath("firefox-esr", "firefox"),
        args: isChromium ? ["--no-sandbox", ...CHROMIUM_FLAGS] : [],
        timeout: 120_000,
      });
      page = await browser.newPage();
      page.on("pageerror", (error) => errors.push(error));
    });
    after(async () => {
      await browser.close();
      assert.deepEqual(errors, []);
    });

    const open = async (/** @type {string} */ key, width = 1280) => {
      await page.goto("about:blank");
      await page.setViewport({ width, height: 1400 });
      await page.goto(pathToFileURL(pages.get(key) ?? "").href);
    };
    const textOf = (/** @type {string} */ selector) =>
      page.$eval(selector, (element) => element.textContent ?? "");
    const valueOf = (/** @type {string} */ selector) =>
      page.$eval(selector, (element) => Number(element.getAttribute("data-value")));
    const topRow = () => page.$eval("#rows tr[data-name]", (row) => row.getAttribute("data-name"));
    /** A hand is a few pixels off. */
    const dragBetweenMarks = async (/** @type {number} */ first, /** @type {number} */ second) => {
      const lines = await page.$$eval(".marks path", (paths) =>
        paths.map((path) => path.getBoundingClientRect().toJSON()),
      );
      await page.mouse.move(Math.round(lines[first].x + 5), Math.round(lines[first].bottom - 40));
      await page.mouse.down();
      await page.mouse.move(Math.round(lines[second].x + 6), Math.round(lines[first].bottom - 40), {
        steps: 3,
      });
      await page.mouse.up();
    };

    test("a window's stacks and flame graph are of its growth", async () => {
      await open(WINDOW);
      await dragBetweenMarks(0, 1);
      await page.locator("[data-name=new_buffer] .row-name").click();
      assert.ok((await textOf("#stacks .stack")).includes(lineWith(WINDOW, "void remember")));
      assert.equal(await valueOf("#stacks .stack"), 100 * 30_000);
      assert.equal(await valueOf(".flame .box"), 100 * 30_000);
      assert.doesNotMatch(await textOf(".flame"), /warm/);
    });

    test("a finding leads to its stack in one click", async () => {
      await open(HELPER);
      await page.locator("#findings .link").click();
      assert.ok((await textOf("#stacks .stack")).includes(lineWith(HELPER, "LEAK */")));
    });

    test("the leak comes before larger start-up data, from the tile that names it", async () => {
      await open(HELPER);
      await page.locator("#tab-leaks").click();
      await page.locator(".tile .link[title=new_entry]").click();
      assert.match(await textOf("#stacks .stack"), /growing.*handle_request/);
    });

    test("a window snaps to marks, is exact there, and outlasts a reload, a tab and Back", async () => {
      await open(PHASES);
      await dragBetweenMarks(1, 2);
      await page.locator("[data-name=load_b] .row-name").click();
      const expectPlace = async () => {
        await page.waitForSelector("#tab-heap[aria-selected=true]");
        assert.equal(await topRow(), "load_b");
        assert.equal(await valueOf("tfoot [data-column=growth]"), 2_000_000);
        assert.equal(await textOf("#window code"), "--from b --to c");
        assert.equal(await valueOf("#stacks .stack"), 2_000_000);
      };
      await expectPlace();
      await page.reload();
      await expectPlace();
      await page.locator("#tab-leaks").click();
      assert.match(await textOf(".picked"), /load_b/);
      await page.evaluate(() => history.back());
      await expectPlace();
    });

    test("a comparison says what broke, and leads to the stacks that changed", async () => {
      await open("comparison");
      assert.match(await textOf("#budgets"), /Budget broken.*--max-growth 10%/);
      assert.match(await textOf(".headline"), /^Heap: /);
      await page.locator("[data-name=orders] .row-name").click();
      assert.equal(await valueOf("#stacks .stack"), 200_000);
      assert.ok((await textOf("#stacks .stack")).includes(lineWith("shop", "the orders' stack")));
      await open("counts");
      assert.equal(await topRow(), "main");
    });

    test("a search of the flame graph sums its matches, and a spike has a scale", async () => {
      await open("shop");
      await page.locator("[data-figure=count] button").click();
      await page.type("#flame input", "render_rec");
      assert.equal(await valueOf(".tally b"), 400);
      assert.equal(await page.$eval(".flame .box", (box) => box.classList.contains("unmatched")), false);
      await page.locator("[data-name='orders/receipt'] .row-name").click();
      assert.match(await textOf(".timeline .spike"), /within a step/);
    });

    test("a badge leaves a narrow window's name its room", async () => {
      await open(HELPER, 500);
      const label = "[data-name=new_entry] .name-label > span";
      assert.ok(
        await page.$eval(label, (span) => span.clientWidth > 0 && span.scrollWidth <= span.clientWidth),
      );
    });
  });
}
