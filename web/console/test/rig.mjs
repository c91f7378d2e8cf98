// Real footfall processes, and Chromium tabs on their consoles.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

const { FOOTFALL_BINARY, CHROMIUM } = process.env;
assert(FOOTFALL_BINARY, "run these with: go test -tags integration -run TestIntegrationConsole ./web");

export const TOKEN = "ffk_console_test";
export const scratch = () => mkdtempSync(join(tmpdir(), "console-"));

/** Runs a command until the test ends, and waits for its output to match. */
export async function footfall(t, args, ready, env = {}) {
  const child = spawn(FOOTFALL_BINARY, args, { env });
  const exited = once(child, "exit");
  const stop = async (signal = "SIGKILL") => (child.kill(signal), (await exited)[0]);
  t.after(() => stop());
  let text = "";
  const match = await new Promise((resolve, reject) => {
    exited.then(() => reject(new Error(`footfall exited:\n${text}`)));
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => ready.test((text += `${line}\n`)) && resolve(text.match(ready)));
    }
  });
  return { match, stop };
}

/** Starts a server. Flags given replace the defaults. */
export async function serve(t, given = {}) {
  const flags = { data: scratch(), listen: "127.0.0.1:0", "admin-listen": "127.0.0.1:0", "admin-token": TOKEN, "journal-bytes": "32MiB", ...given };
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const { match, stop } = await footfall(t, ["serve", ...args], /serving public=(\S+) admin=(\S+)/);
  const [, publicURL, url] = match;
  const call = async (method, path, body) => {
    const request = { method, body, headers: { Authorization: `Bearer ${TOKEN}` } };
    const reply = await fetch(url + path, request);
    const text = await reply.text();
    assert(reply.ok || reply.status === 422, text);
    return text;
  };
  const send = (...events) => call("POST", "/v1/events", events.map((e) => (e.length ? e : JSON.stringify(e))).join("\n"));
  const restart = () => serve(t, { ...flags, "admin-listen": new URL(url).host });
  return { url, publicURL, call, send, stop, restart };
}

let browser;
after(async () => (await browser)?.close());

/** Opens a tab. A script error, a dialog, a breach of the policy or a request off loopback fails the test. */
export async function open(t, url, options = {}) {
  browser ??= chromium.launch({
    executablePath: CHROMIUM,
    args: [
      ..."background-networking component-update sync quic gpu".split(" ").map((what) => `--disable-${what}`),
      "--no-first-run",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  const context = await (await browser).newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  context.setDefaultTimeout(30_000);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error()));
  context.on("dialog", (dialog) => (faults.push(dialog.message()), dialog.dismiss()));
  context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Opens a view, signed in. */
export async function view(t, server, path, options) {
  const page = await open(t, `${server.url}/#token=${TOKEN}`, options);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  await page.goto(`${server.url}/#/${path}`);
  return page;
}

export const sees = (within, text) => within.getByText(text).first().waitFor();
export const cells = (within) => within.locator("tbody tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
