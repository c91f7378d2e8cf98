// The footfall server that TestIntegrationTracker started.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";

export const { PUBLIC_URL } = process.env;
const { FOOTFALL_SERVER, FOOTFALL_TOKEN, CONTROL_URL } = process.env;
assert(PUBLIC_URL, "run these with: go test -tags integration -run TestIntegrationTracker ./web");

export const PATIENCE_MS = 30_000;
export const kill = () => fetch(`${CONTROL_URL}/kill`);
export const restart = () => fetch(`${CONTROL_URL}/restart`);

export async function admin(path) {
  const headers = { Authorization: `Bearer ${FOOTFALL_TOKEN}`, Connection: "close" };
  const reply = await fetch(FOOTFALL_SERVER + path, { headers });
  const text = await reply.text();
  assert(reply.ok, text);
  const lines = text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
  return { lines, cursor: reply.headers.get("Footfall-Cursor") };
}

/** Reads a topic to its end. */
export async function read(topic) {
  const events = [];
  for (let from = "earliest"; ; ) {
    const { lines, cursor } = await admin(`/v1/topics/${topic}/events?limit=10000&from=${encodeURIComponent(from)}`);
    if (!lines.length) return events;
    events.push(...lines);
    from = cursor;
  }
}

/** Waits for a condition in another process, and returns its value. */
export async function until(holds) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(25)) {
    const value = await holds();
    if (value) return value;
  }
  assert.fail(`gave up waiting for ${holds}`);
}
