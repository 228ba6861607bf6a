// The HTML report in a real browser. withPage() checks in every test that the console is clean and that
// nothing is fetched.
import assert from "node:assert/strict";
import { statSync, truncateSync } from "node:fs";
import { after, describe, test } from "node:test";

import { browser, tableOf, timelinePoint, valueOf, valuesOf, withPage } from "./browser.js";
import { htmlReport, jsonReport, lineWith, nitLog, trace } from "./product.js";

/**
 * @import { Page } from "playwright-core"
 * @import { JsonReport } from "./product.js"
 */

const shopLog = trace("shop", "10", { MEMLOG_SPANS: "*", MEMLOG_CPU_HZ: "250" });
const shopPage = htmlReport(shopLog);
const shop = jsonReport(shopLog);

/** The page spells out a line break, where the JSON has a real one. */
const shownName = (/** @type {string} */ name) => name.replace("\n", "\\n");
const button = (/** @type {Page} */ page, /** @type {string} */ name) =>
  page.getByRole("button", { name, exact: true });
const topBox = (/** @type {Page} */ page) => page.locator(".flame .level:not(.callers) .box").first();

/**
 * @param {Page} page
 * @param {JsonReport} json
 */
async function expectFiguresOf(page, json) {
  const expected = json.rows.map((row) => ({
    name: shownName(row.name),
    figures: {
      peak: row.peak_bytes,
      "at-peak": row.bytes_at_peak,
      live: row.live_bytes,
      allocated: row.allocated_bytes,
      count: row.allocations,
      temporary: row.temporary,
    },
  }));
  assert.ok(expected.length > 0);
  assert.deepEqual(await tableOf(page), new Map(expected.map(({ name, figures }) => [name, figures])));
  const { peak_bytes, live_bytes, allocated_bytes, allocations } = json.total;
  assert.deepEqual((await valuesOf(page.locator(".figure"))).slice(0, 4), [
    peak_bytes,
    live_bytes,
    allocated_bytes,
    allocations,
  ]);
}

/**
 * Compares the selected window with what the command that the page suggests reports.
 * @param {Page} page
 * @param {string} log
 */
async function expectWindowAsSuggested(page, log) {
  const words = (await page.locator("#window code").innerText()).match(/'[^']*'|\S+/g) ?? [];
  const json = jsonReport(log, ...words.map((word) => word.replaceAll("'", "")));
  const table = await tableOf(page);
  assert.ok(json.rows.some((row) => row.growth_bytes !== 0));
  for (const row of json.rows) {
    const figures = table.get(shownName(row.name));
    // The JSON's growth keeps the block of the child that has ended, which the timeline doesn't.
    const growth =
      row.name === "child" ? (row.timeline.at(-1) ?? 0) - (figures?.start ?? 0) : row.growth_bytes;
    assert.deepEqual([figures?.growth, figures?.end], [growth, row.timeline.at(-1)], row.name);
    assert.ok(figures && figures.most <= row.peak_bytes);
  }
  const peak = await valueOf(page.locator("#window b"));
  const isLeast = (await page.locator("#window").innerText()).includes("or more");
  assert.ok(isLeast ? peak <= json.total.peak_bytes : peak === json.total.peak_bytes);
}

