// The page must not state the unknown as known.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { browser, tableOf, timelinePoint, withPage } from "./browser.js";
import { htmlReport, nitLog, trace } from "./product.js";

/** @import { Page } from "playwright-core" */

const textOf = (/** @type {Page} */ page, selector = "body") => page.locator(selector).innerText();

describe("what the page doesn't know", () => {
  after(() => browser.close());

  for (const [name, settings, word] of /** @type {[string, Record<string, string>, RegExp][]} */ ([
    ["of which nothing was sampled", { MEMLOG_SAMPLE: "1G" }, /none sampled/],
    ["that was paused throughout", { MEMLOG_PAUSED: "1" }, /none recorded/],
  ])) {
    test(`a run ${name} is not called empty`, async () => {
      const log = trace("many_stacks", "1", settings);
      for (const view of ["heap", "leaks"]) {
        await withPage(htmlReport(log, "--view", view), async (page) => {
          for (const part of [".headline", "[data-figure=live]", `#tab-${view}`])
            assert.match(await textOf(page, part), word);
          assert.doesNotMatch(await textOf(page), /held nothing|\b0 B/);
        });
      }
    });
  }

  test("a run with a pause has only a recorded peak", () =>
    withPage(htmlReport(trace("shop", "10")), async (page) => {
      assert.match(await textOf(page, ".headline"), /^What was recorded of the heap peaked/);
      assert.match(await textOf(page, "[role=tabpanel] .warnings"), /paused/);
    }));

  test("a Nit log without frees has bytes allocated, and no peak or leaks", async () => {
    const log = nitLog("# 0\n+\t100\tArray\n+\t20\tString\n");
    await withPage(htmlReport(log), async (page) => {
      assert.match(await textOf(page, "#timeline h2"), /allocated so far/);
      assert.deepEqual((await tableOf(page)).get("Array"), { allocated: 100, count: 1 });
      assert.doesNotMatch(await textOf(page), /peak|leak|never freed/i);
    });
    await withPage(htmlReport(log, "--view", "leaks"), async (page) => {
      assert.match(await textOf(page, ".headline"), /leaks are unknown/);
      assert.equal(await page.locator("#rows").count(), 0);
    });
  });

  test("a row that sampling missed is not gone", () => {
    const flags = ["--baseline", trace("many_stacks", "1")];
    return withPage(
      htmlReport(trace("many_stacks", "1", { MEMLOG_SAMPLE: "1G" }), ...flags),
      async (page) => {
        assert.match(await textOf(page, ".headline"), /within the sampling error/);
        assert.equal((await tableOf(page)).size, 0);
        assert.doesNotMatch(await textOf(page), /gone|fallen/);
      },
    );
  });

  test("RSS that was not read is a gap", () =>
    withPage(htmlReport(trace("idle", "400")), async (page) => {
      await page.mouse.move(...(await timelinePoint(page, 0.5)));
      assert.match(await textOf(page, "#tooltip [data-name=RSS]"), /not read/);
      assert.ok(((await page.locator(".rss .line").getAttribute("d")) ?? "").split("M").length > 2);
    }));

  test("RSS is drawn where there are no rows", () =>
    withPage(htmlReport(trace("idle", "1"), "--tag", "no such tag"), async (page) => {
      assert.equal(await textOf(page, "#timeline h2"), "Resident memory");
      assert.equal(await page.locator(".rss .line").count(), 1);
    }));

  test("folded stacks say so, and the page says once what that means", async () => {
    await withPage(htmlReport(trace("many_stacks", "4", { MEMLOG_FOLD: "1" })), async (page) => {
      await page.click("tr[data-name=tail] button");
      assert.equal(await textOf(page, "#stacks .stack:first-child .badge"), "folded");
      assert.ok((await page.locator("#stacks .function").allInnerTexts()).includes("tail folded"));
      assert.ok((await page.locator(".flame .box").allInnerTexts()).includes("↻ tail"));
      assert.equal((await textOf(page)).split("MEMLOG_FOLD=0").length, 2);
    });
    await withPage(htmlReport(trace("many_stacks", "4", { MEMLOG_FOLD: "0" })), async (page) => {
      await page.click("tr[data-name=tail] button");
      assert.doesNotMatch(await textOf(page), /folded|↻/);
    });
  });
});
