// Chromium, with Playwright's changes to a page's life cycle undone.
import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { PATIENCE_MS, until } from "./server.mjs";
import { openShop } from "./shop.mjs";

export const { CHROMIUM } = process.env;
export const GOOGLE = "https://www.google.com/";
export const FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--disable-gpu",
  "--no-first-run",
  // Headless Chromium's own name would mark every event as a bot's.
  "--user-agent=Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
  "--host-resolver-rules=MAP shop.localhost 127.0.0.1, MAP shop.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export function launch(...flags) {
  return chromium.launch({
    executablePath: CHROMIUM,
    args: [...FLAGS, ...flags],
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  });
}

let shared;
after(async () => (await shared)?.close());

/** Opens a shop and a new visitor's first tab. An error in any page fails the test. */
export async function visit(t, { browser, device, ...shopOptions } = {}) {
  const shop = await openShop(t, shopOptions);
  const context = await (browser ?? (await (shared ??= launch()))).newContext(device);
  context.setDefaultTimeout(PATIENCE_MS);
  const errors = [];
  context.on("weberror", (error) => errors.push(error.error()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  return { shop, context, page: await context.newPage() };
}

/** Playwright keeps every tab visible and focused, and has no public switch for it. */
export function stopFakingFocus(page) {
  // oxlint-disable-next-line no-underscore-dangle -- the setting belongs to Playwright's own session
  const session = page._connection.toImpl(page).delegate._mainFrameSession._client;
  return session.send("Emulation.setFocusEmulationEnabled", { enabled: false });
}

/** Opens another tab in the page's window, in front of it unless `background`. */
export async function openTab(page, { background = false } = {}) {
  const context = page.context();
  const session = await context.newCDPSession(page);
  const { browserContextId } = (await session.send("Target.getTargetInfo")).targetInfo;
  const opened = context.waitForEvent("page");
  await session.send("Target.createTarget", { url: "about:blank", browserContextId, background });
  return opened;
}

export const call = (page, ...args) => page.evaluate((given) => footfall.push(given), args);
export const storedKeys = (page) => page.evaluate(() => Object.keys(localStorage));
export const queued = async (page) => (await storedKeys(page)).filter((key) => key.includes("queue"));

/** Sends a marker and waits for the queue to empty. After that, an event that is not stored was never made. */
export async function drain(shop, page) {
  const before = (await shop.events("marker")).length;
  await call(page, "track", "marker");
  const markers = await shop.events("marker", before + 1);
  await until(async () => !(await queued(page)).length);
  return markers.at(-1);
}

/** Moves the page's wall clock on. */
export function skipAhead(page, ms) {
  return page.evaluate((by) => {
    const now = Date.now;
    Date.now = () => now() + by;
  }, ms);
}
