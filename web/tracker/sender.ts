// Posts the queue: one beacon at a time while the page lives, and all that fits when it is left.
import { byteLength, type Entry, type Queue } from "./queue";
import { on, safely } from "./safely";

export interface Sender {
  /** Sends what is queued, once this task has added all its events. */
  send(): void;
  /** Sends at once, whatever the back-off: the page may never run again. */
  leave(): void;
}

// A page may have 64 KiB of keepalive requests in flight. An ordinary beacon
// takes half at most, which leaves room for the last one.
const KEEPALIVE_BYTES = 60_000;
const BEACON_BYTES = KEEPALIVE_BYTES / 2;
const TIMEOUT_MS = 30_000;
const MAX_BACKOFF_MS = 300_000;
const HINTS_WAIT_MS = 500;

export function createSender(endpoint: string, queue: Queue): Sender {
  const agent = navigator.userAgentData;
  let hints: object = {
    mobile: agent?.mobile,
    platform: agent?.platform,
    brands: agent?.brands,
    touch_points: navigator.maxTouchPoints,
  };
  // Read now and sent along: Chromium drops a tab's own user agent as the page is left.
  const { userAgent } = navigator;
  const client = (): object => ({ hints, user_agent: userAgent });
  const inFlight = new Set<string>();
  let inFlightBytes = 0;
  let failures = 0;
  let timer = 0; // While it runs, only leaving sends.
  let leaving = false;

  const sendIn = (delayMs: number): void => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = 0;
      leaving = false;
      if (!inFlight.size) post(BEACON_BYTES);
    }, delayMs);
  };

  const deliver = async (batch: Entry[], bytes: number): Promise<void> => {
    let delayMs = 0;
    for (const { key } of batch) inFlight.add(key);
    inFlightBytes += bytes;
    try {
      // A string body goes as text/plain, which needs no preflight.
      const reply = await fetch(endpoint, {
        method: "POST",
        body: JSON.stringify({ events: batch.map(({ event }) => ({ ...event, ...client() })), sent_at: Date.now() }),
        credentials: "omit",
        // A retry does without, in case other scripts have used up the allowance.
        keepalive: leaving || (!failures && bytes <= BEACON_BYTES),
        signal: AbortSignal.timeout?.(TIMEOUT_MS),
      });
      await reply.text(); // The allowance is held until the reply is read.
      delayMs = Number(reply.headers.get("Retry-After")) * 1000 || 0;
      if (reply.status !== 200 && reply.status !== 422) throw reply;
      batch.forEach(queue.drop);
      failures = 0;
    } catch {
      // The random part keeps a crowd from coming back together.
      delayMs = Math.min(Math.max(delayMs, 1000 * 2 ** failures++), MAX_BACKOFF_MS) * (1 + Math.random() / 2);
    }
    for (const { key } of batch) inFlight.delete(key);
    inFlightBytes -= bytes;
    sendIn(delayMs);
  };

  const post = safely((room: number) => {
    const waiting = queue.waiting().filter(({ key }) => !inFlight.has(key));
    const clientBytes = byteLength(client());
    const batch: Entry[] = [];
    let bytes = 0;
    // On leaving, the newest get the room: the last report of time on page is among them.
    if (leaving) waiting.reverse();
    for (const entry of waiting) {
      const size = entry.bytes + clientBytes;
      const goesAlone = !leaving && !bytes; // An event larger than a beacon must not block the queue.
      if (bytes + size <= room || goesAlone) {
        batch.push(entry);
        bytes += size;
      } else if (!leaving) break;
    }
    if (leaving) batch.reverse();
    if (bytes) void deliver(batch, bytes);
  });

  const send = (): void => {
    if (leaving) post(KEEPALIVE_BYTES - inFlightBytes);
    else if (!timer) sendIn(0);
  };

  // The first beacon waits for the hints that tell Windows 11 from 10 and a tablet from a phone.
  sendIn(agent ? HINTS_WAIT_MS : 0);
  agent?.getHighEntropyValues?.(["model", "platformVersion"]).then(
    ({ model, platformVersion }) => {
      hints = { ...hints, model, platform_version: platformVersion };
      sendIn(0);
    },
    () => sendIn(0),
  );
  on("online", () => sendIn(0));

  return {
    send,
    leave() {
      // It stays set for the page's own handlers, which run after ours and may track.
      leaving = true;
      setTimeout(() => (leaving = false));
      send();
    },
  };
}