describe("the page", () => {
  after(() => browser.close());

  test("has the JSON's figures for the heap, mappings and pools", () =>
    withPage(shopPage, async (page) => {
      await expectFiguresOf(page, shop);
      assert.equal(await valueOf(page.locator("[data-figure=rss]")), shop.peak_rss_bytes);
      assert.equal(await page.locator("[data-name=orders] [data-column=live]").innerText(), "391 KiB");
      for (const view of ["mapped", "pools"]) {
        await page.click(`#tab-${view}`);
        await expectFiguresOf(page, jsonReport(shopLog, "--view", view));
      }
    }));

  test("points to mapped memory when it is larger than the heap", () =>
    withPage(shopPage, async (page) => {
      await button(page, "mapped memory").click();
      assert.equal(await valueOf(page.locator("[data-figure=peak]")), 1 << 23);
    }));

  test("opens at the view that was asked for", () =>
    withPage(htmlReport(shopLog, "--view", "leaks"), async (page) => {
      const table = await tableOf(page);
      assert.deepEqual([table.get("orders")?.live, table.get("orders")?.count], [400_000, 400]);
      assert.ok(!table.has("catalog"));
    }));

  test("gives the timeline's values under the pointer", () =>
    withPage(shopPage, async (page) => {
      await page.mouse.move(...(await timelinePoint(page, 0.5)));
      // Not at a mark, which has figures of its own.
      await page.locator(".timeline").focus();
      while (
        (await page.locator("#tooltip h3").innerText()).startsWith("Mark") ||
        (await page.locator("#tooltip h3").innerText()) === "0 ms"
      )
        await page.keyboard.press("ArrowRight");
      const [time, unit] = (await page.locator("#tooltip h3").innerText()).split(" ");
      const step = Math.round((Number(time) * (unit === "s" ? 1000 : 1)) / shop.interval_ms) - 1;
      const reading = (/** @type {string} */ name) => valueOf(page.locator(`#tooltip [data-name=${name}]`));
      assert.equal(await reading("Total"), shop.total.timeline[step]);
      const ms = (step + 1) * shop.interval_ms;
      const isUnread = shop.rss_unknown.some(({ from_ms, to_ms }) => from_ms < ms && ms <= to_ms);
      assert.equal(await reading("RSS"), isUnread ? NaN : shop.rss_timeline[step]);
      assert.equal(await reading("orders"), shop.rows.find((row) => row.name === "orders")?.timeline[step]);
    }));

  test("draws the peak, RSS, marks and pauses", () =>
    withPage(shopPage, async (page) => {
      const counts = [".peak circle", ".rss .line", ".marks path", ".pauses rect"].map((part) =>
        page.locator(part).count(),
      );
      assert.deepEqual(await Promise.all(counts), [1, 1, 5, 1]);
    }));

  test("shows what held and grew in a dragged window", () =>
    withPage(shopPage, async (page) => {
      await page.mouse.move(...(await timelinePoint(page, 0.1)));
      await page.mouse.down();
      await page.mouse.move(...(await timelinePoint(page, 0.6)), { steps: 3 });
      await page.mouse.up();
      await expectWindowAsSuggested(page, shopLog);
      assert.match(await page.locator("#window").innerText(), /every step of 10 ms/);
      await button(page, "Clear the window").click();
      await expectFiguresOf(page, shop);
    }));

  test("selects a window by keyboard, in a report that is itself a window", () =>
    withPage(htmlReport(shopLog, "--from", "30ms"), async (page) => {
      await page.locator(".timeline").focus();
      for (const key of ["Home", "Shift+PageDown", "Shift+PageDown", "Shift+ArrowRight"])
        await page.keyboard.press(key);
      await expectWindowAsSuggested(page, shopLog);
      assert.equal((await tableOf(page)).get("child")?.start, 0);
      await page.keyboard.press("Escape");
      assert.equal(await page.locator("#window code").count(), 0);
    }));

  test("sorts and searches its table", () =>
    withPage(shopPage, async (page) => {
      const counts = async () => [...(await tableOf(page)).values()].map((row) => row.count);
      const ascending = shop.rows.map((row) => row.allocations).sort((a, b) => a - b);
      const heading = page.locator("#rows [data-key='sort count']");
      await heading.click();
      assert.deepEqual(await counts(), [...ascending].reverse());
      await heading.click();
      assert.deepEqual(await counts(), ascending);
      await page.getByLabel("Search").fill("ORDERS");
      assert.deepEqual([...(await tableOf(page)).keys()].sort(), ["orders", "orders/receipt"]);
    }));

  test("isolates a tag and shows its stacks with file and line", () =>
    withPage(shopPage, async (page) => {
      await page.click("tr[data-name=orders] button");
      assert.equal(await page.locator(".bands path").count(), 1);
      assert.equal(await page.locator("#stacks .function").first().innerText(), "take_orders");
      assert.equal(
        await page.locator("#stacks .place").first().innerText(),
        `page/${lineWith("shop", "the orders' stack")}`,
      );
      assert.deepEqual(await valuesOf(page.locator("#stacks .stack")), [400_000]);
      assert.equal(await valueOf(topBox(page)), 400_000);
    }));

  test("has a flame graph for the peak, never freed, bytes and counts", () =>
    withPage(shopPage, async (page) => {
      const { peak_bytes, live_bytes, allocated_bytes, allocations } = shop.total;
      const totals = {
        "At peak": peak_bytes,
        "Never freed": live_bytes,
        Allocated: allocated_bytes,
        Allocations: allocations,
      };
      for (const [name, total] of Object.entries(totals)) {
        await page.locator("#flame").getByRole("button", { name }).click();
        assert.equal(await valueOf(topBox(page)), total);
      }
      await page.locator(".box", { hasText: "render_receipt" }).click();
      assert.deepEqual(
        [await topBox(page).innerText(), await valueOf(topBox(page))],
        ["render_receipt", 400],
      );
    }));

  test("has the JSON's size classes", () =>
    withPage(shopPage, async (page) => {
      const shown = await valuesOf(page.locator("#sizes [data-column=allocated]"));
      assert.deepEqual(shown.filter(Boolean), shop.sizes.map((size) => size.allocated_bytes).filter(Boolean));
    }));

  test("keeps names that look like markup as text", () =>
    withPage(shopPage, async (page) => {
      for (const name of [
        "</script><b>",
        "<!--<script>",
        "<img src=x onerror=alert(1)>",
        "bad\\xff\\nbyte",
      ]) {
        await page.locator("#rows").getByRole("button", { name, exact: true }).click();
        assert.equal(await page.locator("#flame h2").innerText(), `Flame graph of ${name}`);
        await page.locator(".window .overlay").hover();
        assert.ok((await page.locator("#tooltip").textContent())?.includes(name));
      }
      assert.deepEqual([await page.locator("script").count(), await page.locator("img").count()], [2, 0]);
    }));

  test("can be used by keyboard alone", () =>
    withPage(shopPage, async (page) => {
      const tabTo = async (/** @type {string} */ selector) => {
        for (let presses = 0; presses < 80; presses++) {
          await page.keyboard.press("Tab");
          if ((await page.locator(`${selector}:focus`).count()) > 0) return;
        }
        assert.fail(`Tab never reaches ${selector}`);
      };
      await tabTo("#tab-heap");
      await page.keyboard.press("ArrowRight");
      assert.equal(await page.locator("[aria-selected=true]:focus").getAttribute("id"), "tab-mapped");
      await page.keyboard.press("ArrowLeft");
      await tabTo("tr[data-name=catalog] button");
      await page.keyboard.press("Enter");
      assert.equal(await page.locator(".picked button:focus").innerText(), "catalog");
      await tabTo(".flame");
      for (let level = 0; level < 10; level++) await page.keyboard.press("ArrowDown");
      await page.keyboard.press("Enter");
      assert.equal(await topBox(page).innerText(), "load_catalog");
    }));

  test("shows one process alone", () =>
    withPage(shopPage, async (page) => {
      const child = String(shop.processes[1].pid);
      await page.getByLabel("Process", { exact: true }).selectOption(child);
      await expectFiguresOf(page, jsonReport(shopLog, "--process", child));
      assert.equal((await tableOf(page)).get("child")?.peak, 7777);
    }));

  test("lists hundreds of processes, and gives the largest their own views", () =>
    withPage(htmlReport(trace("many_processes", "300")), async (page) => {
      assert.ok((await page.locator("option").count()) < 40);
      await page.click("#tab-processes");
      assert.match(await page.locator(".headline").innerText(), /301 processes/);
      await page.locator("#rows tbody button").first().click();
      assert.equal(await valueOf(page.locator("[data-figure=peak]")), 300_000);
    }));

  test("has the JSON's spans", () =>
    withPage(shopPage, async (page) => {
      await page.click("#tab-spans");
      const row = jsonReport(shopLog, "--view", "spans").rows.find(({ name }) => name.endsWith("orders"));
      const { calls, total_ms, self_ms, allocations } = (await tableOf(page)).get("orders") ?? {};
      assert.deepEqual([calls, total_ms, self_ms, allocations], [40, row?.total_ms, row?.self_ms, 800]);
      assert.ok((await tableOf(page)).has("receipt"));
      await button(page, "orders").click();
      assert.ok(!(await tableOf(page)).has("receipt"));
    }));

  test("has the JSON's CPU samples", () =>
    withPage(shopPage, async (page) => {
      await page.click("#tab-cpu");
      const { rows } = jsonReport(shopLog, "--view", "cpu", "--by", "function");
      const row = rows.find(({ name }) => name === "compute");
      const shown = (await tableOf(page)).get("compute");
      assert.ok(row);
      assert.deepEqual([shown?.running, shown?.waiting], [row.running, row.waiting]);
      assert.equal(
        await valueOf(topBox(page)),
        rows.reduce((sum, { running }) => sum + running, 0),
      );
    }));

  test("compares with a baseline", () =>
    withPage(htmlReport(trace("shop", "15"), "--baseline", shopLog), async (page) => {
      const { before, after, change } = (await tableOf(page)).get("orders") ?? {};
      assert.deepEqual([before, after, change], [400_000, 600_000, 200_000]);
      assert.equal(await page.locator("[data-name=orders] [data-column=ratio]").innerText(), "+50%");
    }));

  test("labels sampled figures as estimates, with their error", () =>
    withPage(htmlReport(trace("shop", "10", { MEMLOG_SAMPLE: "16k" })), async (page) => {
      assert.match(await page.locator("[data-figure=peak]").innerText(), /^~/);
      assert.match(
        await page.locator("[data-name=orders] [data-column=allocated]").innerText(),
        /^~.*±[\d.]+%$/,
      );
      await page.click("#tab-mapped");
      assert.equal(await page.locator("[data-figure=peak]").innerText(), "8.00 MiB");
    }));

  test("shows the warnings of a log that was cut short", () => {
    const log = trace("many_stacks", "8");
    truncateSync(log, Math.floor(statSync(log).size / 2));
    const { warnings } = jsonReport(log);
    assert.ok(warnings.length > 0);
    return withPage(htmlReport(log), async (page) => {
      assert.deepEqual(await page.locator("main > .warnings li").allInnerTexts(), warnings);
      assert.equal(await page.locator("header .badge").last().innerText(), "incomplete");
    });
  });

  test("draws a short run along its events, and a log without stacks by its tags", () => {
    const log = nitLog("# 0.0\n+\t100\tArray\n+\t20\tString\n+\t300\tArray\n-\t100\tArray\n");
    return withPage(htmlReport(log), async (page) => {
      await page.locator(".timeline").focus();
      const totals = [];
      for (let event = 0; event < 4; event++) {
        await page.keyboard.press("ArrowRight");
        totals.push(await valueOf(page.locator("#tooltip [data-name=Total]")));
      }
      assert.deepEqual(totals, [100, 120, 420, 320]);
      assert.deepEqual(await valuesOf(page.locator(".flame .box")), [420, 400, 20]);
      await button(page, "Time").click();
      await expectFiguresOf(page, jsonReport(log));
    });
  });

  test("opens with nothing to show", () =>
    withPage(htmlReport(shopLog, "--tag", "no such tag"), async (page) => {
      assert.match(await page.locator(".headline").innerText(), /within the filters/);
      for (const tab of await page.getByRole("tab").all()) await tab.click();
    }));

  test("stays small with 32,768 deep stacks, and keeps their sums", () => {
    const path = htmlReport(trace("many_stacks", "15", { MEMLOG_FOLD: "0" }));
    assert.ok(statSync(path).size < 2_000_000);
    return withPage(path, async (page) => {
      await page.locator("#flame").getByRole("button", { name: "Allocations" }).click();
      const halves = (await valuesOf(page.locator(".box", { hasText: "left" }))).slice(0, 3);
      assert.deepEqual(halves, [16384, 8192, 8192]);
    });
  });

  test("follows the system's theme until told otherwise", () =>
    withPage(
      shopPage,
      async (page) => {
        const redOfGround = () =>
          page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)));
        assert.ok((await redOfGround()) < 50);
        await button(page, "Light theme").click();
        assert.ok((await redOfGround()) > 200);
      },
      { colorScheme: "dark" },
    ));

  test("fits a phone in every tab", () =>
    withPage(
      shopPage,
      async (page) => {
        for (const tab of await page.getByRole("tab").all()) {
          await tab.click();
          assert.ok(
            (await page.evaluate(() => document.documentElement.scrollWidth)) <= 360,
            await tab.innerText(),
          );
        }
      },
      { viewport: { width: 360, height: 740 } },
    ));

  test("carries D3's licence notices", () =>
    withPage(shopPage, async (page) => {
      assert.match(
        (await page.locator("#notices").textContent()) ?? "",
        /Mike Bostock[^]*Redistribution and use/,
      );
    }));
});
