import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { CHROMIUM, drain, FLAGS, GOOGLE, visit } from "./browser.mjs";
import { until } from "./server.mjs";
import { openShop } from "./shop.mjs";

async function trail(shop, page) {
  await drain(shop, page);
  return (await shop.events("pageview")).map((view) => `${view.url.slice(shop.url.length)} ${view.channel}`);
}

/** Runs each step in the page, and lets its page view, if any, arrive before the next. */
async function walk(shop, page, steps) {
  for (const step of steps) {
    await drain(shop, page);
    await page.evaluate(step);
  }
}

const go = (delta) => `new Promise((done) => { addEventListener("popstate", () => done()); history.go(${delta}); })`;

test("an app's navigations give one page view each, and only the landing has a source", async (t) => {
  const { shop, page } = await visit(t);
  await page.goto(`${shop.url}/`, { referer: GOOGLE });
  await walk(shop, page, [
    `history.pushState(null, "", "/list"); document.title = "List"`,
    `history.replaceState(null, "", "/list?sort=price")`,
    `history.pushState(null, "", "/list?page=2")`,
    go(-1),
    go(1),
    `history.pushState(null, "", location.href); location.hash = "top"`,
    `history.pushState(null, "", "/account"); history.replaceState(null, "", "/login")`,
    `history.replaceState(null, "", "/welcome")`,
    `navigation.onnavigate = (e) => e.intercept(); navigation.navigate("/new").finished.then(() => {})`,
  ]);
  const inside = ["/list", "/list?page=2", "/list?sort=price", "/list?page=2", "/login", "/welcome", "/new"];
  assert.deepEqual(await trail(shop, page), ["/ organic_search", ...inside.map((path) => `${path} internal`)]);
  const views = await shop.events("pageview");
  assert.equal(views[1].title, "List");
  assert.equal(new Set(views.map((view) => view.pageview_id)).size, views.length);
});

test("hash routes count when asked for, also without the Navigation API", async (t) => {
  const { shop, page } = await visit(t, { attributes: "data-hash-routes", head: "<script>navigation = undefined</script>" });
  await page.goto(`${shop.url}/#/home`);
  await walk(shop, page, [
    `new Promise((done) => { onhashchange = () => done(); location.hash = "/cart"; })`,
    `history.replaceState(null, "", "#/cart?coupon=1")`,
    go(-1),
    `history.pushState(null, "", "#/help")`,
  ]);
  assert.deepEqual(await trail(shop, page), ["/#/home direct", "/#/cart internal", "/#/home internal", "/#/help internal"]);
});

test("events keep their page view's campaign after the page cleans its URL", async (t) => {
  const { shop, page } = await visit(t);
  await page.goto(`${shop.url}/?utm_source=news&utm_medium=email`);
  await page.evaluate(() => history.replaceState(null, "", "/"));
  assert.equal((await drain(shop, page)).channel, "email");
  await page.goto("about:blank");
  assert.equal((await shop.events("engagement", 1))[0].channel, "email");
});

test("a reload is a page view but no second arrival from the referrer", async (t) => {
  const { shop, page } = await visit(t);
  await page.goto(`${shop.url}/`, { referer: GOOGLE });
  await page.reload();
  assert.equal(await page.evaluate(() => document.referrer), GOOGLE);
  assert.deepEqual(await trail(shop, page), ["/ organic_search", "/ internal"]);
});

test("a return from the back-forward cache is a page view", async (t) => {
  const { shop, page } = await visit(t, { head: `<script>onpageshow = (e) => e.persisted && fetch("/restored")</script>` });
  await page.goto(`${shop.url}/a`, { referer: GOOGLE });
  await drain(shop, page);
  await page.evaluate(() => void (location.href = "/b"));
  await page.waitForURL("**/b");
  await drain(shop, page);
  await page.evaluate(() => history.back());
  await until(() => shop.requests.includes("/restored"));
  await shop.events("pageview", 3);
  // Playwright cannot reach a restored page, so the count is taken from another.
  await page.goto(`${shop.url}/c`);
  assert.deepEqual(await trail(shop, page), ["/a organic_search", "/b internal", "/a internal", "/c direct"]);
});

// Chromium does not prerender while Playwright is attached, so here the pages drive themselves.
test("a prerendered page counts once it is shown, and never otherwise", async (t) => {
  const shop = await openShop(t, {
    head: `<script type="module">
      (window.footfall ||= []).push(["track", "early"]);
      addEventListener("DOMContentLoaded", () => document.prerendering && fetch("/prerendered" + location.pathname));
    </script>`,
  });
  shop.files["/"] = `<script type="speculationrules">{"prerender": [{"urls": ["/shown", "/never"]}]}</script>
    <script type="module">
      while ((await (await fetch("/order")).text()) !== "go") await new Promise((next) => setTimeout(next, 50));
      location.href = "/shown";
    </script>`;
  const profile = await mkdtemp(join(tmpdir(), "footfall-chromium-"));
  const sandbox = process.getuid() === 0 ? ["--no-sandbox"] : [];
  const browser = spawn(CHROMIUM, [...FLAGS, ...sandbox, "--headless", `--user-data-dir=${profile}`, "--remote-debugging-port=0", shop.url], { stdio: "ignore" });
  const exited = once(browser, "exit");
  t.after(async () => {
    browser.kill();
    await exited;
    await rm(profile, { recursive: true, maxRetries: 10 });
  });

  await until(() => ["/prerendered/shown", "/prerendered/never"].every((path) => shop.requests.includes(path)));
  const orderedAt = Date.now();
  shop.files["/order"] = "go";
  for (const type of ["early", "pageview"]) {
    const events = await shop.events(type, 1);
    assert.deepEqual(events.map((event) => event.path), ["/shown"]);
    assert(Date.parse(events[0].time) >= orderedAt, "dated before it was shown");
  }
  assert.equal(shop.requests.filter((path) => path === "/shown").length, 1, "it was loaded again, not activated");
});
