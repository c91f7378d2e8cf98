import assert from "node:assert/strict";
import { test } from "node:test";
import { call, drain, GOOGLE, visit } from "./browser.mjs";
import { admin, read, until } from "./server.mjs";

test("a page view reaches a waiting reader with device, country and channel", async (t) => {
  const { shop, page } = await visit(t, { proxied: true });
  const { cursor } = await admin("/v1/topics/pageview/events?from=latest");
  const waiting = admin(`/v1/topics/pageview/events?wait=30s&from=${encodeURIComponent(cursor)}`);
  await page.goto(`${shop.url}/shoes#reviews`, { referer: GOOGLE });
  const [view] = (await waiting).lines;
  assert.deepEqual(
    [view.url, view.title, view.device, view.country, view.source, view.channel],
    [`${shop.url}/shoes`, "Page /shoes", "desktop", "US", "google", "organic_search"],
  );
  for (const field of ["visitor_id", "session_id", "pageview_id", "language", "screen"]) assert(view[field], field);
});

test("it works under a path, a strict policy and a queue of early calls, and sends no cookies", async (t) => {
  const { shop, page } = await visit(t, {
    proxied: true,
    head: `<script src="/early.js"></script>`,
    headers: {
      "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'",
      "Set-Cookie": "login=secret",
    },
    files: {
      "/early.js": `
        var violations = [];
        addEventListener("securitypolicyviolation", (e) => violations.push(e.violatedDirective));
        (window.footfall ||= []).push(["identify", 42, { plan: "gold" }], ["no such method"], ["track", "Cart Viewed", { items: 2 }]);`,
    },
  });
  await page.goto(shop.url);
  await drain(shop, page);
  const [view, ...more] = await shop.events("pageview");
  const [cart] = await shop.events("cart_viewed");
  const [identify] = await shop.events("identify");
  assert.deepEqual([view.user_id, more], ["42", []]);
  assert.deepEqual([cart.props, cart.pageview_id, identify.props], [{ items: 2 }, view.pageview_id, { plan: "gold" }]);
  assert.deepEqual(await page.evaluate(() => violations), []);
  assert.equal(shop.beacons[0].headers.cookie, undefined);
  assert.match(shop.beacons[0].headers["content-type"], /^text\/plain/);
});

test("plain http, the tag twice and an element named footfall give one page view", async (t) => {
  const { shop, page } = await visit(t, { host: "shop.test" });
  shop.files["/"] = `${shop.tag}${shop.tag}<div id="footfall"></div>`;
  await page.goto(shop.url);
  assert.equal(await page.evaluate(() => isSecureContext), false);
  await drain(shop, page);
  assert.equal((await shop.events("pageview")).length, 1);
});

test("the ES module finds its server, and manual mode sends only what is asked", async (t) => {
  const { shop, page } = await visit(t);
  shop.files["/"] = `<script type="module">
    import { init } from "${process.env.PUBLIC_URL}/footfall.mjs";
    init({ endpoint: "http://" }).track("nowhere");
    const tracker = init({ site: "${shop.site}", manual: true });
    history.pushState(null, "", "/ignored");
    tracker.page({ url: "/checkout/2", title: "Delivery", props: { step: 2 } });
    window.footfall = { push: ([name, ...args]) => tracker[name](...args) };
  </script>`;
  await page.goto(shop.url);
  await page.evaluate(() => history.pushState(null, "", "/ignored/too"));
  await drain(shop, page);
  const views = await shop.events("pageview");
  assert.deepEqual(views.map((e) => [e.path, e.title, e.props]), [["/checkout/2", "Delivery", { step: 2 }]]);
});

test("bad calls throw nothing and cost no other event", async (t) => {
  const { shop, page } = await visit(t);
  const warnings = [];
  page.on("console", (message) => message.type() === "warning" && warnings.push(message.text()));
  await page.goto(shop.url);
  await drain(shop, page);
  await call(page, "track", "", { from: shop.site }); // Alone in its beacon, so the reply is 422.
  await until(async () => JSON.stringify(await read("_rejected")).includes(shop.site));
  await page.evaluate(() => {
    const loop = {};
    loop.loop = loop;
    footfall.track("order", loop);
    footfall.track("order", { text: "x".repeat(70_000) });
    footfall.identify(undefined);
    footfall.page({ url: "http://" });
    const props = { id: 9007199254740993n, text: "é\n</script>" };
    footfall.track("order", props);
    props.text = "changed later";
  });
  const marker = await drain(shop, page);
  assert.deepEqual((await shop.events("order")).map((e) => e.props), [{ id: "9007199254740993", text: "é\n</script>" }]);
  assert.equal(marker.user_id, undefined);
  assert.equal(warnings.filter((text) => text.startsWith("footfall:")).length, 4);
});

test("Client Hints give the version that a frozen user agent hides", async (t) => {
  const { shop, page, context } = await visit(t, { proxied: true });
  const session = await context.newCDPSession(page);
  const brands = [{ brand: "Brave", version: "130" }];
  await session.send("Emulation.setUserAgentOverride", {
    userAgent: "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Mobile Safari/537.36",
    userAgentMetadata: { brands, platform: "Android", platformVersion: "14.0.0", model: "Pixel 8", mobile: true, architecture: "" },
  });
  await page.goto(shop.url);
  const marker = await drain(shop, page);
  const hints = { mobile: true, platform: "Android", platform_version: "14.0.0", model: "Pixel 8", brands, touch_points: 0 };
  assert.deepEqual(shop.beacons.at(-1).events.at(-1).hints, hints);
  assert.deepEqual([marker.device, marker.browser], ["mobile", "Brave"]);
  assert.match(marker.os_version, /^14/);
});

test("touch points tell an iPad from a Mac", async (t) => {
  const userAgent = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Safari/605.1.15";
  const { shop, page, context } = await visit(t, { host: "shop.test", device: { userAgent } });
  const session = await context.newCDPSession(page);
  await session.send("Emulation.setTouchEmulationEnabled", { enabled: true, maxTouchPoints: 5 });
  await page.goto(shop.url);
  assert.equal((await shop.events("pageview", 1))[0].device, "tablet");
});
