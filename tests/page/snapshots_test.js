// The three answers that snapshots give, against what tests/programs/page/depot.c is known to do.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { browser, tableOf, valueOf, valuesOf, withPage } from "./browser.js";
import { htmlReport, trace } from "./product.js";

/** @import { Page } from "playwright-core" */

const textOf = (/** @type {Page} */ page, selector = "body") => page.locator(selector).innerText();
const MARKUP = "<img src=x></script>";
const log = trace("depot", MARKUP, { MEMLOG_SNAPSHOT: "exit" });
const report = htmlReport(log);

describe("snapshots on the page", () => {
  after(() => browser.close());

  test("the timeline shows them, and the heap points to the resident tab", () =>
    withPage(report, async (page) => {
      assert.equal(await page.locator(".timeline .snapshots path").count(), 3);
      assert.match(await textOf(page, "#findings"), /RSS is 4\d\.\d MiB.*audit pins/);
      await page.click("[data-kind=fragmentation] .link");
      assert.equal(await page.getAttribute("#tab-resident", "aria-selected"), "true");
    }));

  test("leaks lead with what is lost, and list the cycles", () =>
    withPage(report, async (page) => {
      await page.click("#tab-leaks");
      assert.equal(await valueOf(page.locator("[data-figure=unreachable]")), 40 * (16 + 300) + 20 * 128);
      const rows = await tableOf(page);
      assert.deepEqual([...rows.keys()].slice(0, 3).sort(), ["lose_pair", "lose_request", "make_payload"]);
      assert.equal(rows.get("lose_request")?.direct, 40 * 16);
      assert.equal(rows.get("make_payload")?.direct, 0);
      assert.equal(rows.get("make_value")?.unreachable, 0);
      assert.deepEqual(await valuesOf(page.locator("#cycles .stack")), [20 * 128]);
      assert.match(await textOf(page, "#cycles"), /20 cycles[^]*depot\.c:\d+/);
      await page.click("[data-name=make_payload] .row-name");
      assert.deepEqual(await valuesOf(page.locator("#stacks .stack")), [40 * 300]);
    }));

  test("holders fold and unfold, and say which grew", () =>
    withPage(report, async (page) => {
      await page.click("#tab-holders");
      assert.equal((await tableOf(page)).get("cache")?.retained, 500 * 2016);
      assert.equal((await tableOf(page)).get("make_value")?.retained, 500 * 2000);
      await page.click("#rows [data-name=cache] .row-name");
      assert.ok(!(await tableOf(page)).has("make_value"));
      await page.fill("#rows input", "make_val");
      assert.deepEqual([...(await tableOf(page)).keys()], ["cache", "remember", "make_value"]);
      assert.equal(await valueOf(page.locator("#growth [data-name=cache] [data-column=growth]")), 400 * 2016);
      assert.ok((await textOf(page, "#growth")).includes(MARKUP));
    }));

  test("the parts add up to RSS, and the row that pins comes first", () =>
    withPage(report, async (page) => {
      await page.click("#tab-resident");
      const parts = await valuesOf(page.locator("[data-part]"));
      assert.equal(
        parts.reduce((sum, bytes) => sum + bytes),
        await valueOf(page.locator("[data-figure=rss]")),
      );
      const [[name, figures]] = await tableOf(page);
      assert.equal(name, "audit");
      assert.ok(Math.abs(figures.pinned - 5000 * (4096 - 16)) < 100_000);
      assert.match(await textOf(page, "#advice"), /audit pins[^]*malloc_trim/);
    }));

  test("a narrow window needs no scrolling sideways", () =>
    withPage(
      report,
      async (page) => {
        for (const tab of ["leaks", "holders", "resident"]) {
          await page.click(`#tab-${tab}`);
          assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 500, tab);
        }
      },
      { viewport: { width: 500, height: 900 } },
    ));

  test("under sampling, nothing is called lost, held or pinned", () =>
    withPage(htmlReport(trace("depot", "before", { MEMLOG_SAMPLE: "4K" })), async (page) => {
      await page.click("#tab-leaks");
      assert.equal(await page.locator("[data-figure=unreachable]").count(), 0);
      await page.click("#tab-holders");
      assert.match(await textOf(page, ".headline"), /unknown/);
      assert.match(await textOf(page, ".snapshot-note"), /sampl/);
      await page.click("#tab-resident");
      assert.match(await textOf(page, "[data-part=pinned]"), /unknown/);
    }));

  test("without one, a view that needs it has a tab only if it is asked for", async () => {
    const plain = trace("many_stacks", "1");
    await withPage(htmlReport(plain), async (page) => {
      assert.equal(await page.locator("#tab-holders, #tab-resident").count(), 0);
    });
    await withPage(htmlReport(plain, "--view", "resident"), async (page) => {
      assert.match(await textOf(page, "[role=tabpanel]"), /unknown[^]*snapshot/i);
    });
  });
});
