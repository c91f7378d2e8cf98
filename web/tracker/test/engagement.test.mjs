// Time is what these tests measure, so they let it pass. The truth is bracketed
// by the test's own clock, before and after each step, which holds under any load.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as stay } from "node:timers/promises";
import { call, drain, openTab, skipAhead, stopFakingFocus, visit } from "./browser.mjs";
import { until } from "./server.mjs";

/** Runs a step, and returns the span of time in which it took effect. */
async function timed(step) {
  const from = performance.now();
  await step();
  return { from, to: performance.now() };
}

/** Holds a page view's reports to the sum of [start, end] periods, within 5% or half a second. */
async function assertEngaged(t, shop, view, ...periods) {
  const least = periods.reduce((sum, [start, end]) => sum + end.from - start.to, 0);
  const most = periods.reduce((sum, [start, end]) => sum + end.to - start.from, 0);
  const reports = (await shop.events("engagement")).filter((event) => event.pageview_id === view.pageview_id);
  const ms = reports.reduce((sum, event) => sum + event.engaged_ms, 0);
  const result = `${view.path}: reported ${ms} ms, truly ${Math.round(least)} to ${Math.round(most)} ms`;
  t.diagnostic(result);
  const tolerance = Math.max(500, least * 0.05);
  assert(ms >= least - tolerance && ms <= most + tolerance, result);
}

const hidden = (page, state) => until(async () => (await page.evaluate(() => document.hidden)) === state);

test("time goes to each page view, none while hidden, and the last page reports as its tab closes", async (t) => {
  const { shop, page } = await visit(t);
  await stopFakingFocus(page);
  const loaded = await timed(() => page.goto(`${shop.url}/first`));
  await stay(1000);
  const covered = await timed(() => openTab(page).then(() => hidden(page, true)));
  await stay(1500);
  const shown = await timed(() => page.bringToFront().then(() => hidden(page, false)));
  await stay(1000);
  const moved = await timed(() => page.evaluate(() => (history.pushState(null, "", "/last"), footfall.track("moved"))));
  await stay(1500);
  const closed = await timed(() => page.close());

  const [first, last] = await shop.events("pageview", 2);
  await until(async () => (await shop.events("engagement")).some((event) => event.path === "/last"));
  await assertEngaged(t, shop, first, [loaded, covered], [shown, moved]);
  await assertEngaged(t, shop, last, [moved, closed]);
});

test("a tab that loads in the background adds no time", async (t) => {
  const { shop, page } = await visit(t);
  const tab = await openTab(page, { background: true });
  await stopFakingFocus(tab);
  await page.bringToFront();
  await hidden(tab, true);
  await tab.goto(shop.url);
  await hidden(tab, true);
  await stay(500);
  await tab.reload();
  await drain(shop, tab);
  assert.equal((await shop.events("pageview")).length, 2);
  assert.deepEqual(await shop.events("engagement"), []);
});

test("time stops when input does, and goes on with the next", async (t) => {
  const { shop, page } = await visit(t, { attributes: `data-idle-seconds="1"` });
  await page.goto(shop.url);
  await stay(2500);
  await page.keyboard.press("a");
  await stay(2000);
  await call(page, "page");
  await drain(shop, page);
  await assertEngaged(t, shop, (await shop.events("pageview"))[0], [{ from: 0, to: 0 }, { from: 2000, to: 2000 }]);
});

test("time from before a long break stays in its session, and leaves another tab's new one alone", async (t) => {
  const { shop, page, context } = await visit(t);
  const other = await context.newPage();
  for (const tab of [other, page]) await tab.goto(shop.url);
  const before = await drain(shop, page);
  for (const tab of [other, page]) await skipAhead(tab, 120 * 60_000);
  await call(other, "track", "woke");
  const [woke] = await shop.events("woke", 1);
  await page.keyboard.press("a");
  const [report] = await shop.events("engagement", 1);
  await call(other, "track", "went_on");
  const [next] = await shop.events("went_on", 1);
  assert.notEqual(woke.session_id, before.session_id);
  assert.deepEqual([report.session_id, next.session_id], [before.session_id, woke.session_id]);
});

test("a long read reports each minute", async (t) => {
  const { shop, page } = await visit(t);
  await page.clock.install();
  await page.goto(shop.url);
  for (let i = 0; i < 5; i++) {
    await page.clock.runFor(30_000);
    await page.keyboard.press("a");
  }
  const reports = await shop.events("engagement", 2);
  for (const { engaged_ms } of reports) assert(Math.abs(engaged_ms - 60_000) < 3000, `${engaged_ms} ms`);
});
