import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cells, footfall, open, scratch, sees, serve, TOKEN, view } from "./rig.mjs";

const minutesAgo = (n) => Date.now() - n * 60_000;
const pageview = (visitor, path, more) => ({ type: "pageview", visitor_id: visitor, url: `https://shop.example${path}`, ...more });
const region = (page, name) => page.getByRole("region", { name });
const figure = (page, label, value) => page.locator(".tile", { hasText: label }).locator(".value", { hasText: new RegExp(`^${value}$`) }).waitFor();
const background = (page) => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);

test("signing in takes a token, sets no cookie, and ends with the token", async (t) => {
  const server = await serve(t);
  const make = async (name, scope) => (await server.call("POST", "/v1/tokens", JSON.stringify({ name, scopes: [scope] }))).match(/ffk_[^"]{20,}/)[0];
  const page = await open(t, `${server.url}/#/live`);
  const enter = async (token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  await enter("ffk_wrong");
  await sees(page.getByRole("alert"), "The token is unknown");
  await enter(await make("writer", "write"));
  await sees(page.getByRole("alert"), "lacks the scope read");
  await enter(` Bearer ${await make("reader", "read")} `);
  await sees(page, "Waiting for events");
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.equal(await page.evaluate(async () => (await fetch("v1/topics", { credentials: "include" })).status), 401);
  await server.call("DELETE", "/v1/tokens/reader");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();

  await page.goto(`${server.url}/#token=${TOKEN}`);
  await page.getByRole("button", { name: "Sign out" }).click();
  assert(!page.url().includes(TOKEN));
  await page.reload();
  await page.getByLabel("Token").waitFor();
});

test("set-up gives the snippet and notices the first event", async (t) => {
  const server = await serve(t);
  const page = await view(t, server, "overview");
  await page.getByRole("link", { name: "Set up tracking" }).click();
  await sees(page, "Waiting for the first event");
  await sees(page, `${server.publicURL}/footfall.js`);
  await page.getByLabel("Public address").fill(" Shop.Example/it's/ ");
  await page.getByRole("button", { name: "Copy the snippet" }).click();
  await sees(page, "Copied");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), '<script defer src="https://shop.example/it%27s/footfall.js"></script>');
  await server.send(pageview("a", "/"));
  await sees(page, "Events are arriving");
});

test("the overview shows each period, and works by keyboard", async (t) => {
  const server = await serve(t, { "session-timeout": "1s" });
  const now = Date.now();
  const first = { session_id: "s", device: "mobile", ip: "2.144.0.1" };
  await server.send(
    pageview("a", "/", { ...first, time: now - 300_000, referrer: "https://www.google.com/" }),
    pageview("a", "/caf%C3%A9", { ...first, time: now - 240_000, referrer: "https://shop.example/" }),
    { type: "engagement", visitor_id: "a", ...first, time: now - 210_000, engaged_ms: 40_000 },
    pageview("crawler", "/", { user_agent: "Googlebot/2.1 (+http://www.google.com/bot.html)" }),
    ...[3, 72, 480].map((hours) => pageview(`v${hours}`, "/", { time: minutesAgo(hours * 60) })),
  );
  const page = await view(t, server, "overview/30m");
  await figure(page, "Visit duration", "1m 30s");
  await figure(page, "Time on page", "20s");
  await figure(page, "Page views", "2");
  const lists = await Promise.all(["Top pages", "Sources", "Channels", "Countries", "Devices", "Event types"].map((name) => cells(region(page, name))));
  assert.deepEqual(lists.map(String), ["/,1,/café,1", "google,1", "Organic search,1", "Iran,2", "Mobile,2", "pageview,2,engagement,1"]);
  for (const [period, visitors] of [["24 hours", 2], ["7 days", 3], ["30 days", 4]]) {
    await page.getByRole("link", { name: period }).press("Enter");
    await figure(page, "Visitors", `≈${visitors}`);
    await figure(page, "Visits", visitors);
  }
  for (const key of ["Tab", "Tab", "Tab", "Space", "Tab", "Tab", "Tab", "Home"]) await page.keyboard.press(key);
  assert.match(await page.locator(".tip").innerText(), /\n0\nPage views$/);
});

test("open visits and estimates are called so", async (t) => {
  const server = await serve(t);
  const time = minutesAgo(1);
  await server.send(...Array.from({ length: 1200 }, (_, n) => pageview(`v${n % 3}`, `/${n}`, { time })));
  const page = await view(t, server, "overview/30m");
  await figure(page, "Page views", "1,200");
  await figure(page, "Active visits", "≈3");
  await page.getByRole("button", { name: "Once visits end" }).click();
  await sees(page, "A visit counts once it has been idle for 30m");
  await sees(region(page, "Top pages"), "Estimate");
  await page.getByRole("button", { name: "Show more" }).click();
  assert.deepEqual((await cells(region(page, "Top pages"))).map(([, n]) => n), Array(25).fill("≥ 1"));
  await page.getByRole("link", { name: "24 hours" }).click();
  await sees(page.getByRole("button", { name: /^Visits/ }), "Once visits end");
});

test("live shows, filters and pauses events, and gives reasons", async (t) => {
  const server = await serve(t);
  await server.send(pageview("a", "/before"), '{"type":"order","props":{"id":9007199254740993}}');
  const page = await view(t, server, "live");
  await sees(page, "/before");
  await server.send(pageview("Needle", "/after"));
  await sees(page.locator("summary").first(), "/after");
  await page.getByRole("button", { name: "Pause" }).click();
  await sees(page.getByRole("status"), "Paused");
  await server.send(pageview("a", "/meanwhile"));
  await page.getByRole("button", { name: "Resume" }).click();
  await sees(page, "/meanwhile");

  await page.getByLabel("Topic").selectOption("order");
  await page.locator("summary", { hasText: "order" }).press("Enter");
  await sees(page, '"id": 9007199254740993');
  assert.equal(await page.locator("summary").count(), 1);
  await page.getByLabel("Filter").fill("needle");
  await sees(page, "No match yet");
  await page.getByLabel("Topic").selectOption("");
  await sees(page, "/after");
  assert.equal(await page.locator("summary").count(), 1);

  assert.match(await page.locator("time").innerText(), /^\d\d:\d\d:\d\d$/);

  await page.clock.setFixedTime(Date.now() + 3 * 86_400_000);
  await page.getByRole("link", { name: "Rejected" }).click();
  await sees(page, "Nothing was rejected");
  await server.send({ title: "no type" });
  await sees(page, "missing_type");
  assert.match(await page.locator("time").innerText(), /^\d+ [A-Z][a-z]+$/);
});

test("a visitor's text stays text, and fits a phone in both themes", async (t) => {
  const server = await serve(t);
  const markup = "<img src=x onerror=alert(1)><b id=injected>";
  await server.send(
    pageview("a", `/${markup}${"w".repeat(300)}?utm_source=${markup}`, { title: markup }),
    { type: markup, url: "javascript:alert(1)", props: { [markup]: markup } },
    { title: markup },
  );
  const page = await view(t, server, "overview/30m", { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  const shown = { "overview/30m": markup, live: "javascript:alert(1)", "live/rejected": markup, pipeline: "Consumer groups", setup: "Events are arriving" };
  for (const [path, text] of Object.entries(shown)) {
    await page.goto(`${server.url}/#/${path}`);
    await sees(page, text);
    for (const summary of await page.locator("summary").all()) await summary.click();
    assert.equal(await page.locator("main img, #injected, a:not([href^='#/'])").count(), 0, path);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${path} is too wide`);
  }
  const dark = await background(page);
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  assert.deepEqual([dark, await background(page)], ["rgb(13, 16, 20)", "rgb(247, 248, 249)"]);
});

test("the pipeline shows topics, lag, exports, tier and disk, and outlasts the server", async (t) => {
  const config = join(scratch(), "footfall.yaml");
  writeFileSync(config, `exports:\n  - { name: lake, to: ${scratch()} }\n  - { name: broken, to: ${config}/below }\n`);
  const server = await serve(t, { config, tier: scratch(), partitions: 2, analytics: false });
  await server.send(...Array.from({ length: 200 }, (_, n) => pageview(`v${n}`, "/")));
  await server.call("POST", "/v1/groups/warehouse/poll?limit=1");
  const page = await view(t, server, "overview");
  await sees(page, "Analytics are off");
  await page.getByRole("link", { name: "Pipeline" }).click();
  await figure(page, "Disk left", "[0-9.]+ [MGT]iB");
  await figure(page, "Tier", "0 B");
  assert.deepEqual((await cells(region(page, "Consumer groups")))[0].slice(0, 3), ["warehouse", "all activity", "200"]);
  await sees(region(page, "Exports").getByRole("row", { name: "broken" }), "Failing");
  await page.getByRole("button", { name: "pageview" }).click();
  await sees(page, "Partition 1, offsets 0 to");

  await server.stop("SIGTERM");
  await sees(page.getByRole("alert"), "cannot be reached");
  await page.getByRole("link", { name: "Set-up" }).click();
  await page.getByRole("heading", { name: "Set-up" }).waitFor();
  await page.locator(".brand img").evaluate((logo) => logo.decode());
  await page.getByRole("link", { name: "Pipeline" }).click();
  await sees(page.getByRole("alert"), "cannot be reached");
  await server.restart();
  await page.getByText("cannot be reached").waitFor({ state: "detached" });
  await region(page, "Topics").waitFor();
  assert.match(String((await cells(region(page, "Topics")))[0]), /^pageview,2,200,[0-9.]+ KiB,[0-9.]+×,zstd,forever$/);
});

test("the demo's link signs in, its shop is tracked, and it leaves nothing behind", async (t) => {
  const TMPDIR = scratch();
  const env = { TMPDIR, FOOTFALL_DATA: join(TMPDIR, "real"), FOOTFALL_TIER: join(TMPDIR, "tier") };
  const { match, stop } = await footfall(t, ["demo", "--days=1"], /Console +(\S+)\s+Shop +(\S+)/, env);
  const page = await open(t, match[1]);
  await figure(page, "Visits", "[0-9],[0-9]{3}");
  await page.getByRole("link", { name: "Live" }).click();
  await page.getByLabel("Filter").fill("127.0.0.1");
  await sees(page, "No match yet");
  const shop = await page.context().newPage();
  await shop.goto(match[2]);
  await shop.getByRole("button", { name: "Add to cart" }).first().click();
  await sees(page.locator("summary"), "add_to_cart");
  assert.equal(await stop("SIGINT"), 0);
  assert.deepEqual(readdirSync(TMPDIR), []);
});
