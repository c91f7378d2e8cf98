import assert from "node:assert/strict";
import { test } from "node:test";
import { call, drain, GOOGLE, launch, skipAhead, storedKeys, visit } from "./browser.mjs";
import { until } from "./server.mjs";

const ids = (event) => [event.visitor_id, event.session_id, event.user_id];

/** Loads two pages, which must send no ids and still be one visitor to the server. */
async function assertAnonymous(shop, page) {
  await page.goto(`${shop.url}/a`);
  await shop.events("pageview", 1);
  await page.goto(`${shop.url}/b`);
  const [a, b] = await shop.events("pageview", 2);
  assert.deepEqual(shop.beacons.flatMap((beacon) => beacon.events).flatMap(ids).filter(Boolean), []);
  assert(a.visitor_id);
  assert.equal(a.visitor_id, b.visitor_id);
}

// Reports every write, so that one that is removed again is seen too.
const WRITE_SPY = `<script>Storage.prototype.setItem = () => fetch("/written")</script>`;

async function assertStoresNothing(shop, page) {
  await assertAnonymous(shop, page);
  await drain(shop, page);
  assert(!shop.requests.includes("/written"));
  assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
}

test("tabs share visitor, session and user, and a reset in one reaches the other", async (t) => {
  const { shop, page, context } = await visit(t);
  await page.goto(shop.url);
  await call(page, "identify", "ann");
  const first = await drain(shop, page);
  const other = await context.newPage();
  await other.goto(shop.url);
  assert.equal(first.user_id, "ann");
  assert.deepEqual(ids(await drain(shop, other)), ids(first));

  await call(other, "reset");
  const fresh = await drain(shop, other);
  assert(fresh.session_id && ids(fresh).every((id, i) => id !== ids(first)[i]));
  assert.deepEqual(ids(await drain(shop, page)), [fresh.visitor_id, fresh.session_id, undefined]);
});

test("a session ends after 30 idle minutes, and the next is not credited to the old referrer", async (t) => {
  const { shop, page } = await visit(t);
  await page.goto(shop.url, { referer: GOOGLE });
  for (const minutes of [0, 29, 29, 31]) {
    await skipAhead(page, minutes * 60_000);
    await call(page, "track", "step");
  }
  const steps = (await shop.events("step", 4)).toSorted((a, b) => a.offset - b.offset);
  assert.deepEqual(steps.map((step) => step.session_id === steps[0].session_id), [true, true, true, false]);
  assert.deepEqual([steps[2].source, steps[3].source, steps[3].visitor_id], ["google", undefined, steps[0].visitor_id]);
});

for (const attributes of ["", "data-cookieless"]) {
  test(`one click on an ad is not credited with a second visit in the same tab ${attributes}`, async (t) => {
    const { shop, page } = await visit(t, { attributes });
    await page.goto(`${shop.url}/a?utm_source=google&size=9&gclid=x`, { referer: GOOGLE });
    assert.equal((await drain(shop, page)).channel, "paid_search");
    await skipAhead(page, 31 * 60_000);
    await call(page, "track", "resumed");
    const [resumed] = await shop.events("resumed", 1);
    assert.deepEqual([resumed.channel, resumed.url], ["internal", `${shop.url}/a?size=9`]);
  });
}

test("the beacon sent on leaving is the same visitor's in a tab with a user agent of its own", async (t) => {
  const userAgent = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36";
  const { shop, page } = await visit(t, { attributes: "data-cookieless", device: { userAgent }, headers: { "Cache-Control": "no-store" } });
  await page.goto(shop.url);
  const [view] = await shop.events("pageview", 1);
  await page.goto(`${shop.url}/next`);
  const [stay] = await shop.events("engagement", 1);
  assert.deepEqual([stay.device, stay.visitor_id], ["mobile", view.visitor_id]);
});

test("Global Privacy Control stores nothing, even with consent", async (t) => {
  const browser = await launch("--enable-features=GlobalPrivacyControlForce");
  const head = `${WRITE_SPY}<script>footfall = [["consent", true]]</script>`;
  const { shop, page } = await visit(t, { browser, proxied: true, head });
  t.after(() => browser.close());
  await assertStoresNothing(shop, page);
  assert.equal(await page.evaluate(() => navigator.globalPrivacyControl), true);
});

for (const attributes of ["data-cookieless", "data-require-consent"]) {
  test(`${attributes} stores nothing`, async (t) => {
    const { shop, page } = await visit(t, { proxied: true, attributes, head: WRITE_SPY });
    await assertStoresNothing(shop, page);
  });
}

test("consent is remembered, keeps the source through a reload, and is withdrawn in every tab", async (t) => {
  const { shop, page, context } = await visit(t, { attributes: "data-require-consent" });
  await page.goto(shop.url, { referer: GOOGLE });
  await call(page, "consent", "false");
  assert.equal((await drain(shop, page)).session_id, undefined);
  await call(page, "consent", true);
  await page.reload();
  const [landing, view] = await shop.events("pageview", 2);
  assert.equal(view.session_id, `v-${landing.pageview_id}`);
  assert.equal(view.source, "google");

  const other = await context.newPage();
  await other.goto(shop.url);
  assert.equal((await drain(shop, other)).visitor_id, view.visitor_id);
  await call(page, "consent", false);
  await until(async () => !(await storedKeys(other)).length);
  assert.equal((await drain(shop, other)).session_id, undefined);
  assert.deepEqual(await storedKeys(other), []);
});

test("blocked storage throws nothing and makes no new visitor of each page", async (t) => {
  // A sandboxed page gets the same SecurityError as one whose visitor blocks site data.
  const { shop, page } = await visit(t, { proxied: true, headers: { "Content-Security-Policy": "sandbox allow-scripts" } });
  await assertAnonymous(shop, page);
  await assert.rejects(storedKeys(page), /SecurityError/);
});

test("nor does full storage", async (t) => {
  const head = `<script>
    for (let size = 1 << 22; size; size >>= 1) try { localStorage["fill" + size] ??= "x".repeat(size); } catch {}
  </script>`;
  const { shop, page } = await visit(t, { proxied: true, head });
  await assertAnonymous(shop, page);
  assert.deepEqual((await storedKeys(page)).filter((key) => !key.startsWith("fill")), []);
});
