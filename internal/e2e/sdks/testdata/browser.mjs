// Runs a script of pages/ in Chromium, on another origin than Footfall's, until
// standard input ends. A request that leaves loopback fails the run.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buildSync } from "esbuild";
import { chromium } from "playwright-core";

const [name, mode = ""] = process.argv.slice(2);
const { COLLECTOR, KEY, AGENT, CHROMIUM } = process.env;
const [script] = buildSync({
  entryPoints: [`pages/${name}.js`],
  bundle: true,
  write: false,
  format: "esm",
  define: { COLLECTOR: JSON.stringify(COLLECTOR), KEY: JSON.stringify(KEY), MODE: JSON.stringify(mode) },
}).outputFiles;

const scripts = {
  "/sdk.js": script.text,
  "/standalone.js": readFileSync("node_modules/@segment/analytics-next/dist/umd/standalone.js"),
};
const shop = createServer((request, response) => {
  const isScript = request.url in scripts;
  response.setHeader("Content-Type", `${isScript ? "text/javascript" : "text/html"}; charset=utf-8`);
  response.setHeader("Referrer-Policy", "unsafe-url");
  response.end(isScript ? scripts[request.url] : `<!doctype html><title>Shoes</title><script type="module" src="/sdk.js"></script>`);
}).listen(0, "127.0.0.1");
await once(shop, "listening");

// The resolver does the blocking. Playwright's routes would answer CORS preflights in the server's place.
const browser = await chromium.launch({
  executablePath: CHROMIUM,
  chromiumSandbox: process.getuid() !== 0,
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    `--user-agent=${AGENT}`,
    "--host-resolver-rules=MAP shop.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
const faults = [];
try {
  const context = await browser.newContext({ locale: "de-DE", screen: { width: 1280, height: 720 } });
  context.on("weberror", (error) => {
    faults.push(error.error());
    process.stdin.destroy();
  });
  context.on("request", (request) => {
    if (!["127.0.0.1", "shop.localhost"].includes(new URL(request.url()).hostname)) {
      faults.push(request.url());
      process.stdin.destroy();
    }
  });
  context.on("console", (message) => console.log(message.text()));
  const ended = once(process.stdin.resume(), "close");
  const page = await context.newPage();
  await page.goto(`http://shop.localhost:${shop.address().port}/shoes?utm_campaign=spring`, { referer: "http://www.google.com/" });
  await ended;
} finally {
  await browser.close();
  shop.close();
}
assert.deepEqual(faults, []);
