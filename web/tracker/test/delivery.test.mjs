import assert from "node:assert/strict";
import { test } from "node:test";
import { call, drain, queued, skipAhead, visit } from "./browser.mjs";
import { kill, restart, until } from "./server.mjs";

const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
const numbers = (events) => events.map((event) => event.props.n).toSorted((a, b) => a - b);
const fixed = ({ events }) => events.map(({ id, time }) => [id, time]);

function trackEach(page, list, text = "") {
  return page.evaluate(([ns, filler]) => ns.forEach((n) => footfall.track("item", { n, filler })), [list, text]);
}

/** Opens a page that has sent all it had, and takes it offline. */
async function offlineVisit(t) {
  const opened = await visit(t, { proxied: true });
  await opened.page.goto(opened.shop.url);
  await drain(opened.shop, opened.page);
  await opened.context.setOffline(true);
  return opened;
}

test("events made offline in two tabs arrive once, though one tab has closed", async (t) => {
  const { shop, page, context } = await visit(t);
  const other = await context.newPage();
  for (const tab of [page, other]) await tab.goto(shop.url);
  await drain(shop, page);
  await context.setOffline(true);
  await Promise.all([trackEach(page, range(0, 50)), trackEach(other, range(50, 100))]);
  await until(async () => (await queued(page)).length >= 100);
  assert.deepEqual(await shop.events("item"), []);
  await other.close();
  await context.setOffline(false);
  await drain(shop, page);
  assert.deepEqual(numbers(await shop.events("item")), range(0, 100));
});

test("the queue outlives a killed server and a reload", async (t) => {
  const { shop, page } = await visit(t, { proxied: true });
  await page.goto(shop.url);
  await drain(shop, page);
  await kill();
  try {
    await trackEach(page, range(0, 5));
    await until(() => shop.beacons.at(-1).events.some((event) => event.type === "item"));
    await page.reload();
  } finally {
    await restart();
  }
  await page.reload();
  await drain(shop, page);
  assert.deepEqual((await shop.events("item")).map((event) => event.props.n), range(0, 5));
});

test("a retry waits for Retry-After, then backs off, with the same events and a new sent_at", async (t) => {
  const { shop, page } = await visit(t, { proxied: true });
  shop.refusals.push([503, { "Retry-After": "2" }], [502]);
  await page.goto(shop.url);
  await shop.events("pageview", 1);
  const [first, second, third] = shop.beacons;
  assert.deepEqual(fixed(third), fixed(first));
  assert(second.sent_at - first.sent_at >= 2000, "Retry-After was not kept");
  assert(third.sent_at - second.sent_at >= 2000, "the wait did not double");
});

test("the queue keeps the newest 500 events", async (t) => {
  const { shop, page, context } = await offlineVisit(t);
  await trackEach(page, range(0, 600));
  assert.equal((await queued(page)).length, 500);
  await context.setOffline(false);
  assert.deepEqual(numbers(await shop.events("item", 500)), range(100, 600));
});

test("the queue keeps at most 400 KB, and sends events larger than a beacon", async (t) => {
  const { shop, page, context } = await offlineVisit(t);
  await trackEach(page, range(0, 10), "x".repeat(62_000));
  assert.equal((await queued(page)).length, 6);
  await context.setOffline(false);
  assert.deepEqual(numbers(await shop.events("item", 6)), range(4, 10));
});

test("events over seven days old and damaged entries are dropped, and a newer format is left alone", async (t) => {
  const { shop, page, context } = await offlineVisit(t);
  await trackEach(page, [1]);
  await skipAhead(page, 86_400_000);
  await trackEach(page, [2]);
  await skipAhead(page, 6.5 * 86_400_000);
  const [key] = await queued(page);
  await page.evaluate((like) => Object.assign(localStorage, { [`${like}x`]: "{cut", "footfall.2.visitor": "new" }), key);
  await context.setOffline(false);
  await drain(shop, page);
  assert.deepEqual(numbers(await shop.events("item")), [2]);
  assert.equal(await page.evaluate(() => localStorage["footfall.2.visitor"]), "new");
});

test("leaving sends what fits in 64 KB, time on page first, and the next visit sends the rest", async (t) => {
  const { shop, page } = await visit(t, { proxied: true });
  await page.goto(shop.url);
  await drain(shop, page);
  shop.refusals.push([503, { "Retry-After": "300" }]);
  await trackEach(page, range(0, 60), "€".repeat(600)); // Three bytes a character.
  await until(() => !shop.refusals.length);
  await page.goto("about:blank");
  await shop.events("engagement", 1);
  const { bytes } = shop.beacons.at(-1);
  assert(bytes > 20_000 && bytes <= 65_536, `${bytes} bytes`);
  assert((await shop.events("item", 1)).length < 60);

  await page.goto(shop.url);
  await drain(shop, page);
  assert.deepEqual(numbers(await shop.events("item")), range(0, 60));
});

test("with nothing stored, an event from the page's own last handler still arrives", async (t) => {
  const { shop, page } = await visit(t, { attributes: "data-cookieless" });
  await page.goto(shop.url);
  await page.evaluate(() => addEventListener("pagehide", () => footfall.track("item", { n: 2 })));
  await call(page, "track", "item", { n: 1 });
  await page.close();
  assert.deepEqual(numbers(await shop.events("item", 2)), [1, 2]);
});
