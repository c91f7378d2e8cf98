// Events that the server has not confirmed. Each has a storage key of its own,
// so tabs never overwrite one another and need no lock. Two tabs may send the
// same event: the server keeps one.
import { keys, load, remove, save } from "./storage";

export interface QueuedEvent {
  id: string;
  time: number;
}

export interface Entry {
  key: string;
  event: QueuedEvent;
  bytes: number;
}

export interface Queue {
  add(event: QueuedEvent): void;
  /** What is left to send, oldest first, with what other pages have stored. */
  waiting(): Entry[];
  drop(entry: Entry): void;
}

const MAX_EVENTS = 500;
const MAX_BYTES = 400_000;
const MAX_EVENT_BYTES = 65_536; // The server's limit.
const MAX_AGE_MS = 7 * 86_400_000; // The server recognises a retry for this long.

export function byteLength(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

export function createQueue(endpoint: string, mayStore: () => boolean): Queue {
  const prefix = `queue ${endpoint} `;
  let entries: Entry[] = [];
  let sequence = 1e9; // Orders the events of one millisecond, at a fixed width.

  const drop = ({ key }: Entry): void => {
    entries = entries.filter((entry) => entry.key !== key);
    if (mayStore()) remove(key);
  };

  const trim = (): void => {
    let total = entries.reduce((sum, entry) => sum + entry.bytes, 0);
    for (const entry of entries) {
      const fresh = Date.now() - entry.event.time < MAX_AGE_MS; // False for a damaged entry too.
      if (!fresh || total > MAX_BYTES || entries.length > MAX_EVENTS) {
        total -= entry.bytes;
        drop(entry);
      }
    }
  };

  return {
    drop,
    add(given) {
      // A copy, because the caller may go on to change its props.
      const event: QueuedEvent = JSON.parse(JSON.stringify(given, (_, v) => (typeof v === "bigint" ? `${v}` : v)));
      const bytes = byteLength(event);
      if (bytes > MAX_EVENT_BYTES) throw new Error("event over 64 KiB: send smaller props");
      const key = `${prefix}${event.time} ${sequence++} ${event.id}`;
      entries.push({ key, event, bytes });
      if (mayStore()) save(key, event);
      trim();
    },
    waiting() {
      const known = new Set(entries.map((entry) => entry.key));
      for (const key of mayStore() ? keys(prefix) : []) {
        if (known.has(key)) continue;
        const event = load<QueuedEvent>(key) ?? { id: "", time: 0 };
        entries.push({ key, event, bytes: byteLength(event) });
      }
      entries.sort((a, b) => (a.key < b.key ? -1 : 1));
      trim();
      return entries;
    },
  };
}
